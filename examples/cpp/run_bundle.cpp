// Packs weights and runs one call of an unzipped bundle, with the CUDA driver alone.
//
//   g++ -std=c++17 -I$CUDA_HOME/include run_bundle.cpp -o run_bundle -L$CUDA_HOME/lib64/stubs -lcuda
//   unzip model.bundle -d model
//   ./run_bundle model data gemm m=3 n=4096 k=4096 format=fp4
//
// It reads each input and stored buffer from data/NAME.bin, and writes each output there.
#include <cuda.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "bundle.hpp"

#define CU(call) check(call, #call)

void check(CUresult status, const std::string& call) {
  if (status == CUDA_SUCCESS) return;
  const char* text = nullptr;
  cuGetErrorString(status, &text);
  throw std::runtime_error(call + ": " + (text ? text : "failed"));
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

// A type is named by its kind and its bits, as in bf16 and f8e4m3.
size_t element_bytes(const std::string& type) {
  if (type == "bool") return 1;
  return std::stoi(type.substr(type.find_first_not_of("bfiu"))) / 8;
}

struct Buffer {
  CUdeviceptr address = 0;
  size_t bytes = 0;
  bool output = false;
};

// Room for any argument but a struct.
union Argument {
  CUdeviceptr address;
  int64_t integer;  // a narrower one is its first bytes
  float f32;
  double f64;
  CUtensorMap map;
};

CUtensorMapDataType unsigned_type(size_t bytes) {
  if (bytes == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  if (bytes == 2) return CU_TENSOR_MAP_DATA_TYPE_UINT16;
  return bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT64;
}

CUtensorMapSwizzle swizzle_of(size_t bytes) {
  if (bytes == 0) return CU_TENSOR_MAP_SWIZZLE_NONE;
  if (bytes == 32) return CU_TENSOR_MAP_SWIZZLE_32B;
  return bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_128B;
}

struct Run {
  std::string bundle_folder;
  std::string data_folder;
  json sizes;
  std::map<std::string, Buffer> buffers;  // one that is absent is a null pointer

  std::string path_of(const std::string& buffer) const { return data_folder + "/" + buffer + ".bin"; }

  void allocate(const json& declared) {
    if (!truth(evaluate(declared["when"], sizes))) return;
    const std::string name = declared["name"];
    const std::string role = declared["role"];
    Buffer& b = buffers[name];
    b.output = role == "output" || role == "inout";
    b.bytes = element_bytes(declared["type"]);
    for (uint64_t size : extents(declared["shape"], sizes)) b.bytes *= size;
    if (b.bytes == 0) return;
    CU(cuMemAlloc(&b.address, b.bytes));
    // Each call leaves counters at zero, so a server clears them once, and keeps a set for each stream.
    if (role == "counters") CU(cuMemsetD8Async(b.address, 0, b.bytes, nullptr));
    if (role == "input" || role == "inout" || role == "stored") {
      const std::string bytes = read_file(path_of(name));
      if (bytes.size() != b.bytes) throw std::runtime_error(name + ".bin must have " + std::to_string(b.bytes) + " bytes");
      CU(cuMemcpyHtoD(b.address, bytes.data(), b.bytes));
    }
  }

  void encode_scalar(const json& arg, Argument& out) {
    const std::string type = arg["type"];
    const double value = number(evaluate(arg["value"], sizes));
    if (type == "f32") out.f32 = float(value);
    else if (type == "f64") out.f64 = value;
    else if (type[0] == 'i' || type[0] == 'u') out.integer = int64_t(value);
    else throw std::runtime_error("this example passes no " + type + " scalars");
  }

  void encode_tensor_map(const json& arg, Argument& out) {
    // The bundle lists dimensions outermost first, and the driver innermost first.
    const auto shape = extents(arg["shape"], sizes);
    const auto box = extents(arg["box"], sizes);
    const std::vector<cuuint64_t> dims(shape.rbegin(), shape.rend());
    const std::vector<cuuint32_t> boxes(box.rbegin(), box.rend());
    const std::vector<cuuint32_t> steps(dims.size(), 1);
    const size_t element = element_bytes(arg["type"]);
    std::vector<cuuint64_t> strides;  // in bytes, from the second dimension on
    for (cuuint64_t size : dims) strides.push_back(size * (strides.empty() ? element : strides.back()));
    if (arg.contains("strides")) {
      const auto given = extents(arg["strides"], sizes);
      std::copy(given.rbegin(), given.rend(), strides.begin());
    }
    CU(cuTensorMapEncodeTiled(&out.map, unsigned_type(element), dims.size(), (void*)buffers[arg["buffer"]].address,
                              dims.data(), strides.data(), boxes.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                              swizzle_of(extents(arg["swizzle"], sizes)[0]), CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                              CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  }

  void encode(const json& arg, Argument& out) {
    if (arg.contains("value")) encode_scalar(arg, out);
    else if (arg.contains("box")) encode_tensor_map(arg, out);
    else out.address = buffers[arg.value("buffer", "")].address;
  }

  // A struct's members lie at their offsets, with zeros between them. Any other argument is its own one member.
  std::vector<char> lay_out(const json& arg) {
    std::vector<char> bytes(arg.value("size", sizeof(Argument)));
    for (const json& member : arg.value("members", json::array({arg}))) {
      Argument value{};
      encode(member, value);
      size_t size = sizeof value.address;
      if (member.contains("value")) size = element_bytes(member["type"]);
      if (member.contains("box")) size = sizeof value.map;
      std::memcpy(&bytes.at(member.value("offset", 0)), &value, size);
    }
    return bytes;
  }

  // Loads a launch's cubin, and fills its constants. A server would load each cubin once.
  CUfunction load(const json& l) {
    CUmodule module;
    CU(cuModuleLoadData(&module, read_file(bundle_folder + "/" + l["cubin"].get<std::string>()).data()));
    for (const auto& constant : l["constants"].items()) {
      CUdeviceptr target;
      CU(cuModuleGetGlobal(&target, nullptr, module, constant.key().c_str()));
      const Buffer& source = buffers[constant.value()];
      if (source.bytes) CU(cuMemcpyDtoDAsync(target, source.address, source.bytes, nullptr));
    }
    CUfunction function;
    CU(cuModuleGetFunction(&function, module, l["symbol"].get<std::string>().c_str()));
    return function;
  }

  // A server would keep what it has evaluated for each batch size.
  void launch(const json& l) {
    auto grid = extents(l["grid"], sizes);
    auto block = extents(l["block"], sizes);
    grid.resize(3, 1);
    block.resize(3, 1);
    if (grid[0] * grid[1] * grid[2] == 0) return;

    CUlaunchConfig config{unsigned(grid[0]),  unsigned(grid[1]),  unsigned(grid[2]),
                          unsigned(block[0]), unsigned(block[1]), unsigned(block[2])};
    config.sharedMemBytes = extents(l["shared"], sizes)[0];
    CUlaunchAttribute attributes[2]{};
    config.attrs = attributes;
    if (unsigned blocks = extents(l["cluster"], sizes)[0]; blocks > 1) {
      attributes[config.numAttrs].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
      attributes[config.numAttrs++].value.clusterDim = {blocks, 1, 1};
    }
    if (l.value("overlap", false)) {
      attributes[config.numAttrs].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
      attributes[config.numAttrs++].value.programmaticStreamSerializationAllowed = 1;
    }

    std::vector<std::vector<char>> args;
    for (const json& arg : l["args"]) args.push_back(lay_out(arg));
    std::vector<void*> pointers;
    for (auto& bytes : args) pointers.push_back(bytes.data());
    const CUfunction function = load(l);
    CU(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, config.sharedMemBytes));
    CU(cuLaunchKernelEx(&config, function, pointers.data(), nullptr));
  }

  void run(const json& program) {
    for (const json& declared : program["buffers"]) allocate(declared);
    for (const json& l : program["launches"]) launch(l);
  }

  void save_outputs() {
    CU(cuStreamSynchronize(nullptr));
    for (const auto& [name, b] : buffers) {
      if (!b.output) continue;
      std::string bytes(b.bytes, 0);
      if (b.bytes) CU(cuMemcpyDtoH(bytes.data(), b.address, b.bytes));
      std::ofstream file(path_of(name), std::ios::binary);
      file << bytes << std::flush;
      if (!file) throw std::runtime_error("cannot write " + path_of(name));
    }
  }
};

struct Card {
  char name[256];
  int arch;
  int sms;
};

// Makes the first card this thread's.
Card open_card(int min_driver) {
  CU(cuInit(0));
  int driver;
  CU(cuDriverGetVersion(&driver));
  if (driver < min_driver) throw std::runtime_error("the bundle needs a newer driver");

  CUdevice device;
  CU(cuDeviceGet(&device, 0));
  Card card;
  int major, minor;
  CU(cuDeviceGetName(card.name, sizeof card.name, device));
  CU(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  CU(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  CU(cuDeviceGetAttribute(&card.sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  card.arch = 10 * major + minor;

  CUcontext context;
  CU(cuDevicePrimaryCtxRetain(&context, device));
  CU(cuCtxPushCurrent(context));
  return card;
}

// A value that is not JSON, such as fp4, is text.
json parse_problem(const std::vector<std::string>& pairs) {
  json problem = json::object();
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) throw std::runtime_error("expected NAME=VALUE, not " + pair);
    const std::string value = pair.substr(equals + 1);
    problem[pair.substr(0, equals)] = json::accept(value) ? json::parse(value) : json(value);
  }
  return problem;
}

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("usage: run_bundle BUNDLE_FOLDER DATA_FOLDER KERNEL NAME=VALUE...");
  Run call;
  call.bundle_folder = argv[1];
  call.data_folder = argv[2];
  call.sizes = parse_problem({argv + 4, argv + argc});
  const json bundle = json::parse(read_file(call.bundle_folder + "/bundle.json"));
  if (bundle.at("version") > 2) throw std::runtime_error("this program reads bundles up to version 2");

  const Card card = open_card(bundle["min_driver"]);
  call.sizes["sms"] = card.sms;
  const json& family = find_family(bundle, argv[3], card.arch, call.sizes);
  const json& program = choose_program(family, card.name, call.sizes);
  call.run(choose_packing(family, call.sizes));
  call.run(program);
  call.save_outputs();
  std::cout << program.value("config", json::object()) << '\n';
} catch (const std::exception& error) {
  std::cerr << "run_bundle: " << error.what() << '\n';
  return 1;
}
