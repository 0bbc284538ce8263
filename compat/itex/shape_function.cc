// The TF_ShapeInferenceContext calls.
#include "compat/itex/shape_function.h"

#include <algorithm>
#include <new>
#include <optional>
#include <stdexcept>
#include <vector>

#include "compat/itex/status.h"
#include "itex/core/utils/op_kernel_construction.h"

namespace itex {
namespace {

using Dims = std::vector<int64_t>;  // -1 for one that is not known
using Shape = std::optional<Dims>;  // nothing while the rank is not known

}  // namespace
}  // namespace itex

struct TF_ShapeHandle {
  itex::Shape dims;
};

struct TF_DimensionHandle {
  int64_t value = -1;
};

struct TF_ShapeInferenceContext {
  const openatc::OpContext& rule;
  std::vector<itex::Shape> outputs;
};

namespace itex {
namespace {

constexpr int64_t kMaxRank = 254;  // TensorFlow's

template <typename... Parts>
[[noreturn]] void Fail(const Parts&... parts) {
  throw std::invalid_argument(strings::StrCat(parts...));
}

std::string Text(const Dims& dims) {
  std::string text;
  for (const int64_t dim : dims) {
    text += (text.empty() ? "" : ",") + (dim < 0 ? "?" : std::to_string(dim));
  }
  return "[" + text + "]";
}

// The result may be one of the operands.
template <typename Body>
void Compute(TF_ShapeHandle* result, TF_Status* status, const Body& body) {
  Shape shape;
  Report(status, [&] { shape = body(); });
  result->dims = std::move(shape);
}

Shape WithRank(const Shape& shape, int64_t lowest, int64_t highest, const char* bound,
               int64_t wanted) {
  if (wanted < 0 || wanted > kMaxRank) Fail("no shape has the rank ", wanted);
  if (!shape) return lowest == highest ? Shape(Dims(wanted, -1)) : shape;
  if (std::ssize(*shape) < lowest || std::ssize(*shape) > highest) {
    Fail("the shape ", Text(*shape), " must have ", bound, wanted, " axes");
  }
  return shape;
}

Shape Subshape(const Shape& shape, int64_t start, int64_t end) {
  if (!shape) return shape;
  const int64_t rank = std::ssize(*shape);
  const int64_t first = start < 0 ? start + rank : std::min(start, rank);
  const int64_t last = end < 0 ? end + rank : std::min(end, rank);
  if (first < 0 || last < first) {
    Fail("the shape ", Text(*shape), " has no axes from ", start, " to ", end);
  }
  return Dims(shape->begin() + first, shape->begin() + last);
}

TF_ShapeHandle* NewShape(std::initializer_list<int64_t> dims) noexcept {
  try {
    return new TF_ShapeHandle{Dims(dims)};
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

}  // namespace

void RunShapeFunction(ShapeFunction function, const openatc::OpContext& rule) {
  TF_ShapeInferenceContext context{rule, std::vector<Shape>(rule.num_outputs())};
  TF_Status status;
  function(&context, &status);
  if (status.code != TF_OK) Fail(status.message);
  for (size_t i = 0; i < context.outputs.size(); ++i) {
    if (context.outputs[i]) rule.SetOutput(i, *context.outputs[i]);
  }
}

}  // namespace itex

using itex::Compute;
using itex::Fail;
using itex::Report;
using itex::Shape;

TF_ShapeHandle* TF_NewShapeHandle() { return new (std::nothrow) TF_ShapeHandle; }
void TF_DeleteShapeHandle(TF_ShapeHandle* shape) { delete shape; }
TF_DimensionHandle* TF_NewDimensionHandle() { return new (std::nothrow) TF_DimensionHandle; }
void TF_DeleteDimensionHandle(TF_DimensionHandle* dim) { delete dim; }
int TF_DimensionHandleValueKnown(TF_DimensionHandle* dim) { return dim->value >= 0 ? 1 : 0; }
int64_t TF_DimensionHandleValue(TF_DimensionHandle* dim) { return dim->value; }

int64_t TF_ShapeInferenceContextNumInputs(TF_ShapeInferenceContext* context) {
  return static_cast<int64_t>(context->rule.num_inputs());
}

void TF_ShapeInferenceContextGetInput(TF_ShapeInferenceContext* context, int index,
                                      TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status, [&] {
    if (index < 0) Fail("the node has no input ", index);
    const openatc::OpTensor input = context->rule.input(index);
    return input.rank() < 0 ? Shape() : Shape(input.dims());
  });
}

void TF_ShapeInferenceContextSetOutput(TF_ShapeInferenceContext* context, int index,
                                       TF_ShapeHandle* shape, TF_Status* status) {
  Report(status, [&] {
    if (index < 0 || index >= std::ssize(context->outputs)) Fail("the node has no output ", index);
    context->outputs[index] = shape->dims;
  });
}

void TF_ShapeInferenceContextSetUnknownShape(TF_ShapeInferenceContext* context, TF_Status* status) {
  Report(status, [&] { std::ranges::fill(context->outputs, Shape()); });
}

void TF_ShapeInferenceContext_GetAttrType(TF_ShapeInferenceContext* context, const char* name,
                                          TF_DataType* result, TF_Status* status) {
  Report(status, [&] {
    itex::DataType type = itex::DT_INVALID;
    const itex::Status found = itex::OpKernelConstruction(context->rule).GetAttr(name, &type);
    if (!found.ok()) Fail(found);
    *result = static_cast<TF_DataType>(type);
  });
}

TF_ShapeHandle* TF_ShapeInferenceContextScalar(TF_ShapeInferenceContext* /*context*/) {
  return itex::NewShape({});
}

TF_ShapeHandle* TF_ShapeInferenceContextVectorFromSize(TF_ShapeInferenceContext* /*context*/,
                                                       size_t size) {
  return itex::NewShape({static_cast<int64_t>(size)});
}

int64_t TF_ShapeInferenceContextRank(TF_ShapeInferenceContext* /*context*/, TF_ShapeHandle* shape) {
  return shape->dims ? std::ssize(*shape->dims) : -1;
}

int TF_ShapeInferenceContextRankKnown(TF_ShapeInferenceContext* /*context*/,
                                      TF_ShapeHandle* shape) {
  return shape->dims ? 1 : 0;
}

void TF_ShapeInferenceContextWithRank(TF_ShapeInferenceContext* /*context*/, TF_ShapeHandle* shape,
                                      int64_t rank, TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status, [&] { return itex::WithRank(shape->dims, rank, rank, "", rank); });
}

void TF_ShapeInferenceContextWithRankAtLeast(TF_ShapeInferenceContext* /*context*/,
                                             TF_ShapeHandle* shape, int64_t rank,
                                             TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status,
          [&] { return itex::WithRank(shape->dims, rank, INT64_MAX, "at least ", rank); });
}

void TF_ShapeInferenceContextWithRankAtMost(TF_ShapeInferenceContext* /*context*/,
                                            TF_ShapeHandle* shape, int64_t rank,
                                            TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status, [&] { return itex::WithRank(shape->dims, 0, rank, "at most ", rank); });
}

void TF_ShapeInferenceContextDim(TF_ShapeInferenceContext* context, TF_ShapeHandle* shape,
                                 int64_t axis, TF_DimensionHandle* result) {
  const int64_t rank = TF_ShapeInferenceContextRank(context, shape);
  const bool exists = axis >= -rank && axis < rank;
  result->value = exists ? (*shape->dims)[axis < 0 ? axis + rank : axis] : -1;
}

void TF_ShapeInferenceContextSubshape(TF_ShapeInferenceContext* /*context*/, TF_ShapeHandle* shape,
                                      int64_t start, int64_t end, TF_ShapeHandle* result,
                                      TF_Status* status) {
  Compute(result, status, [&] { return itex::Subshape(shape->dims, start, end); });
}

void TF_ShapeInferenceContextConcatenateShapes(TF_ShapeInferenceContext* /*context*/,
                                               TF_ShapeHandle* first, TF_ShapeHandle* second,
                                               TF_ShapeHandle* result, TF_Status* status) {
  Compute(result, status, [&] {
    Shape joined = second->dims ? first->dims : Shape();
    if (joined) joined->insert(joined->end(), second->dims->begin(), second->dims->end());
    return joined;
  });
}
