// A tensor's format in the model and in memory. The library always passes FORMAT_ND.
#pragma once

#include "graph/types.h"

namespace gert {

// Describes the padding of an NPU format, so it carries nothing here.
struct ExpandDimsType {
  ExpandDimsType() = default;
  explicit ExpandDimsType(const char* /*pattern*/) {}
};

class StorageFormat {
 public:
  StorageFormat() = default;
  StorageFormat(ge::Format origin, ge::Format storage, const ExpandDimsType& /*expansion*/ = {})
      : origin_(origin), storage_(storage) {}

  ge::Format GetOriginFormat() const { return origin_; }
  ge::Format GetStorageFormat() const { return storage_; }
  void SetOriginFormat(ge::Format format) { origin_ = format; }
  void SetStorageFormat(ge::Format format) { storage_ = format; }

  bool operator==(const StorageFormat& other) const {
    return origin_ == other.origin_ && storage_ == other.storage_;
  }
  bool operator!=(const StorageFormat& other) const { return !(*this == other); }

 private:
  ge::Format origin_ = ge::FORMAT_ND;
  ge::Format storage_ = ge::FORMAT_ND;
};

}  // namespace gert
