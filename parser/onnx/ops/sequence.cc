// Sequences and optionals. Exporters write Python lists as sequences; where the items of one are
// known, its readers take them directly, so that they keep their own shapes and stay in the arena.
#include <cstdint>
#include <iterator>
#include <optional>
#include <vector>

#include "opp/sequence/pieces.h"
#include "parser/onnx/importer.h"

namespace openatc {
namespace {

// Each insertion lists all the items again.
constexpr int64_t kMaxKnownItems = 256;

std::optional<std::vector<Value*>> KnownItems(const Value* sequence) {
  if (sequence->ProducerIf("SequenceEmpty") != nullptr) return std::vector<Value*>();
  const Node* list = sequence->ProducerIf("SequenceConstruct");
  if (list == nullptr || list->num_inputs() > kMaxKnownItems) return std::nullopt;
  return list->inputs().vec();
}

// Nothing for a position that only a run can tell, or has to refuse.
std::optional<int64_t> KnownPosition(const Value* position, int64_t length, int64_t last) {
  const Tensor* known = position->constant();
  if (known == nullptr || known->size() != 1 || !kIndexTypes.Has(known->dtype()))
    return std::nullopt;
  const int64_t index = known->IntAt(0);
  if (index < -length || index > last) return std::nullopt;
  return index < 0 ? index + length : index;
}

Status ImportAt(ImportContext& c) {
  const std::optional<std::vector<Value*>> items = KnownItems(c.input(0));
  if (!items) return Direct(c);
  const auto position = KnownPosition(c.input(1), std::ssize(*items), std::ssize(*items) - 1);
  return position ? c.Return((*items)[*position]) : Direct(c);
}

Status ImportInsert(ImportContext& c) {
  std::optional<std::vector<Value*>> items = KnownItems(c.input(0));
  if (!items || c.input(1)->dtype() != c.input(0)->dtype()) return Direct(c);
  const int64_t length = std::ssize(*items);
  const std::optional<int64_t> position =
      c.optional_input(2) != nullptr ? KnownPosition(c.input(2), length, length) : length;
  if (!position) return Direct(c);
  items->insert(items->begin() + *position, c.input(1));
  return c.Emit("SequenceConstruct", *items);
}

Status ImportLength(ImportContext& c) {
  const std::optional<std::vector<Value*>> items = KnownItems(c.input(0));
  return items ? c.Return(c.Int(std::ssize(*items))) : Direct(c);
}

Status ImportConcat(ImportContext& c) {
  std::optional<std::vector<Value*>> items = KnownItems(c.input(0));
  if (!items || items->empty()) return Direct(c);
  const int64_t axis = c.TakeInt("axis");
  if (c.TakeInt("new_axis", 0) != 0) {
    for (Value*& item : *items) item = c.Op("Unsqueeze", {item, c.Ints({axis})});
  }
  return c.Return(c.Op("Concat", *items, {{"axis", axis}}));
}

// The lengths of the pieces as a list, where their number is known and small. Otherwise null.
Value* KnownLengths(ImportContext& c, Dim total, Value* split) {
  if (split != nullptr && !kIndexTypes.Has(split->dtype())) return nullptr;
  if (split != nullptr && split->shape().rank() == 1) {
    const Dim count = split->shape()[0];
    return count.is_constant() && count.value() <= kMaxKnownItems ? c.Cast(split, DType::kI64)
                                                                  : nullptr;
  }
  if (!total.is_constant() || (split != nullptr && split->constant() == nullptr)) return nullptr;
  const Result<Dims> lengths =
      PieceLengths(total.value(), split != nullptr ? split->constant() : nullptr);
  return lengths.ok() && lengths->size() <= kMaxKnownItems ? c.Ints(*lengths) : nullptr;
}

Status ImportSplit(ImportContext& c) {
  const int64_t axis = c.TakeInt("axis", 0);
  const int64_t keeps_axis = c.TakeInt("keepdims", 1);
  Value* split = c.optional_input(1);
  Value* lengths = KnownLengths(c, c.input(0)->shape()[axis], split);
  RETURN_IF_ERROR(c.status());
  if (lengths == nullptr || lengths->shape()[0] == 0) {
    c.attrs.Set("axis", axis);
    c.attrs.Set("keepdims", keeps_axis);
    return Direct(c);
  }
  const int count = static_cast<int>(lengths->shape()[0].value());
  std::vector<Value*> items = c.MultiOp("Split", {c.input(0), lengths}, count, {{"axis", axis}});
  if (split == nullptr && keeps_axis == 0) {
    for (Value*& item : items) item = c.Op("Squeeze", {item, c.Ints({axis})});
  }
  return c.Emit("SequenceConstruct", items);
}

Status ImportOptional(ImportContext& c) {
  if (c.num_inputs() > 0) return Direct(c);
  ASSIGN_OR_RETURN(const Type type, c.scope().TypeAttribute("type"));
  if (type.kind != ValueKind::kTensor && type.kind != ValueKind::kSequence) {
    return Invalid("an optional cannot hold {}", type).Fix("use a tensor or a sequence of tensors");
  }
  c.attrs.Set("dtype", type.dtype);
  c.attrs.Set("is_sequence", type.kind == ValueKind::kSequence);
  return Direct(c);
}

Status ImportHasElement(ImportContext& c) {
  const Value* input = c.optional_input(0);
  if (input != nullptr && input->type.is_optional) return Direct(c);
  return c.Return(c.Scalar(DType::kBool, input != nullptr ? 1 : 0));
}

Status ImportGetElement(ImportContext& c) {
  return c.input(0)->type.is_optional ? Direct(c) : c.Return(c.input(0));
}

const OnnxImporters kRows({
    {"ConcatFromSequence", /*since=*/11, ImportConcat},
    {"Optional", /*since=*/15, ImportOptional, "(input? -> output)"},
    {"OptionalGetElement", /*since=*/15, ImportGetElement},
    {"OptionalHasElement", /*since=*/15, ImportHasElement},
    {"SequenceAt", /*since=*/11, ImportAt},
    {"SequenceConstruct", /*since=*/11, Direct},
    {"SequenceEmpty", /*since=*/11, Direct},
    {"SequenceErase", /*since=*/11, Direct},
    {"SequenceInsert", /*since=*/11, ImportInsert},
    {"SequenceLength", /*since=*/11, ImportLength},
    {"SplitToSequence", /*since=*/11, ImportSplit},
});

}  // namespace
}  // namespace openatc
