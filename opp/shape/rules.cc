#include "opp/shape/rules.h"

#include <algorithm>
#include <numeric>
#include <string>

namespace openatc {

Result<int> AxisOf(const OperandContext& c) {
  return NormalizeAxis(c.attrs().Int("axis"), c.shape(0).rank());
}

Result<Dims> AxesOrAll(const std::optional<Dims>& listed, int rank) {
  if (listed) return NormalizeAxes(*listed, rank);
  Dims all(rank);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::optional<Dims> OptionalInts(const Attributes& attrs, std::string_view name) {
  if (!attrs.Has(name)) return std::nullopt;
  const DimsRef values = attrs.Ints(name);
  return Dims(values.begin(), values.end());
}

Shape ReplaceAxis(const Shape& shape, int axis, const Shape& middle) {
  return shape.Slice(0, axis).Append(middle).Append(shape.DropFront(axis + 1));
}

Status ExpectRank(const OperandContext& c, int input, int rank, std::string_view what) {
  if (!c.has_input(input) || !c.shape(input).has_rank() || c.shape(input).rank() == rank) {
    return OkStatus();
  }
  return Invalid("{} must have rank {}, but has shape {}", what, rank, c.shape(input));
}

Status ExpectOneElement(const OperandContext& c, int input, std::string_view what) {
  if (!c.has_input(input) || !ProvablyDiffer(c.shape(input).NumElements(), 1)) return OkStatus();
  return Invalid("{} must be a single value, but has shape {}", what, c.shape(input));
}

Status ExpectNotNegative(ArrayRef<Dim> values, std::string_view what) {
  const auto is_negative = [](Dim value) { return value.is_constant() && value.value() < 0; };
  if (std::none_of(values.begin(), values.end(), is_negative)) return OkStatus();
  return Invalid("{} {} has a negative entry", what, Shape(values));
}

Result<int> ChoiceIndex(const Attributes& attrs, std::string_view name,
                        std::initializer_list<std::string_view> choices) {
  const std::string& value = attrs.String(name);
  const auto* found = std::find(choices.begin(), choices.end(), value);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string remedy = "use one of:";
  for (const std::string_view choice : choices) remedy.append(" ").append(choice);
  return Invalid("there is no {} \"{}\"", name, value).Fix(remedy);
}

}  // namespace openatc
