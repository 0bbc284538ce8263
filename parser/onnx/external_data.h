// The files beside a model that hold its weights.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "base/file.h"
#include "base/status.h"
#include "io/tensor_proto.h"

namespace openatc {

// As the model writes it. Offset and length may be empty.
struct ExternalRange {
  std::string location;
  std::string offset;
  std::string length;
};

// A model may not name any file that it likes: only those under its own folder or, where it is a
// link, under the folder of its target.
class ExternalData {
 public:
  explicit ExternalData(std::string model_path) : model_path_(std::move(model_path)) {}

  // The range, which has to hold `size` bytes, in a mapping of its file.
  Result<SharedBytes> Map(const ExternalRange& range, size_t size);

 private:
  Result<std::string> Locate(const std::string& location) const;

  std::string model_path_;
  std::map<std::string, std::shared_ptr<const MappedFile>> files_;  // by location
  std::map<std::string, std::shared_ptr<const MappedFile>> files_by_path_;
};

}  // namespace openatc
