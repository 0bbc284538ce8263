// The items of a sequence that has been edited.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "graph/data/datum.h"

namespace openatc {

// A balanced tree that never changes. An edit copies one path from the root and shares the rest, so
// a loop may edit a sequence anywhere, and keep the earlier versions, without copying its items.
class ItemTree {
 public:
  ItemTree() = default;
  explicit ItemTree(ArrayRef<Datum> items);

  size_t size() const;
  const Datum& operator[](size_t position) const;
  ItemTree With(size_t position, Datum item) const;
  ItemTree Without(size_t position) const;
  void AppendTo(std::vector<Datum>& items) const;

 private:
  using Item = std::shared_ptr<const Datum>;
  struct Branch;

  ItemTree(ItemTree left, Item item, ItemTree right);
  static ItemTree Balanced(ItemTree left, Item item, ItemTree right);
  int height() const;
  const Item& At(size_t position) const;

  std::shared_ptr<const Branch> root_;
};

}  // namespace openatc
