// Packs weights and runs one call of an unzipped bundle, with the CUDA driver alone.
//
//   g++ -std=c++17 -I$CUDA_HOME/include run_bundle.cpp -o run_bundle -L$CUDA_HOME/lib64/stubs -lcuda
//   unzip model.bundle -d model
//   ./run_bundle model data gemm m=3 n=4096 k=4096 format=fp4
//
// It reads each input and stored buffer from data/NAME.bin, and writes each output there.
#include <cuda.h>

#include <cstring>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "bundle.hpp"

#define CU(call) check(call, #call)

void check(CUresult status, const std::string& call) {
  const char* text = nullptr;
  if (status != CUDA_SUCCESS) cuGetErrorString(status, &text), throw std::runtime_error(call + ": " + (text ? text : "failed"));
}

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

size_t element_bytes(const std::string& type) { return std::stoi(type.substr(type.find_first_not_of("bfiu"))) / 8; }

struct Buffer {
  CUdeviceptr address = 0;
  size_t bytes = 0;
  bool output = false;
};

// Room for any argument.
union Argument {
  CUdeviceptr address;
  int64_t integer;  // a narrower one is its first bytes
  float f32;
  double f64;
  CUtensorMap map;
};

struct Run {
  std::string folder, data;
  json sizes;
  std::map<std::string, Buffer> buffers;  // one that is absent is a null pointer

  void allocate(const json& program) {
    for (const json& declared : program["buffers"]) {
      if (!truth(evaluate(declared["when"], sizes))) continue;
      const std::string name = declared["name"], role = declared["role"];
      Buffer& b = buffers[name] = {0, element_bytes(declared["type"]), role == "output" || role == "inout"};
      for (uint64_t size : extents(declared["shape"], sizes)) b.bytes *= size;
      if (b.bytes == 0) continue;
      CU(cuMemAlloc(&b.address, b.bytes));
      // Each call leaves counters at zero, so a server clears them once, and keeps a set for each stream.
      if (role == "counters") CU(cuMemsetD8Async(b.address, 0, b.bytes, nullptr));
      if (role != "input" && role != "inout" && role != "stored") continue;
      std::string bytes = read_file(data + "/" + name + ".bin");
      if (bytes.size() != b.bytes) throw std::runtime_error(name + ".bin must have " + std::to_string(b.bytes) + " bytes");
      CU(cuMemcpyHtoD(b.address, bytes.data(), b.bytes));
    }
  }

  void encode(const json& arg, Argument& out) {
    const std::string type = arg.value("type", "");
    const CUdeviceptr address = buffers[arg.value("buffer", "")].address;
    if (arg.contains("value")) {
      double v = number(evaluate(arg["value"], sizes));
      if (type == "f32") out.f32 = float(v);
      else if (type == "f64") out.f64 = v;
      else if (type[0] == 'i' || type[0] == 'u') out.integer = int64_t(v);
      else throw std::runtime_error("this example passes no " + type + " scalars");
    } else if (arg.contains("box")) {
      // The bundle lists dimensions outermost first, and the driver innermost first.
      auto shape = extents(arg["shape"], sizes), box = extents(arg["box"], sizes);
      cuuint64_t dims[5], strides[5], stride = element_bytes(type), swizzle = extents(arg["swizzle"], sizes)[0];
      cuuint32_t boxes[5], steps[5] = {1, 1, 1, 1, 1};
      auto kind = stride == 8 ? CU_TENSOR_MAP_DATA_TYPE_UINT64 : CUtensorMapDataType(stride / 2);
      for (size_t i = 0; i < shape.size(); i++) dims[i] = shape.rbegin()[i], boxes[i] = box.rbegin()[i], strides[i] = stride *= dims[i];
      CU(cuTensorMapEncodeTiled(&out.map, kind, shape.size(), (void*)address, dims, strides, boxes, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                                swizzle == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CUtensorMapSwizzle(swizzle / 32),
                                CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    } else {
      out.address = address;
    }
  }

  // A server would load each cubin once, and keep what it has evaluated for each batch size.
  void launch(const json& l) {
    auto grid = extents(l["grid"], sizes), block = extents(l["block"], sizes);
    grid.resize(3, 1), block.resize(3, 1);
    if (grid[0] * grid[1] * grid[2] == 0) return;
    unsigned shared = extents(l["shared"], sizes)[0], cluster = extents(l["cluster"], sizes)[0];
    CUmodule module;
    CUfunction function;
    CU(cuModuleLoadData(&module, read_file(folder + "/" + l["cubin"].get<std::string>()).data()));
    CU(cuModuleGetFunction(&function, module, l["symbol"].get<std::string>().c_str()));
    CU(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared));
    for (const auto& constant : l["constants"].items()) {
      CUdeviceptr target;
      const Buffer& source = buffers[constant.value()];
      CU(cuModuleGetGlobal(&target, nullptr, module, constant.key().c_str()));
      if (source.bytes) CU(cuMemcpyDtoDAsync(target, source.address, source.bytes, nullptr));
    }
    std::vector<Argument> args(l["args"].size());
    std::vector<void*> pointers;
    for (size_t i = 0; i < args.size(); i++) encode(l["args"][i], args[i]), pointers.push_back(&args[i]);
    CUlaunchAttribute attribute{};
    attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, attribute.value.clusterDim = {cluster, 1, 1};
    CUlaunchConfig config{unsigned(grid[0]),  unsigned(grid[1]), unsigned(grid[2]), unsigned(block[0]), unsigned(block[1]),
                          unsigned(block[2]), shared,            nullptr,           &attribute,         cluster > 1};
    CU(cuLaunchKernelEx(&config, function, pointers.data(), nullptr));
  }

  void save_outputs() {
    CU(cuStreamSynchronize(nullptr));
    for (const auto& [name, b] : buffers) {
      if (!b.output) continue;
      std::string bytes(b.bytes, 0), path = data + "/" + name + ".bin";
      if (b.bytes) CU(cuMemcpyDtoH(bytes.data(), b.address, b.bytes));
      if (!(std::ofstream(path, std::ios::binary) << bytes << std::flush)) throw std::runtime_error("cannot write " + path);
    }
  }
};

int main(int argc, char** argv) try {
  if (argc < 4) throw std::runtime_error("usage: run_bundle BUNDLE_FOLDER DATA_FOLDER KERNEL NAME=VALUE...");
  Run run{argv[1], argv[2], json::object(), {}};
  for (int i = 4; i < argc; i++) {
    const char* value = std::strchr(argv[i], '=');
    if (!value++) throw std::runtime_error(std::string("expected NAME=VALUE, not ") + argv[i]);
    run.sizes[std::string(argv[i], value - argv[i] - 1)] = json::accept(value) ? json::parse(value) : json(value);
  }
  const json bundle = json::parse(read_file(run.folder + "/bundle.json"));
  if (bundle.at("version") != 1) throw std::runtime_error("this program reads version 1 bundles");

  CUdevice device;
  CUcontext context;
  char gpu[256];
  int driver, major, minor, sms;
  CU(cuInit(0));
  CU(cuDriverGetVersion(&driver));
  if (driver < bundle["min_driver"]) throw std::runtime_error("the bundle needs a newer driver");
  CU(cuDeviceGet(&device, 0));
  CU(cuDeviceGetName(gpu, sizeof gpu, device));
  CU(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
  CU(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
  CU(cuDeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  CU(cuDevicePrimaryCtxRetain(&context, device));
  CU(cuCtxPushCurrent(context));
  run.sizes["sms"] = sms;

  const json& family = find_family(bundle, argv[3], 10 * major + minor, run.sizes);
  const json& program = choose_program(family, gpu, run.sizes);
  for (const json* part : {&choose_packing(family, run.sizes), &program}) {
    run.allocate(*part);
    for (const json& launch : (*part)["launches"]) run.launch(launch);
  }
  run.save_outputs();
  std::cout << program.value("config", json::object()) << '\n';
} catch (const std::exception& error) {
  std::cerr << "run_bundle: " << error.what() << '\n';
  return 1;
}
