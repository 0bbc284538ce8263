#include "tools/opptool/scaffold/claims.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>

#include "base/quote.h"
#include "base/suggest.h"

namespace openatc::scaffold {
namespace {

using Kind = Formula::Kind;

constexpr std::string_view kDropIt =
    "leave the claim out, or give it to others as --claim=TYPE:CLAIM";

// For tensors of `rank` that have axis 1 moved to the end.
Formula WithChannelsLast(Formula formula, const OperatorSpec& op, int rank) {
  if (formula.kind == Kind::kInputDim && op.inputs[formula.index].rank == rank) {
    formula.value = formula.value == 1 ? rank - 1 : std::max<int64_t>(formula.value - 1, 0);
  }
  for (Formula& operand : formula.operands) operand = WithChannelsLast(operand, op, rank);
  return formula;
}

Status AddLayoutAttribute(OperatorSpec& op) {
  const int rank = op.inputs.empty() ? 0 : op.inputs[0].rank;
  if (rank >= 0 && rank < 3) {
    return CannotServe(op, "channels_last needs a first input of rank 3 or more", kDropIt);
  }
  if (std::ranges::count(op.attrs, kChannelsLast, &Attr::name) > 0) {
    return CannotServe(
        op, "its nodes have an attribute channels_last, which the compiler would set", kDropIt);
  }
  const int index = static_cast<int>(op.attrs.size());
  const std::string name(kChannelsLast);
  op.attrs.push_back({name, name, AttrKind::kInt, false, /*is_bool=*/true, /*is_layout=*/true});
  for (Port& port : op.outputs) {
    if (port.same_as) continue;
    if (rank < 0 || port.is_unexplained) {
      return CannotServe(op, "the model shows no shape rule that could serve both layouts",
                         "leave channels_last out, and add it once you have written the rule");
    }
    std::vector<Formula> moved;
    for (const Formula& dim : port.dims) moved.push_back(WithChannelsLast(dim, op, rank));
    if (port.rank == rank) std::rotate(moved.begin() + 1, moved.begin() + 2, moved.end());
    for (auto [dim, last] : llvm::zip(port.dims, moved)) {
      if (dim == last) continue;
      dim = Formula::Of(Kind::kByLayout, last, dim);
      dim.index = index;
    }
  }
  return OkStatus();
}

Status CheckAndApply(OperatorSpec& op) {
  if (op.Claims(kElementwise) &&
      !std::ranges::all_of(op.outputs, [](const Port& port) { return port.same_as.has_value(); })) {
    return CannotServe(op, "it is not elementwise: an output has the shape of no input", kDropIt);
  }
  const Port& first = op.outputs[0];
  if (op.Claims(kInPlace) && (first.same_as != 0 || first.dtypes != op.inputs[0].dtypes)) {
    return CannotServe(
        op, "it cannot work in place: its first output and input differ in shape or type", kDropIt);
  }
  return op.Claims(kChannelsLast) ? AddLayoutAttribute(op) : OkStatus();
}

}  // namespace

Status AddClaims(const Lines& words, std::vector<OperatorSpec>& ops) {
  const Lines known = {std::string(kPure), std::string(kElementwise), std::string(kInPlace),
                       std::string(kChannelsLast)};
  Lines types;
  for (const OperatorSpec& op : ops) types.push_back(op.key().type);
  for (const std::string& word : words) {
    const size_t colon = word.rfind(':');
    const bool is_for_all = colon == std::string::npos;
    const std::string type = word.substr(0, colon);
    if (!is_for_all && !llvm::is_contained(types, type)) {
      return Invalid("the model lacks no operator {}", Quote(type))
          .At("--claim")
          .Fix(Suggest(type, types, "unknown operators"));
    }
    for (const llvm::StringRef item : llvm::split(llvm::StringRef(word).substr(colon + 1), ',')) {
      std::string claim = item.trim().str();
      std::ranges::replace(claim, '-', '_');
      if (!llvm::is_contained(known, claim)) {
        return Invalid("there is no claim {}", Quote(claim))
            .At("--claim")
            .Fix(Suggest(claim, known, "claims"));
      }
      for (OperatorSpec& op : ops) {
        if ((is_for_all || op.key().type == type) && !op.Claims(claim)) op.claims.push_back(claim);
      }
    }
  }
  for (OperatorSpec& op : ops) RETURN_IF_ERROR(CheckAndApply(op));
  return OkStatus();
}

}  // namespace openatc::scaffold
