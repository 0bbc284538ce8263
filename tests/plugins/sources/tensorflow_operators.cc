// Ordinary TensorFlow operators. C++11, or with -DOPENATC_TF_EIGEN only one that needs Eigen.
#define EIGEN_USE_THREADS

#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/register_types.h"
#include "tensorflow/core/util/work_sharder.h"
#include "third_party/eigen3/unsupported/Eigen/CXX11/Tensor"

using namespace tensorflow;  // NOLINT(google-build-using-namespace)
using shape_inference::DimensionHandle;
using shape_inference::InferenceContext;
using shape_inference::ShapeHandle;

namespace {

#ifdef OPENATC_TF_EIGEN

// Each row, less its largest element, times 2.
class BelowPeakOp : public OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    const auto x = context->input(0).matrix<float>();
    Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, context->input(0).shape(), &y));
    const Eigen::array<Eigen::Index, 1> last = {{1}};
    const Eigen::array<Eigen::Index, 2> column = {{x.dimension(0), 1}};
    const Eigen::array<Eigen::Index, 2> across = {{1, x.dimension(1)}};
    y->matrix<float>().device(context->eigen_cpu_device()) =
        (x - x.maximum(last).eval().reshape(column).broadcast(across)) * 2.0F;
  }
};

REGISTER_OP("BelowPeak").Input("x: float").Output("y: float").SetShapeFn([](InferenceContext* c) {
  return shape_inference::UnchangedShapeWithRank(c, 2);
});
REGISTER_KERNEL_BUILDER(Name("BelowPeak").Device(DEVICE_CPU), BelowPeakOp);

#else

// Repeats each row `times` times, on the worker threads.
template <typename T>
class RepeatRowsOp : public OpKernel {
 public:
  explicit RepeatRowsOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("times", &times_));
    OP_REQUIRES_OK(context, context->GetAttr("threads", &threads_));
  }

  void Compute(OpKernelContext* context) override {
    const auto x = context->input(0).matrix<T>();
    Tensor* result = nullptr;
    OP_REQUIRES_OK(context,
                   context->allocate_output(0, {x.dimension(0) * times_, x.dimension(1)}, &result));
    auto y = result->matrix<T>();
    const auto* pool = context->device()->tensorflow_cpu_worker_threads();
    Shard(threads_, pool->workers, y.dimension(0), 100000, [&](int64 begin, int64 end) {
      for (int64 row = begin; row < end; ++row) {
        OP_REQUIRES(context, x(row / times_, 0) != T(13), absl::InvalidArgumentError("unlucky"));
        for (int64 i = 0; i < y.dimension(1); ++i) y(row, i) = x(row / times_, i);
      }
    });
  }

 private:
  int times_ = 0;
  int threads_ = 0;
};

REGISTER_OP("RepeatRows")
    .Doc("Repeats each row.")
    .Attr("T: {int32, float, qint8}")
    .Attr("threads: int = 8")
    .Attr("times: int >= 1")
    .Input("in: T")
    .Output("out: T")
    .SetShapeFn([](InferenceContext* c) -> absl::Status {
      int times = 0;
      ShapeHandle x;
      DimensionHandle rows;
      TF_RETURN_IF_ERROR(c->GetAttr("times", &times));
      TF_RETURN_IF_ERROR(c->WithRank(c->input(0), 2, &x));
      TF_RETURN_IF_ERROR(c->Multiply(c->Dim(x, 0), times, &rows));
      c->set_output(0, c->Matrix(rows, c->Dim(x, 1)));
      return absl::OkStatus();
    });
#define REGISTER(T)                                                                     \
  REGISTER_KERNEL_BUILDER(Name("RepeatRows").Device(DEVICE_CPU).TypeConstraint<T>("T"), \
                          RepeatRowsOp<T>)
TF_CALL_int32(REGISTER) TF_CALL_float(REGISTER);

// Zeros, of whatever shape the definition's function has given the output.
class ZerosOp : public OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    Tensor* y = nullptr;
    OP_REQUIRES_OK(context,
                   context->allocate_output(0, TensorShape(context->node().output(0).dims()), &y));
    y->flat<float>().setZero();
  }
};

#define SHAPE_PROBE(name, function) \
  REGISTER_OP(name)                 \
      .Input("a: A")                \
      .Input("b: B")                \
      .Output("y: float")           \
      .Attr("A: type")              \
      .Attr("B: type")              \
      .SetShapeFn(function);        \
  REGISTER_KERNEL_BUILDER(Name(name).Device(DEVICE_CPU), ZerosOp)

// For the vectors' lengths a and b: [a + b, a - b, a / b, min, max, elements of the first].
Status Arithmetic(InferenceContext* c) {
  const DimensionHandle a = c->Dim(c->input(0), 0), b = c->Dim(c->input(1), -1);
  std::vector<DimensionHandle> dims(5);
  TF_RETURN_IF_ERROR(c->Add(a, b, &dims[0]));
  TF_RETURN_IF_ERROR(c->Subtract(a, b, &dims[1]));
  TF_RETURN_IF_ERROR(c->Divide(a, b, true, &dims[2]));
  TF_RETURN_IF_ERROR(c->Min(a, b, &dims[3]));
  TF_RETURN_IF_ERROR(c->Max(a, b, &dims[4]));
  dims.push_back(c->NumElements(c->input(0)));
  c->set_output(0, c->MakeShape(dims));
  return OkStatus();
}

// The first's values as a shape, with the scalar in place of the last.
Status FromValues(InferenceContext* c) {
  ShapeHandle shape;
  DimensionHandle last;
  TF_RETURN_IF_ERROR(c->MakeShapeFromShapeTensor(0, &shape));
  TF_RETURN_IF_ERROR(c->MakeDimForScalarInput(1, &last));
  TF_RETURN_IF_ERROR(c->ReplaceDim(shape, -1, last, &shape));
  c->set_output(0, shape);
  return Status::OK();
}

SHAPE_PROBE("Arithmetic", Arithmetic);
SHAPE_PROBE("FromValues", FromValues);
SHAPE_PROBE("Broadcast", shape_inference::BroadcastBinaryOpShapeFn);
SHAPE_PROBE("Merged", shape_inference::MergeBothInputsShapeFn);

// Gives each input plus 1, by making it the output and then writing there.
class IncrementOp : public OpKernel {
 public:
  using OpKernel::OpKernel;

  void Compute(OpKernelContext* context) override {
    OpOutputList outputs;
    OP_REQUIRES_OK(context, context->output_list("ys", &outputs));
    for (int i = 0; i < outputs.size(); ++i) {
      outputs.set(i, context->input(i));
      auto y = outputs[i]->flat<float>();
      for (int64 k = 0; k < y.size(); ++k) y(k) += 1;
    }
  }
};

REGISTER_OP("Increment").Attr("N: int").Input("xs: N * float").Output("ys: N * float");
REGISTER_KERNEL_BUILDER(Name("Increment").Device(DEVICE_CPU), IncrementOp);
REGISTER_KERNEL_BUILDER(Name("Increment").Device(DEVICE_GPU), IncrementOp);

#endif

}  // namespace
