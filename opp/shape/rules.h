// Small parts that the shape rules of several operators share.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "base/status.h"
#include "register/definition/infer.h"

namespace openatc {

// The attribute "axis", as an axis of input 0.
Result<int> AxisOf(const OperandContext& c);
// The axes in `listed`, or without it all of them.
Result<Dims> AxesOrAll(const std::optional<Dims>& listed, int rank);
// Nothing where the attribute is absent.
std::optional<Dims> OptionalInts(const Attributes& attrs, std::string_view name);

// `shape` with `middle` in place of one axis.
Shape ReplaceAxis(const Shape& shape, int axis, const Shape& middle);

// Both accept an absent input. `what` names the input in the message.
Status ExpectRank(const OperandContext& c, int input, int rank, std::string_view what);
Status ExpectOneElement(const OperandContext& c, int input, std::string_view what);
Status ExpectNotNegative(ArrayRef<Dim> values, std::string_view what);

// The position of a string attribute's value among `choices`.
Result<int> ChoiceIndex(const Attributes& attrs, std::string_view name,
                        std::initializer_list<std::string_view> choices);

// The same as an enumerator, where `choices` are in the order of the enumeration.
template <typename Enum>
Result<Enum> Choice(const Attributes& attrs, std::string_view name,
                    std::initializer_list<std::string_view> choices) {
  ASSIGN_OR_RETURN(const int index, ChoiceIndex(attrs, name, choices));
  return static_cast<Enum>(index);
}

}  // namespace openatc
