// ITEX operators in the styles that real ones have. C++11.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "itex/core/ops/op_init.h"
#include "itex/core/utils/op_kernel.h"

namespace itex {
namespace {

using Specs = std::initializer_list<const char*>;

void Define(const char* name, Specs inputs, Specs outputs, Specs attrs,
            void (*shape_function)(TF_ShapeInferenceContext*, TF_Status*)) {
  TF_OpDefinitionBuilder* builder = TF_NewOpDefinitionBuilder(name);
  for (const char* spec : inputs) TF_OpDefinitionBuilderAddInput(builder, spec);
  for (const char* spec : outputs) TF_OpDefinitionBuilderAddOutput(builder, spec);
  for (const char* spec : attrs) TF_OpDefinitionBuilderAddAttr(builder, spec);
  TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, shape_function);
  const StatusUniquePtr status(TF_NewStatus());
  TF_RegisterOpDefinition(builder, status.get());
  ITEX_CHECK_EQ(TF_OK, TF_GetCode(status.get())) << name << " is not defined";
}

template <typename T>
class SumOp : public OpKernel {
 public:
  explicit SumOp(OpKernelConstruction* context) : OpKernel(context) {
    DataType type = DT_INVALID;
    OP_REQUIRES_OK(context, context->GetAttr("T", &type));
    OP_REQUIRES_OK(context, context->GetAttr("N", &count_));
    ITEX_CHECK_EQ(type, DataTypeToEnum<T>::value);
  }

  void Compute(OpKernelContext* context) override {
    OpInputList terms;
    OP_REQUIRES_OK(context, context->input_list("terms", &terms));
    ITEX_VLOG(2) << "summing " << count_;
    for (const Tensor& term : terms) {
      OP_REQUIRES(context, term.IsSameSize(terms[0]),
                  errors::InvalidArgument("cannot add ", term.shape(), " to ", terms[0].shape()));
    }
    Tensor* output = nullptr;
    OP_REQUIRES_OK(context,
                   context->forward_input_or_allocate_output({0}, 0, terms[0].shape(), &output));
    const typename TTypes<T>::Flat sum = output->flat<T>();
    sum.setZero();
    for (int term = 0; term < count_; ++term) {
      const typename TTypes<T>::ConstFlat values = terms[term].flat<T>();
      context->eigen_device<CPUDevice>().parallelFor(sum.size(), Eigen::TensorOpCost(8, 4, 1),
                                                     [&](int64_t begin, int64_t end) {
                                                       for (int64_t i = begin; i < end; ++i)
                                                         sum(i) += values(i);
                                                     });
    }
  }

 private:
  int count_ = 0;
};

template <typename From, typename To>
class ConvertOp : public OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, context->input(0).shape(), &output));
    const auto from = context->input(0).flat<From>();
    const auto to = output->flat<To>();
    for (int64_t i = 0; i < to.size(); ++i) to(i) = static_cast<To>(from(i));
  }
};

// [..., rows, columns] to [..., columns, rows], through a temporary.
void SwappedShape(TF_ShapeInferenceContext* c, TF_Status* status) {
  using Shape = std::unique_ptr<TF_ShapeHandle, void (*)(TF_ShapeHandle*)>;
  const Shape input(TF_NewShapeHandle(), TF_DeleteShapeHandle);
  const Shape output(TF_NewShapeHandle(), TF_DeleteShapeHandle);
  TF_ShapeInferenceContextGetInput(c, 0, input.get(), status);
  TF_ShapeInferenceContextWithRankAtLeast(c, input.get(), 2, input.get(), status);
  if (TF_GetCode(status) != TF_OK) return;
  TF_ShapeInferenceContextSubshape(c, input.get(), 0, -2, output.get(), status);
  for (const int axis : {-1, -2}) {
    TF_DimensionHandle* dim = TF_NewDimensionHandle();
    TF_ShapeInferenceContextDim(c, input.get(), axis, dim);
    const Shape last(TF_ShapeInferenceContextVectorFromSize(c, TF_DimensionHandleValue(dim)),
                     TF_DeleteShapeHandle);
    TF_DeleteDimensionHandle(dim);
    TF_ShapeInferenceContextConcatenateShapes(c, output.get(), last.get(), output.get(), status);
  }
  TF_ShapeInferenceContextSetOutput(c, 0, output.get(), status);
}

class SwapAxesOp : public OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    const auto from = context->input(0).flat_inner_dims<float, 3>();
    TensorShape shape = context->input(0).shape();
    shape.RemoveLastDims(2);
    shape.AppendShape({from.dimension(2), from.dimension(1)});
    Tensor swapped;
    OP_REQUIRES_OK(context, context->allocate_temp(DT_FLOAT, shape, &swapped));
    context->set_output(0, swapped);
    const auto to = swapped.flat_inner_dims<float, 3>();
    for (int i = 0; i < from.dimension(0); ++i) {
      for (int row = 0; row < from.dimension(1); ++row) {
        for (int column = 0; column < from.dimension(2); ++column) {
          to(i, column, row) = from(i, row, column);
        }
      }
    }
  }
};

class PassOp : public OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    for (int i = 0; i < context->num_outputs(); ++i) context->set_output(i, context->input(i));
  }
};

// Its attributes, as text.
class AttributesOp : public OpKernel {
 public:
  explicit AttributesOp(OpKernelConstruction* context) : OpKernel(context) {
    Show<int32>(context, "depth");
    Show<float>(context, "rate");
    Show<bool>(context, "flag");
    Show<string>(context, "padding");
    Show<DataType>(context, "kind");
    Show<TensorShape>(context, "shape");
    ShowList<int64>(context, "strides");
    ShowList<float>(context, "gains");
    ShowList<string>(context, "words");
    ShowList<bool>(context, "mask");
    ShowList<DataType>(context, "kinds");
    ITEX_CHECK(context->HasAttr("rate") && !context->HasAttr("speed"));
  }

  void Compute(OpKernelContext* context) override {
    Tensor* output = nullptr;
    OP_REQUIRES_OK(context,
                   context->allocate_output(0, {static_cast<int64>(text_.size())}, &output));
    std::copy(text_.begin(), text_.end(), output->vec<uint8>().data());
  }

 private:
  template <typename T>
  void Show(OpKernelConstruction* context, const char* name) {
    T value = T();
    OP_REQUIRES_OK(context, context->GetAttr(name, &value));
    text_ += strings::StrCat(name, "=", value, ";");
  }
  template <typename T>
  void ShowList(OpKernelConstruction* context, const char* name) {
    std::vector<T> values;
    OP_REQUIRES_OK(context, context->GetAttr(name, &values));
    text_ += strings::StrCat(name, "=");
    for (size_t i = 0; i < values.size(); ++i) text_ += strings::StrCat(T(values[i]), ",");
    text_ += ";";
  }

  string text_;
};

// Makes the mistake that its input's first element numbers.
class BlunderOp : public OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    const Tensor& input = context->input(0);
    const int mistake = static_cast<int>(input.flat<float>()(0));
    OP_REQUIRES(context, mistake != 1, errors::Unimplemented("no good"));
    ITEX_CHECK_NE(mistake, 2) << "again";
    if (mistake == 3) input.flat<int32>();
    if (mistake == 4) input.matrix<float>();
    if (mistake == 5) return;
    if (mistake == 6) return context->set_output(0, Tensor(DT_INT8, input.shape()));
    if (mistake == 7) return context->set_output(0, Tensor(DT_FLOAT, {5}));
    context->set_output(0, context->input(mistake == 8 ? 1 : 0));
  }
};

// A vector of `size` copies of `value`. Both are read on the host.
class FillOnGpuOp : public OpKernel {
 public:
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    Tensor filled;
    const TensorShape shape = {context->input(0).scalar<int32>()()};
    OP_REQUIRES_OK(context, context->allocate_temp(DT_FLOAT, shape, &filled));
    const float value = context->input(1).scalar<float>()();
    ITEX_CHECK_EQ(CL_SUCCESS,
                  clEnqueueFillBuffer(context->eigen_device<GPUDevice>().stream(),
                                      static_cast<cl_mem>(filled.data()), &value, sizeof(value), 0,
                                      filled.TotalBytes(), 0, nullptr, nullptr));
    context->set_output(0, filled);
  }
};

#define REGISTER_SUM(T) \
  REGISTER_KERNEL_BUILDER(Name("Total").Device(DEVICE_CPU).TypeConstraint<T>("T"), SumOp<T>)
TF_CALL_float(REGISTER_SUM);
TF_CALL_int64(REGISTER_SUM);
TF_CALL_half(REGISTER_SUM);

#define REGISTER_CONVERT(From, To)                                                           \
  REGISTER_KERNEL_BUILDER(                                                                   \
      Name("Convert").Device(DEVICE_CPU).TypeConstraint<From>("T").TypeConstraint<To>("to"), \
      ConvertOp<From, To>)
REGISTER_CONVERT(float, Eigen::half);
REGISTER_CONVERT(float, Eigen::bfloat16);
REGISTER_CONVERT(Eigen::half, float);
REGISTER_CONVERT(Eigen::bfloat16, float);

REGISTER_KERNEL_BUILDER(Name("SwapAxes").Device(DEVICE_CPU), SwapAxesOp);
REGISTER_KERNEL_BUILDER(Name("Pass").Device(DEVICE_CPU), PassOp);
REGISTER_KERNEL_BUILDER(Name("Attributes").Device(DEVICE_CPU), AttributesOp);
REGISTER_KERNEL_BUILDER(Name("Slip").Device(DEVICE_CPU), BlunderOp);
REGISTER_KERNEL_BUILDER(Name("FillOnGpu").Device(DEVICE_GPU).HostMemory("size").HostMemory("value"),
                        FillOnGpuOp);

void DefineOnRequest() {
  if (const char* spec = std::getenv("EXTRA_ATTR_SPEC")) {
    Define("Extra", {}, {"y: float"}, {spec}, nullptr);
  }
}

void DefineOperators() {
  Define("Total", {"terms: N * T"}, {"sum: T"}, {"N: int >= 2", "T: realnumbertype"},
         unchanged_shape_fn);
  Define("Convert", {"x: T"}, {"y: to"}, {"T: type", "to: {half, bfloat16, float} = DT_FLOAT"},
         unchanged_shape_fn);
  Define("SwapAxes", {"x: float"}, {"y: float"}, {}, SwappedShape);
  Define("Pass", {"given: T"}, {"passed: T"}, {"T: list({float, int32, string})"}, nullptr);
  Define("Attributes", {}, {"text: uint8"},
         {"depth: int >= 1", "rate:float=-1.5e-1", "flag: bool = false",
          "padding: {'SAME', \"VALID\"} = 'SAME'", "kind: {int32, int64} = DT_INT64",
          "shape: shape = { dim { size: 2 } dim { size: 3 } }", "strides: list(int) >= 2 = [1, -2]",
          "gains: list(float) = []", "words:\tlist(string) = ['it\\'s', \"a, b\"]",
          "mask: list(bool) = [true, false]", "kinds: list(type) = [DT_HALF]"},
         unknown_shape_fn);
  Define("Slip", {"x: float"}, {"y: float"}, {}, unchanged_shape_fn);
  Define("FillOnGpu", {"size: int32", "value: float"}, {"y: float"}, {}, unknown_shape_fn);
}

}  // namespace
}  // namespace itex

ITEX_REGISTER_OPS(itex::DefineOnRequest, itex::DefineOperators);
