// Ready-made shape functions.
#pragma once

#include <algorithm>
#include <vector>

#include "tensorflow/core/framework/shape_inference.h"

namespace tensorflow {
namespace shape_inference {
// TensorFlow has functions of these names, which must not be taken for them.
inline namespace openatc_v1 {

inline Status UnknownShape(InferenceContext* /*c*/) { return OkStatus(); }
inline Status NoOutputs(InferenceContext* /*c*/) { return OkStatus(); }

inline Status UnchangedShape(InferenceContext* c) {
  c->set_output(0, c->input(0));
  return OkStatus();
}

inline Status ScalarShape(InferenceContext* c) {
  c->set_output(0, c->Scalar());
  return OkStatus();
}

#define OPENATC_TF_SHAPE_FUNCTION(name, parameters, call) \
  inline Status name parameters {                         \
    ShapeHandle shape;                                    \
    TF_RETURN_IF_ERROR(c->call);                          \
    c->set_output(0, shape);                              \
    return OkStatus();                                    \
  }
// clang-format off
OPENATC_TF_SHAPE_FUNCTION(UnchangedShapeWithRank, (InferenceContext* c, int rank),
                          WithRank(c->input(0), rank, &shape))
OPENATC_TF_SHAPE_FUNCTION(UnchangedShapeWithRankAtLeast, (InferenceContext* c, int rank),
                          WithRankAtLeast(c->input(0), rank, &shape))
OPENATC_TF_SHAPE_FUNCTION(UnchangedShapeWithRankAtMost, (InferenceContext* c, int rank),
                          WithRankAtMost(c->input(0), rank, &shape))
OPENATC_TF_SHAPE_FUNCTION(MergeBothInputsShapeFn, (InferenceContext* c),
                          Merge(c->input(0), c->input(1), &shape))
OPENATC_TF_SHAPE_FUNCTION(RandomShape, (InferenceContext* c), MakeShapeFromShapeTensor(0, &shape))
// clang-format on
#undef OPENATC_TF_SHAPE_FUNCTION

inline Status BroadcastBinaryOpShapeFn(InferenceContext* c) {
  const ShapeHandle a = c->input(0), b = c->input(1);
  if (!c->RankKnown(a) || !c->RankKnown(b)) return OkStatus();
  std::vector<DimensionHandle> dims;
  for (int axis = -std::max(a.rank(), b.rank()); axis < 0; ++axis) {
    const int64_t x = axis < -a.rank() ? 1 : c->Dim(a, axis).size();
    const int64_t y = axis < -b.rank() ? 1 : c->Dim(b, axis).size();
    dims.emplace_back(x == 1 ? y : x);
    if (x == 1 || y == 1 || c->Merge(c->MakeDim(x), c->MakeDim(y), &dims.back()).ok()) continue;
    return errors::InvalidArgument("the shapes ", c->DebugString(a), " and ", c->DebugString(b),
                                   " do not broadcast");
  }
  c->set_output(0, c->MakeShape(dims));
  return OkStatus();
}

}  // namespace openatc_v1
}  // namespace shape_inference
}  // namespace tensorflow
