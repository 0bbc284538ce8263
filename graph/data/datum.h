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
  // Takes a step for each item. What a loop may repeat uses the functions below instead.
  const std::vector<Datum>& items() const;
  size_t num_items() const;
  const Datum& item(size_t position) const;
  // Another sequence, which shares its storage with this one. `item` is not borrowed.
  Datum WithItem(size_t position, Datum item) const;
  Datum WithoutItem(size_t position) const;
  const Tensor& keys() const { return item(0).tensor(); }
  const Tensor& values() const { return item(1).tensor(); }

  // A datum that stays valid: what is borrowed gets copied, and the rest is shared.
  Result<Datum> Retained() const;
  // Whether kind and element types are those of `type`. Shapes are not compared.
  bool HasKindOf(const Type& type) const;
  // Has each string tensor in it hold its own text: see Tensor::OwnStrings.
  void OwnStrings() const;
  std::string TypeText() const;

 private:
  class Items;

  bool Borrows() const;

  Tensor tensor_;
  std::shared_ptr<const Items> items_;
  bool is_map_ = false;
};

}  // namespace openatc
