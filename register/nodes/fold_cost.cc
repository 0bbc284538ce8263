#include "register/nodes/fold_cost.h"

#include <algorithm>
#include <string_view>

#include "graph/ir/compile_budget.h"
#include "graph/ir/limits.h"

namespace openatc {
namespace {

// Shape arithmetic goes on when the budget is spent, since importers and rules depend on it.
constexpr size_t kFreeSteps = 4096;

// A string result has its own text, which may join one element of each input.
size_t LongestText(ArrayRef<Operand> operands) {
  size_t longest = 0;
  for (const Operand& operand : operands) {
    if (operand.data == nullptr || operand.data->dtype() != DType::kString) continue;
    for (const std::string_view text : operand.data->values<std::string_view>()) {
      longest = std::max(longest, text.size());
    }
  }
  return 2 * longest;
}

}  // namespace

std::optional<size_t> ResultBytes(const OpDef& def, ArrayRef<Operand> operands,
                                  ArrayRef<Type> outputs) {
  if (def.is_view) return 0;
  double bytes = 0;
  for (const Type& type : outputs) {
    if (!type.shape.is_static()) continue;
    const Dim count = type.shape.NumElements();
    if (!count.is_constant()) return std::nullopt;
    const size_t text = type.dtype == DType::kString ? LongestText(operands) : 0;
    bytes += static_cast<double>(count.value()) * static_cast<double>(SizeOf(type.dtype) + text);
  }
  if (bytes > static_cast<double>(kMaxTensorBytes)) return std::nullopt;
  return static_cast<size_t>(bytes);
}

bool AffordsFold(const OpDef& def, ArrayRef<Operand> operands, size_t result_bytes) {
  if (def.is_view || !CompileBudget::IsActive()) return true;
  if (def.has_unbounded_work) return false;
  size_t steps = result_bytes;
  for (const Operand& operand : operands.drop_front(def.picks_from_input ? 1 : 0)) {
    if (operand.data != nullptr) steps += operand.data->bytes();
  }
  return steps <= kFreeSteps || (CompileBudget::HasRoomToSpare(result_bytes) &&
                                 CompileBudget::TakeFoldingSteps(static_cast<double>(steps)));
}

bool AffordsMultiplyAdds(double count) {
  return count <= kFreeSteps || CompileBudget::TakeFoldingSteps(count / 4);
}

}  // namespace openatc
