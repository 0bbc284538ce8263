// The table form of decision trees, which the Forest operator takes as attributes.
#pragma once

#include <cstdint>

#include "base/status.h"
#include "graph/ir/attribute.h"

namespace openatc {

// Up to kMember, numbered as ONNX's TreeEnsemble numbers them.
enum class TreeTest : uint8_t {
  kLessEqual,
  kLess,
  kGreaterEqual,
  kGreater,
  kEqual,
  kNotEqual,
  kMember,
  kLeaf
};
enum class TreeAggregate : uint8_t { kAverage, kSum, kMin, kMax };

// A row of the i32 attribute `nodes`. A branch compares a feature with numbers[first], or looks for
// it among `count` numbers. A leaf has `count` numbers, each for the target at its place in
// `targets`.
struct TreeNode {
  int32_t test;
  int32_t feature;
  int32_t if_true;
  int32_t if_false;
  int32_t if_nan;  // a node as well
  int32_t first;
  int32_t count;
};
inline constexpr int64_t kTreeNodeFields = sizeof(TreeNode) / sizeof(int32_t);

// Checks every index. Loading does so too; a shape rule runs too often for it.
Status CheckForest(const Attributes& attrs);

}  // namespace openatc
