// The folder that workload.py writes: models, and inputs of many shapes with their right answers.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "openatc/model.h"

namespace load_test {

inline void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "failed: %s\n", what);
  _exit(1);
}

// Reading one does not touch the library.
class Workload {
 public:
  explicit Workload(std::string folder) : folder_(std::move(folder)) {
    std::ifstream file(folder_ + "/cases.txt");
    while (file >> std::ws && !file.eof()) cases_.push_back({ReadArrays(file), ReadArrays(file)});
    Require(!cases_.empty(), "there are cases");
  }

  size_t num_cases() const { return cases_.size(); }
  const std::string& folder() const { return folder_; }

  // In turn: mapped, copied, from memory, and with the operator's library embedded.
  openatc::Model Load(size_t turn) const {
    openatc::LoadOptions options;
    options.threads = 1 + static_cast<int>((turn + 2) % 3);
    options.copy = turn % 4 == 1;
    options.trust_embedded_code = turn % 4 == 3;
    const std::string path = folder_ + (options.trust_embedded_code ? "/embedded.om" : "/net.om");
    if (turn % 4 != 2) return openatc::Model::Load(path, options);
    std::ifstream file(path, std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    return openatc::Model::LoadFromMemory(bytes.data(), bytes.size(), options);
  }

  // With a `party`, the call returns only when so many are running at once.
  std::vector<openatc::Value> Run(const openatc::Model& model, size_t index,
                                  int64_t party = 1) const {
    std::vector<openatc::Value> inputs;
    for (const Array& array : cases_[index % cases_.size()].inputs) {
      inputs.push_back(openatc::Value::Borrow(array.elements, array.dims));
    }
    inputs.push_back(openatc::Value::Borrow(OPENATC_I64, {}, &party, sizeof(party)));
    return model.Run(inputs);
  }

  void Check(const std::vector<openatc::Value>& outputs, size_t index) const {
    const std::vector<Array>& expected = cases_[index % cases_.size()].outputs;
    Require(outputs.size() == expected.size(), "the number of outputs is right");
    for (size_t i = 0; i < expected.size(); ++i) {
      Require(outputs[i].dims() == expected[i].dims, "an output's shape is right");
      Require(
          std::equal(expected[i].elements.begin(), expected[i].elements.end(),
                     outputs[i].data<float>(),
                     [&](float a, float b) { return std::abs(a - b) <= expected[i].tolerance; }),
          "an output's values are right");
    }
  }

  void RunAndCheck(const openatc::Model& model, size_t index) const {
    Check(Run(model, index), index);
  }

 private:
  struct Array {
    float tolerance = 0;
    std::vector<int64_t> dims;
    std::vector<float> elements;
  };
  struct Case {
    std::vector<Array> inputs;
    std::vector<Array> outputs;
  };

  template <typename T>
  static std::vector<T> ReadList(std::istream& file) {
    size_t count = 0;
    file >> count;
    std::vector<T> items(count);
    for (T& item : items) file >> item;
    Require(!file.fail(), "cases.txt can be read");
    return items;
  }

  static std::vector<Array> ReadArrays(std::istream& file) {
    std::vector<Array> arrays;
    for (const float tolerance : ReadList<float>(file)) {
      arrays.push_back({tolerance, ReadList<int64_t>(file), ReadList<float>(file)});
    }
    return arrays;
  }

  std::string folder_;
  std::vector<Case> cases_;
};

}  // namespace load_test
