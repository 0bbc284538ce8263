// What omtool does. Each command prints its results to standard output.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "om/model_file.h"

namespace openatc::omtool {

struct Request {
  std::string model;
  std::vector<std::string> inputs;  // each [NAME=]FILE
  ReadOptions read;
  std::string output;
  int runs = 0;
  int warmup = 0;
  bool json = false;
  bool graph = false;
  bool profile = false;
};

Status Run(const Request& request);
Status Bench(const Request& request);
Status Info(const Request& request);

}  // namespace openatc::omtool
