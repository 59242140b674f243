// Evaluates the expressions in bundle.json. docs/bundles.md has their format.
#pragma once
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <vector>

using json = nlohmann::json;

// Every number is a double here, which is exact for any size that fits on a card.
inline double number(const json& v) { return v.is_boolean() ? v.get<bool>() : v.get<double>(); }

// As Python's bool().
inline bool truth(const json& v) {
  if (v.is_array()) return !v.empty();
  if (v.is_string()) return v != "";
  return number(v) != 0;
}

// Each of the next four returns nothing for an operator that is not of its kind.

inline std::optional<json> comparison(const std::string& op, const json& v) {
  if (op == "not") return double(!truth(v[0]));
  if (op == "in") return double(std::find(v[1].begin(), v[1].end(), v[0]) != v[1].end());
  if (op == "==") return double(v[0] == v[1]);
  if (op == "!=") return double(v[0] != v[1]);
  if (op == "<") return double(v[0] < v[1]);
  if (op == "<=") return double(v[0] <= v[1]);
  if (op == ">") return double(v[0] > v[1]);
  if (op == ">=") return double(v[0] >= v[1]);
  return std::nullopt;
}

inline std::optional<json> sequence(const std::string& op, const json& v) {
  if (op == "[]") return v;
  if (op == "list") return v[0];
  if (op == "at") {
    const double index = number(v[1]);
    return v[0].at(size_t(index < 0 ? index + v[0].size() : index));
  }
  if (op == "+" && v[0].is_string()) return v[0].get<std::string>() + v[1].get<std::string>();
  if (op == "+" && v[0].is_array()) {
    json joined = v[0];
    joined.insert(joined.end(), v[1].begin(), v[1].end());
    return joined;
  }
  return std::nullopt;
}

inline std::optional<json> reduction(const std::string& op, const json& v) {
  const json& list = v.size() == 1 && v[0].is_array() ? v[0] : v;  // min and max also take several numbers
  if (op == "len") return double(list.size());
  if (op == "min") return *std::min_element(list.begin(), list.end());
  if (op == "max") return *std::max_element(list.begin(), list.end());
  if (op == "any") return double(std::any_of(list.begin(), list.end(), truth));
  if (op == "all") return double(std::all_of(list.begin(), list.end(), truth));
  if (op != "sum") return std::nullopt;
  double sum = 0;
  for (const json& item : list) sum += number(item);
  return sum;
}

inline std::optional<json> arithmetic(const std::string& op, const json& v) {
  const double a = number(v[0]);
  const double b = number(v.back());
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
  if (op == "<<") return std::ldexp(a, int(b));
  if (op == ">>") return std::floor(std::ldexp(a, -int(b)));
  if (b == 0) throw std::domain_error("division by zero");
  if (op == "/") return a / b;
  if (op == "//") return std::floor(a / b);
  if (op == "%") return a - b * std::floor(a / b);
  if (op == "ceil_div") return std::ceil(a / b);
  return std::nullopt;
}

inline json evaluate(const json& tree, const json& sizes) {
  if (tree.is_string()) return number(sizes.at(tree.get<std::string>()));
  if (!tree.is_array()) return number(tree);

  // These leave an operand alone, which might divide by zero.
  const std::string op = tree[0];
  if (op == "text") return tree[1];
  if (op == "if") return evaluate(tree[truth(evaluate(tree[1], sizes)) ? 2 : 3], sizes);
  if (op == "and" || op == "or") {
    const json left = evaluate(tree[1], sizes);
    const bool decided = truth(left) == (op == "or");
    return decided ? left : evaluate(tree[2], sizes);
  }

  json operands = json::array();
  for (size_t i = 1; i < tree.size(); i++) operands.push_back(evaluate(tree[i], sizes));
  for (auto kind : {comparison, sequence, reduction, arithmetic}) {
    if (auto value = kind(op, operands)) return *value;
  }
  throw std::runtime_error("unknown operator " + op);
}

// Evaluates a list of sizes, or one size.
inline std::vector<uint64_t> extents(const json& tree, const json& sizes) {
  const json v = evaluate(tree, sizes);
  return (v.is_array() ? v : json::array({v})).get<std::vector<uint64_t>>();
}

// Says whether every condition is true. One that divides by zero is false.
inline bool hold(const json& conditions, const json& sizes) try {
  for (const json& condition : conditions) {
    if (!truth(evaluate(condition["test"], sizes))) return false;
  }
  return true;
} catch (const std::domain_error&) {
  return false;
}
