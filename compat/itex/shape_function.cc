// The TF_ShapeInferenceContext calls, and the ready-made shape functions.
#include "compat/itex/shape_function.h"

#include <new>
#include <stdexcept>

#include "compat/itex/status.h"
#include "itex/core/ops/inference_context.h"
#include "itex/core/ops/shape_inference_fns.h"

using itex::Report;
using itex::shape_inference::DimensionHandle;
using itex::shape_inference::InferenceContext;
using itex::shape_inference::ShapeHandle;

struct TF_ShapeHandle {
  ShapeHandle shape;
};

struct TF_DimensionHandle {
  DimensionHandle dim;
};

struct TF_ShapeInferenceContext : InferenceContext {
  using InferenceContext::InferenceContext;
};

namespace {

void ThrowIfFailed(const itex::Status& status) {
  if (!status.ok()) throw std::invalid_argument(status.error_message());
}

// The result may be one of the operands, and is unknown after a failure.
template <typename Body>
void Compute(TF_ShapeHandle* result, TF_Status* status, const Body& body) {
  ShapeHandle shape;
  Report(status, [&] { ThrowIfFailed(body(&shape)); });
  result->shape = std::move(shape);
}

TF_ShapeHandle* NewShape(std::initializer_list<int64_t> sizes) noexcept {
  try {
    return new TF_ShapeHandle{ShapeHandle(sizes)};
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

}  // namespace

void itex::RunShapeFunction(ShapeFunction function, const openatc::OpContext& rule) {
  TF_ShapeInferenceContext context(rule);
  TF_Status status;
  function(&context, &status);
  if (status.code != TF_OK) throw std::invalid_argument(status.message);
  context.DeclareOutputs();
}

void unchanged_shape_fn(TF_ShapeInferenceContext* context, TF_Status* status) {
  Report(status, [&] { context->set_output(0, context->input(0)); });
}

void scalar_output_shape_fn(TF_ShapeInferenceContext* context, TF_Status* status) {
  Report(status, [&] { context->set_output(0, InferenceContext::Scalar()); });
}

void unknown_shape_fn(TF_ShapeInferenceContext* context, TF_Status* status) {
  TF_ShapeInferenceContextSetUnknownShape(context, status);
}

TF_ShapeHandle* TF_NewShapeHandle() { return new (std::nothrow) TF_ShapeHandle; }
void TF_DeleteShapeHandle(TF_ShapeHandle* shape) { delete shape; }
TF_DimensionHandle* TF_NewDimensionHandle() { return new (std::nothrow) TF_DimensionHandle; }
void TF_DeleteDimensionHandle(TF_DimensionHandle* dim) { delete dim; }
int TF_DimensionHandleValueKnown(TF_DimensionHandle* dim) { return dim->dim.size() >= 0 ? 1 : 0; }
int64_t TF_DimensionHandleValue(TF_DimensionHandle* dim) { return dim->dim.size(); }

int64_t TF_ShapeInferenceContextNumInputs(TF_ShapeInferenceContext* context) {
  return context->num_inputs();
}

void TF_ShapeInferenceContextGetInput(TF_ShapeInferenceContext* context, int index,
                                      TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status, [&](ShapeHandle* shape) {
    *shape = context->input(index);
    return itex::OkStatus();
  });
}

void TF_ShapeInferenceContextSetOutput(TF_ShapeInferenceContext* context, int index,
                                       TF_ShapeHandle* shape, TF_Status* status) {
  Report(status, [&] { context->set_output(index, shape->shape); });
}

void TF_ShapeInferenceContextSetUnknownShape(TF_ShapeInferenceContext* context, TF_Status* status) {
  Report(status, [&] {
    for (int i = 0; i < context->num_outputs(); ++i) context->set_output(i, {});
  });
}

void TF_ShapeInferenceContext_GetAttrType(TF_ShapeInferenceContext* context, const char* name,
                                          TF_DataType* result, TF_Status* status) {
  Report(status, [&] {
    itex::DataType type = itex::DT_INVALID;
    ThrowIfFailed(context->GetAttr(name, &type));
    *result = static_cast<TF_DataType>(type);
  });
}

TF_ShapeHandle* TF_ShapeInferenceContextScalar(TF_ShapeInferenceContext* /*context*/) {
  return NewShape({});
}

TF_ShapeHandle* TF_ShapeInferenceContextVectorFromSize(TF_ShapeInferenceContext* /*context*/,
                                                       size_t size) {
  return NewShape({static_cast<int64_t>(size)});
}

int64_t TF_ShapeInferenceContextRank(TF_ShapeInferenceContext* /*context*/, TF_ShapeHandle* shape) {
  return shape->shape.rank();
}

int TF_ShapeInferenceContextRankKnown(TF_ShapeInferenceContext* /*context*/,
                                      TF_ShapeHandle* shape) {
  return InferenceContext::RankKnown(shape->shape) ? 1 : 0;
}

void TF_ShapeInferenceContextWithRank(TF_ShapeInferenceContext* /*context*/, TF_ShapeHandle* shape,
                                      int64_t rank, TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status,
          [&](ShapeHandle* out) { return InferenceContext::WithRank(shape->shape, rank, out); });
}

void TF_ShapeInferenceContextWithRankAtLeast(TF_ShapeInferenceContext* /*context*/,
                                             TF_ShapeHandle* shape, int64_t rank,
                                             TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status, [&](ShapeHandle* out) {
    return InferenceContext::WithRankAtLeast(shape->shape, rank, out);
  });
}

void TF_ShapeInferenceContextWithRankAtMost(TF_ShapeInferenceContext* /*context*/,
                                            TF_ShapeHandle* shape, int64_t rank,
                                            TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status, [&](ShapeHandle* out) {
    return InferenceContext::WithRankAtMost(shape->shape, rank, out);
  });
}

void TF_ShapeInferenceContextDim(TF_ShapeInferenceContext* /*context*/, TF_ShapeHandle* shape,
                                 int64_t axis, TF_DimensionHandle* result) {
  result->dim = InferenceContext::Dim(shape->shape, axis);
}

void TF_ShapeInferenceContextSubshape(TF_ShapeInferenceContext* /*context*/, TF_ShapeHandle* shape,
                                      int64_t start, int64_t end, TF_ShapeHandle* result,
                                      TF_Status* status) {
  Compute(result, status, [&](ShapeHandle* out) {
    return InferenceContext::Subshape(shape->shape, start, end, out);
  });
}

void TF_ShapeInferenceContextConcatenateShapes(TF_ShapeInferenceContext* /*context*/,
                                               TF_ShapeHandle* first, TF_ShapeHandle* second,
                                               TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status, [&](ShapeHandle* out) {
    return InferenceContext::Concatenate(first->shape, second->shape, out);
  });
}
