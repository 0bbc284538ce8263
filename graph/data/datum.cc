#include "graph/data/datum.h"

#include <llvm/ADT/STLExtras.h>

#include <mutex>

#include "graph/data/item_tree.h"

namespace openatc {
namespace {

bool IsTensorOf(const Datum& datum, const Type& type) {
  return datum.is_tensor() && datum.tensor().dtype() == type.dtype;
}

bool IsMapOf(const Datum& datum, const Type& type) {
  return datum.is_map() && datum.keys().dtype() == type.key_dtype &&
         datum.values().dtype() == type.dtype && datum.keys().size() == datum.values().size();
}

bool HaveOneType(const Datum& a, const Datum& b) {
  if (a.is_map() && b.is_map()) {
    return IsMapOf(a, {.dtype = b.values().dtype(), .key_dtype = b.keys().dtype()});
  }
  return a.is_tensor() && a.tensor().dtype() == b.tensor().dtype();
}

}  // namespace

// A list as it was given, or a tree that edits have made. Each form is made from the other when it
// is first needed, and what must be known of all the items is found once, so that a loop's
// iteration never walks them.
class Datum::Items {
 public:
  explicit Items(std::vector<Datum> list)
      : borrows(llvm::any_of(list, [](const Datum& item) { return item.Borrows(); })),
        has_one_type(
            llvm::all_of(list, [&](const Datum& item) { return HaveOneType(item, list.front()); })),
        list_(std::move(list)) {}
  Items(ItemTree tree, bool borrows, bool has_one_type)
      : borrows(borrows), has_one_type(has_one_type), is_edited_(true), tree_(std::move(tree)) {}

  size_t size() const { return is_edited_ ? tree_.size() : list_.size(); }
  const Datum& at(size_t position) const { return is_edited_ ? tree_[position] : list_[position]; }

  const std::vector<Datum>& list() const {
    if (is_edited_) std::call_once(converted_, [&] { tree_.AppendTo(list_); });
    return list_;
  }

  // The items of a tree own their strings.
  const ItemTree& tree() const {
    OwnStrings();
    if (!is_edited_) std::call_once(converted_, [&] { tree_ = ItemTree(list_); });
    return tree_;
  }

  void OwnStrings() const {
    if (is_edited_) return;
    std::call_once(owns_strings_, [&] {
      for (const Datum& item : list_) item.OwnStrings();
    });
  }

  // Once an item is erased, these two may err on the safe side.
  const bool borrows;
  const bool has_one_type;

 private:
  const bool is_edited_ = false;
  mutable std::once_flag converted_, owns_strings_;
  mutable std::vector<Datum> list_;
  mutable ItemTree tree_;
};

Datum Datum::Sequence(std::vector<Datum> items) {
  Datum datum;
  datum.items_ = std::make_shared<const Items>(std::move(items));
  return datum;
}

Datum Datum::Map(Tensor keys, Tensor values) {
  Datum datum = Sequence({std::move(keys), std::move(values)});
  datum.is_map_ = true;
  return datum;
}

const std::vector<Datum>& Datum::items() const {
  CHECK_THAT(items_ != nullptr);
  return items_->list();
}

size_t Datum::num_items() const {
  CHECK_THAT(items_ != nullptr);
  return items_->size();
}

const Datum& Datum::item(size_t position) const {
  CHECK_THAT(position < num_items());
  return items_->at(position);
}

Datum Datum::WithItem(size_t position, Datum item) const {
  CHECK_THAT(is_sequence() && position <= num_items());
  item.OwnStrings();
  const bool borrows = items_->borrows || item.Borrows();
  const bool has_one_type =
      items_->has_one_type && (num_items() == 0 || HaveOneType(item, items_->at(0)));
  Datum longer;
  longer.items_ = std::make_shared<const Items>(items_->tree().With(position, std::move(item)),
                                                borrows, has_one_type);
  return longer;
}

Datum Datum::WithoutItem(size_t position) const {
  CHECK_THAT(is_sequence() && position < num_items());
  Datum shorter;
  shorter.items_ = std::make_shared<const Items>(items_->tree().Without(position), items_->borrows,
                                                 items_->has_one_type);
  return shorter;
}

bool Datum::Borrows() const {
  return is_tensor() ? tensor_.is_borrowed() : items_ != nullptr && items_->borrows;
}

Result<Datum> Datum::Retained() const {
  if (!Borrows()) return *this;
  if (is_tensor()) {
    ASSIGN_OR_RETURN(Tensor copy, tensor_.Clone());
    return copy;
  }
  std::vector<Datum> retained;
  for (const Datum& item : items()) {
    ASSIGN_OR_RETURN(retained.emplace_back(), item.Retained());
  }
  Datum datum = Sequence(std::move(retained));
  datum.is_map_ = is_map_;
  return datum;
}

bool Datum::HasKindOf(const Type& type) const {
  if (is_none()) return type.is_optional;
  if (type.kind == ValueKind::kTensor) return IsTensorOf(*this, type);
  if (type.kind == ValueKind::kMap) return IsMapOf(*this, type);
  const auto fits = type.kind == ValueKind::kSequence ? IsTensorOf : IsMapOf;
  if (!is_sequence()) return false;
  if (items_->has_one_type) return num_items() == 0 || fits(item(0), type);
  return llvm::all_of(items(), [&](const Datum& item) { return fits(item, type); });
}

void Datum::OwnStrings() const {
  if (items_ != nullptr) items_->OwnStrings();
  if (tensor_.dtype() == DType::kString) Tensor(tensor_).OwnStrings();
}

std::string Datum::TypeText() const {
  if (is_none()) return "nothing";
  if (is_tensor()) return tensor_.TypeText();
  if (is_map()) return fmt::format("map<{},{}>", keys().dtype(), values().dtype());
  return num_items() == 0 ? "an empty sequence" : fmt::format("seq<{}>", item(0).TypeText());
}

}  // namespace openatc
