// Reads bundle.json: its expressions, and which program runs a problem. docs/bundles.md has the format.
#pragma once
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <stdexcept>
#include <tuple>
#include <vector>

using json = nlohmann::json;

// Every number is a double here, which is exact for any size that fits on a card.
inline double number(const json& v) { return v.is_boolean() ? v.get<bool>() : v.get<double>(); }
inline bool truth(const json& v) { return v.is_array() ? !v.empty() : v.is_string() ? v != "" : number(v) != 0; }

inline json evaluate(const json& tree, const json& sizes) {
  if (tree.is_string()) return number(sizes.at(tree.get<std::string>()));
  if (!tree.is_array()) return number(tree);
  const std::string op = tree[0];
  if (op == "text") return tree[1];
  if (op == "if") return evaluate(tree[truth(evaluate(tree[1], sizes)) ? 2 : 3], sizes);
  if (op == "and" || op == "or") {
    json left = evaluate(tree[1], sizes);
    return truth(left) == (op == "or") ? left : evaluate(tree[2], sizes);
  }
  json v = json::array();
  for (size_t i = 1; i < tree.size(); i++) v.push_back(evaluate(tree[i], sizes));
  if (op == "[]") return v;
  if (op == "list") return v[0];
  if (op == "not") return double(!truth(v[0]));
  if (op == "at") return v[0].at(size_t(number(v[1]) + (v[1] < 0 ? v[0].size() : 0)));
  if (op == "in") return double(std::find(v[1].begin(), v[1].end(), v[0]) != v[1].end());
  if (op == "==" || op == "!=") return double((v[0] == v[1]) == (op == "=="));
  if (op == "<" || op == ">=") return double((v[0] < v[1]) == (op == "<"));
  if (op == ">" || op == "<=") return double((v[0] > v[1]) == (op == ">"));

  const json& list = v.size() == 1 && v[0].is_array() ? v[0] : v;
  if (op == "len") return double(list.size());
  if (op == "min") return *std::min_element(list.begin(), list.end());
  if (op == "max") return *std::max_element(list.begin(), list.end());
  if (op == "any") return double(std::any_of(list.begin(), list.end(), truth));
  if (op == "all") return double(std::all_of(list.begin(), list.end(), truth));
  if (op == "sum") return std::accumulate(list.begin(), list.end(), 0.0, [](double a, const json& b) { return a + number(b); });
  if (op == "+" && v[0].is_string()) return v[0].get<std::string>() + v[1].get<std::string>();
  if (op == "+" && v[0].is_array()) return v[0].insert(v[0].end(), v[1].begin(), v[1].end()), v[0];

  double a = number(v[0]), b = number(v.back());
  if (op == "neg") return -a;
  if (op == "abs") return std::abs(a);
  if (op == "int") return std::trunc(a);
  if (op == "ceil") return std::ceil(a);
  if (op == "floor") return std::floor(a);
  if (op == "+") return a + b;
  if (op == "-") return a - b;
  if (op == "*") return a * b;
  if (op == "&") return double(int64_t(a) & int64_t(b));
  if (op == "|") return double(int64_t(a) | int64_t(b));
  if (op == "^") return double(int64_t(a) ^ int64_t(b));
  if (op == "<<" || op == ">>") return std::floor(std::ldexp(a, int(op == "<<" ? b : -b)));
  if (b == 0) throw std::domain_error("division by zero");
  if (op == "/") return a / b;
  if (op == "//") return std::floor(a / b);
  if (op == "%") return a - b * std::floor(a / b);
  if (op == "ceil_div") return std::ceil(a / b);
  throw std::runtime_error("unknown operator " + op);
}

inline std::vector<uint64_t> extents(const json& tree, const json& sizes) {
  json v = evaluate(tree, sizes);
  return (v.is_array() ? v : json::array({v})).get<std::vector<uint64_t>>();
}

inline bool hold(const json& conditions, const json& sizes) try {
  return std::all_of(conditions.begin(), conditions.end(), [&](const json& c) { return truth(evaluate(c["test"], sizes)); });
} catch (const std::domain_error&) {
  return false;
}

// The family for the attributes in `problem`, whose sizes it must also take.
inline const json& find_family(const json& bundle, const std::string& kernel, int arch, const json& problem) {
  for (const json& family : bundle["families"]) {
    json asked = family["implied"];
    asked.update(problem);
    asked.erase("sms");
    for (const json& d : family["dimensions"]) asked.erase(d["name"].get<std::string>());
    if (family["kernel"] != kernel || family["arch"] != arch || family["attributes"] != asked) continue;
    for (const json& d : family["dimensions"]) {
      json size = problem.value(d["name"].get<std::string>(), json());
      if (!size.is_number_unsigned() || size > d["max"] || size.get<int64_t>() % d["multiple_of"].get<int64_t>())
        throw std::runtime_error("this dimension is missing or out of range: " + d.dump());
    }
    if (!hold(family["requires"], problem)) throw std::runtime_error(kernel + " does not take these sizes");
    return family;
  }
  throw std::runtime_error("the bundle has no " + kernel + " with these attributes for sm_" + std::to_string(arch));
}

inline const json& first_legal(const std::vector<const json*>& programs, const json& sizes) {
  for (const json* program : programs)
    if (hold((*program)["legal"], sizes)) return *program;
  throw std::runtime_error("the bundle cannot run these sizes: tune them and export again");
}

inline const json& choose_packing(const json& family, const json& sizes) {
  std::vector<const json*> programs;
  for (const json& packing : family["packings"]) programs.push_back(&packing);
  return first_legal(programs, sizes);
}

// Winners on this card come first, then those of the same shape, then the nearest, then the larger
// batch. Defaults come last.
inline const json& choose_program(const json& family, const std::string& gpu, const json& sizes) {
  std::vector<std::tuple<int, bool, double, double, size_t, size_t>> ranked;
  for (const json& entry : family["entries"]) {
    double distance = 0, batch = 0;
    bool other_shape = false, elsewhere = entry["gpu"] != gpu || entry["sms"] != sizes["sms"];
    for (const json& d : family["dimensions"]) {
      const std::string name = d["name"];
      double a = std::max(number(sizes[name]), 1.0), b = number(entry["sizes"][name]);
      distance += std::log(std::max(a, b) / std::min(a, b));
      if (d == family["dimensions"][0]) batch = b;
      else other_shape |= a != b;
    }
    for (size_t program : entry["programs"])
      ranked.emplace_back(elsewhere, other_shape, std::round(1e9 * distance), -batch, ranked.size(), program);
  }
  for (const json& d : family["defaults"]) ranked.emplace_back(hold(d["when"], sizes) ? 2 : 3, false, 0, 0, ranked.size(), d["program"]);
  std::sort(ranked.begin(), ranked.end());
  std::vector<const json*> programs;
  for (const auto& rank : ranked) programs.push_back(&family["programs"][std::get<5>(rank)]);
  return first_legal(programs, sizes);
}
