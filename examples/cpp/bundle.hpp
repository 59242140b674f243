// Chooses which of a bundle's programs runs a problem. docs/bundles.md has the format.
//
// `sizes` is always a JSON object of the problem's dimensions and attributes, and `sms`, the card's SM count.
#pragma once
#include <limits>
#include <tuple>

#include "expressions.hpp"

inline bool has_attributes(const json& family, const json& sizes) {
  json asked = family["implied"];
  asked.update(sizes);
  asked.erase("sms");
  for (const json& dimension : family["dimensions"]) asked.erase(dimension["name"].get<std::string>());
  return family["attributes"] == asked;
}

inline void check_sizes(const json& family, const json& sizes) {
  for (const json& dimension : family["dimensions"]) {
    const json size = sizes.value(dimension["name"].get<std::string>(), json());
    const int64_t multiple_of = dimension["multiple_of"];
    if (!size.is_number_unsigned() || size > dimension["max"] || size.get<int64_t>() % multiple_of != 0)
      throw std::runtime_error("this dimension is missing or out of range: " + dimension.dump());
  }
  if (!hold(family["requires"], sizes))
    throw std::runtime_error(family["kernel"].get<std::string>() + " does not take these sizes");
}

// The family for the attributes in `sizes`, whose dimensions it must also take.
inline const json& find_family(const json& bundle, const std::string& kernel, int arch, const json& sizes) {
  for (const json& family : bundle["families"]) {
    if (family["kernel"] == kernel && family["arch"] == arch && has_attributes(family, sizes)) {
      check_sizes(family, sizes);
      return family;
    }
  }
  throw std::runtime_error("the bundle has no " + kernel + " with these attributes for sm_" + std::to_string(arch));
}

inline const json& first_legal(const std::vector<const json*>& programs, const json& sizes) {
  for (const json* program : programs) {
    if (hold((*program)["legal"], sizes)) return *program;
  }
  throw std::runtime_error("the bundle cannot run these sizes: tune them and export again");
}

inline const json& choose_packing(const json& family, const json& sizes) {
  std::vector<const json*> programs;
  for (const json& packing : family["packings"]) programs.push_back(&packing);
  return first_legal(programs, sizes);
}

// Scales the time of a winner of the same shape by its config's cost, which counts waves of blocks, but by no less
// than the batch has grown. It gives 0 for the problem's own winner, and infinity where it cannot tell.
inline double estimate(const json& family, const json& entry, const json& sizes) {
  constexpr double unknown = std::numeric_limits<double>::infinity();
  const json& program = family["programs"][entry["programs"][0].get<size_t>()];
  if (!program.contains("cost") || family["dimensions"].empty()) return unknown;
  const std::string batch = family["dimensions"][0]["name"];
  const double growth = number(sizes[batch]) / number(entry["sizes"][batch]);
  if (growth > 2 || growth < 0.5) return unknown;
  if (growth == 1) return 0;
  json tuned = sizes;
  tuned[batch] = entry["sizes"][batch];
  try {
    const double here = number(evaluate(program["cost"], sizes));
    const double there = number(evaluate(program["cost"], tuned));
    return here > 0 && there > 0 ? number(entry["time_us"]) * std::max(here / there, growth) : unknown;
  } catch (const std::exception&) {
    return unknown;
  }
}

// The lower ranks first: winners on this card, then those of the same shape, the fastest by their cost, those with
// one to two times the batch, the nearest, the larger batch.
inline auto rank(const json& family, const json& entry, const std::string& gpu, const json& sizes) {
  const bool other_gpu = entry["gpu"] != gpu || entry["sms"] != sizes["sms"];
  bool other_shape = false;
  bool covers = false;
  double distance = 0;
  double batch = 0;
  for (size_t i = 0; i < family["dimensions"].size(); i++) {
    const std::string name = family["dimensions"][i]["name"];
    const double asked = std::max(number(sizes[name]), 1.0);
    const double tuned = number(entry["sizes"][name]);
    distance += std::log(std::max(asked, tuned) / std::min(asked, tuned));
    if (i == 0) batch = tuned;
    if (i == 0) covers = asked <= tuned && tuned <= 2 * asked;
    if (i > 0 && asked != tuned) other_shape = true;
  }
  const double time = other_shape ? std::numeric_limits<double>::infinity() : estimate(family, entry, sizes);
  // Sums of logs that differ only by rounding are a tie.
  return std::make_tuple(other_gpu, other_shape, time, other_shape || !covers, std::round(1e9 * distance), -batch);
}

// The programs of the config that is the default at these sizes.
inline std::vector<size_t> default_programs(const json& family, const json& sizes) {
  std::vector<size_t> indices;
  for (const json& d : family["defaults"]) {
    if (hold(d["when"], sizes)) indices.push_back(d["program"]);
  }
  return indices;
}

// A winner is far off if its batch is not close to the one asked for, and the default config differs there.
inline bool is_far_off(const json& family, const json& entry, const json& sizes) {
  constexpr double near_ratio = 2;
  constexpr double small_batch = 16;  // a tensor core's rows: the same config suits any smaller batch
  if (family["dimensions"].empty()) return false;
  const std::string batch = family["dimensions"][0]["name"];
  const double asked = number(sizes[batch]);
  const double tuned = number(entry["sizes"][batch]);
  if (asked <= near_ratio * tuned && tuned <= std::max(near_ratio * asked, small_batch)) return false;

  json moved = sizes;
  moved[batch] = entry["sizes"][batch];
  return default_programs(family, moved) != default_programs(family, sizes);
}

// The first legal program of: the near winners, the default for these sizes, the far-off winners, any default.
inline const json& choose_program(const json& family, const std::string& gpu, const json& sizes) {
  std::vector<json> entries = family["entries"];
  std::stable_sort(entries.begin(), entries.end(),
                   [&](const json& a, const json& b) { return rank(family, a, gpu, sizes) < rank(family, b, gpu, sizes); });
  const auto far_off =
      std::stable_partition(entries.begin(), entries.end(), [&](const json& e) { return !is_far_off(family, e, sizes); });

  std::vector<const json*> programs;
  const auto add = [&](const std::vector<size_t>& indices) {
    for (size_t index : indices) programs.push_back(&family["programs"][index]);
  };
  for (auto entry = entries.begin(); entry != far_off; ++entry) add(entry->at("programs"));
  add(default_programs(family, sizes));
  for (auto entry = far_off; entry != entries.end(); ++entry) add(entry->at("programs"));
  for (const json& d : family["defaults"]) add({d["program"].get<size_t>()});
  return first_legal(programs, sizes);
}
