// A value at run time: a tensor, a sequence, a map, or an optional that holds nothing.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/data/dense_tensor.h"
#include "graph/shapes/type.h"

namespace openatc {

// A handle, like Tensor. An optional that holds something is just that thing.
class Datum {
 public:
  Datum() = default;  // an empty optional
  Datum(Tensor tensor) : tensor_(std::move(tensor)) {}
  // The items are tensors or maps. They outlive the kernel that lists them, so those that come
  // from its inputs go through Retained.
  static Datum Sequence(std::vector<Datum> items);
  // Two tensors of rank 1 and one length.
  static Datum Map(Tensor keys, Tensor values);

  bool is_none() const { return !tensor_.defined() && items_ == nullptr; }
  bool is_tensor() const { return tensor_.defined(); }
  bool is_sequence() const { return items_ != nullptr && !is_map_; }
  bool is_map() const { return is_map_; }

  const Tensor& tensor() const { return tensor_; }
  Tensor& tensor() { return tensor_; }
  const std::vector<Datum>& items() const {
    CHECK_THAT(items_ != nullptr);
    return *items_;
  }
  const Tensor& keys() const { return items()[0].tensor(); }
  const Tensor& values() const { return items()[1].tensor(); }

  // A datum that stays valid: what is borrowed gets copied, and the rest is shared.
  Result<Datum> Retained() const;
  // Whether kind and element types are those of `type`. Shapes are not compared.
  bool HasKindOf(const Type& type) const;
  std::string TypeText() const;

 private:
  Tensor tensor_;
  std::shared_ptr<const std::vector<Datum>> items_;
  bool is_map_ = false;
};

}  // namespace openatc
