#include "graph/data/item_tree.h"

#include <algorithm>
#include <utility>

namespace openatc {

struct ItemTree::Branch {
  size_t size;
  int height;
  ItemTree left;
  Item item;
  ItemTree right;
};

ItemTree::ItemTree(ItemTree left, Item item, ItemTree right)
    : root_(std::make_shared<const Branch>(
          Branch{left.size() + 1 + right.size(), 1 + std::max(left.height(), right.height()),
                 std::move(left), std::move(item), std::move(right)})) {}

ItemTree::ItemTree(ArrayRef<Datum> items) {
  if (items.empty()) return;
  const size_t middle = items.size() / 2;
  *this = {ItemTree(items.take_front(middle)), std::make_shared<const Datum>(items[middle]),
           ItemTree(items.drop_front(middle + 1))};
}

size_t ItemTree::size() const { return root_ == nullptr ? 0 : root_->size; }
int ItemTree::height() const { return root_ == nullptr ? 0 : root_->height; }

// AVL's rotations, for sides whose heights differ by two at most.
ItemTree ItemTree::Balanced(ItemTree left, Item item, ItemTree right) {
  if (left.height() > right.height() + 1) {
    const Branch& top = *left.root_;
    if (top.left.height() >= top.right.height()) {
      return {top.left, top.item, {top.right, item, right}};
    }
    const Branch& inner = *top.right.root_;
    return {{top.left, top.item, inner.left}, inner.item, {inner.right, item, right}};
  }
  if (right.height() > left.height() + 1) {
    const Branch& top = *right.root_;
    if (top.right.height() >= top.left.height()) {
      return {{left, item, top.left}, top.item, top.right};
    }
    const Branch& inner = *top.left.root_;
    return {{left, item, inner.left}, inner.item, {inner.right, top.item, top.right}};
  }
  return {std::move(left), std::move(item), std::move(right)};
}

const ItemTree::Item& ItemTree::At(size_t position) const {
  const size_t before = root_->left.size();
  if (position == before) return root_->item;
  return position < before ? root_->left.At(position) : root_->right.At(position - before - 1);
}

const Datum& ItemTree::operator[](size_t position) const { return *At(position); }

ItemTree ItemTree::With(size_t position, Datum item) const {
  if (root_ == nullptr) return {{}, std::make_shared<const Datum>(std::move(item)), {}};
  const Branch& top = *root_;
  const size_t before = top.left.size();
  if (position <= before) {
    return Balanced(top.left.With(position, std::move(item)), top.item, top.right);
  }
  return Balanced(top.left, top.item, top.right.With(position - before - 1, std::move(item)));
}

ItemTree ItemTree::Without(size_t position) const {
  const Branch& top = *root_;
  const size_t before = top.left.size();
  if (position < before) return Balanced(top.left.Without(position), top.item, top.right);
  if (position > before) {
    return Balanced(top.left, top.item, top.right.Without(position - before - 1));
  }
  if (top.right.size() == 0) return top.left;
  return Balanced(top.left, top.right.At(0), top.right.Without(0));
}

void ItemTree::AppendTo(std::vector<Datum>& items) const {
  if (root_ == nullptr) return;
  root_->left.AppendTo(items);
  items.push_back(*root_->item);
  root_->right.AppendTo(items);
}

}  // namespace openatc
