#include "graph/data/datum.h"

#include <algorithm>

namespace openatc {
namespace {

bool IsTensorOf(const Datum& datum, const Type& type) {
  return datum.is_tensor() && datum.tensor().dtype() == type.dtype;
}

bool IsMapOf(const Datum& datum, const Type& type) {
  return datum.is_map() && datum.keys().dtype() == type.key_dtype &&
         datum.values().dtype() == type.dtype && datum.keys().size() == datum.values().size();
}

bool Borrows(const Datum& datum) {
  if (datum.is_none()) return false;
  if (datum.is_tensor()) return datum.tensor().is_borrowed();
  return std::any_of(datum.items().begin(), datum.items().end(), Borrows);
}

}  // namespace

Datum Datum::Sequence(std::vector<Datum> items) {
  Datum datum;
  datum.items_ = std::make_shared<const std::vector<Datum>>(std::move(items));
  return datum;
}

Datum Datum::Map(Tensor keys, Tensor values) {
  Datum datum = Sequence({std::move(keys), std::move(values)});
  datum.is_map_ = true;
  return datum;
}

Result<Datum> Datum::Retained() const {
  if (!Borrows(*this)) return *this;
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
  return is_sequence() && std::all_of(items().begin(), items().end(),
                                      [&](const Datum& item) { return fits(item, type); });
}

std::string Datum::TypeText() const {
  if (is_none()) return "nothing";
  if (is_tensor()) return tensor_.TypeText();
  if (is_map()) return fmt::format("map<{},{}>", keys().dtype(), values().dtype());
  return items().empty() ? "an empty sequence" : fmt::format("seq<{}>", items()[0].TypeText());
}

}  // namespace openatc
