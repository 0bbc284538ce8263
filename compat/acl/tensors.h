// Buffers, tensor descriptions and datasets.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "acl/acl_base.h"

namespace openatc::acl {

using Dims = std::vector<int64_t>;

// The only dim of a shape whose rank is not known.
inline constexpr int64_t kUnknownRank = -2;

std::string ToString(const Dims& dims);
// Whether `dims` is one of the shapes that `pattern` stands for.
bool Fits(const Dims& dims, const Dims& pattern);

struct DataBuffer {
  static constexpr char kKind[] = "data buffer";
  void* data = nullptr;
  size_t size = 0;
};

struct TensorDesc {
  static constexpr char kKind[] = "tensor description";
  aclDataType type = ACL_DT_UNDEFINED;
  Dims dims;
  aclFormat format = ACL_FORMAT_ND;
  std::string name;
  std::shared_ptr<std::string> constant;
  Dims ranges;  // pairs of smallest and largest

  bool is_static() const;
  // 0 unless it is static. They fail if the number is too large.
  size_t ElementCount() const;
  size_t ByteSize() const;
  std::string ToString() const;
};

struct Dataset {
  static constexpr char kKind[] = "dataset";
  struct Slot {
    aclDataBuffer* buffer;
    aclTensorDesc* desc = nullptr;  // the dataset's own
  };

  Dataset() = default;
  ~Dataset();
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;

  Slot& at(size_t index);
  // Creates the slot's description if it has none.
  aclTensorDesc* DescAt(size_t index);

  std::vector<Slot> slots;
};

}  // namespace openatc::acl
