// What omtool does. Each command prints its results to standard output.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "om/model_file.h"
#include "tools/omtool/inputs.h"

namespace openatc::omtool {

struct Request {
  std::string model;
  InputFiles inputs;
  ReadOptions read;
  std::string output;
  int runs = 0;
  int warmup = 0;
  bool json = false;
  bool graph = false;
  std::string trace;
  std::string profile;
  std::string dump;
  bool stop_at_nan = false;
  bool all = false;
  std::string reference;              // a model or a dump
  std::vector<std::string> expected;  // instead of that: the words for ReadExpected
  std::optional<double> rtol;
  std::optional<double> atol;
};

// Without --runs: a second's worth, and at least 10.
inline bool WantsAnotherRun(const Request& request, size_t done, double elapsed_ms) {
  return request.runs > 0 ? done < request.runs : done < 10 || elapsed_ms < 1000;
}

Status Run(const Request& request);
Status Bench(const Request& request);
Status Profile(const Request& request);
Status Info(const Request& request);
Status Diff(const Request& request);
Status View(const Request& request);

}  // namespace openatc::omtool
