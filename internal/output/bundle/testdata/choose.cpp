// Reads a bundle.json and then a list of queries from stdin, and prints the config chosen for each.
#include <iostream>

#include "bundle.hpp"

int main() {
  json bundle, queries;
  std::cin >> bundle >> queries;
  json answers = json::array();
  for (const json& query : queries) {
    const json& gpu = query["GPU"];
    json sizes = query["Problem"];
    sizes["sms"] = gpu["sms"];
    try {
      const json& family = find_family(bundle, query["Kernel"], gpu["arch"], sizes);
      answers.push_back({{"config", choose_program(family, gpu["name"], sizes)["config"]}});
    } catch (const std::runtime_error& error) {
      answers.push_back({{"error", error.what()}});
    }
  }
  std::cout << answers;
}
