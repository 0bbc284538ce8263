// What a source model says about itself. None of it affects a result.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace openatc {

// Every text is any bytes.
struct ModelDescription {
  std::string producer_name;
  std::string producer_version;
  int64_t model_version = 0;
  std::string domain;
  std::string doc_string;
  std::string graph_doc_string;
  // ONNX's metadata_props, in the file's order and with each key once.
  std::vector<std::pair<std::string, std::string>> metadata;
};

}  // namespace openatc
