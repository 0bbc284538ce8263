// What the importers of ai.onnx.ml share.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "parser/onnx/importer.h"

namespace openatc {

inline constexpr std::string_view kMlDomain = "ai.onnx.ml";

// These operators spell one list in several attributes, one for each type. Takes them all, and
// returns the one that is set, as a vector. An undefined tensor if none is.
Tensor TakeList(ImportContext& c, std::initializer_list<std::string_view> spellings);
// The same, where one has to be set.
Result<Tensor> TakeRequiredList(ImportContext& c,
                                std::initializer_list<std::string_view> spellings);

// The position of a string attribute's value among `names`, of which the first is the default.
Result<int> TakeChoice(ImportContext& c, std::string_view attribute,
                       ArrayRef<std::string_view> names);

// The node's input as rows of features: a vector is one row.
Value* FeatureRows(ImportContext& c, DType dtype);

// Along the last axis, which stays.
Value* SumOfSquares(ImportContext& c, Value* x);

// Numbered as TreeEnsemble's attribute.
enum class PostTransform : uint8_t { kNone, kSoftmax, kLogistic, kSoftmaxZero, kProbit };
Result<PostTransform> TakePostTransform(ImportContext& c);
Value* Transform(ImportContext& c, Value* scores, PostTransform transform);

// A single column s as two, for the two classes: [offset - s, s].
Value* WithOpposite(ImportContext& c, Value* scores, double offset);
// The label of each row's largest score.
Value* BestLabel(ImportContext& c, Value* scores, const Tensor& labels);

}  // namespace openatc
