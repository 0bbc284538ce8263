// The definition, and the CPU's kernel.
#include "bias.h"

#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace example {

using tensorflow::shape_inference::DimensionHandle;
using tensorflow::shape_inference::InferenceContext;
using tensorflow::shape_inference::ShapeHandle;

REGISTER_OP("AddBias")
    .Doc("Adds a vector to the last axis of a tensor.")
    .Input("x: float")
    .Input("bias: float")
    .Output("y: float")
    .SetShapeFn([](InferenceContext* c) {
      ShapeHandle x, bias;
      DimensionHandle width;
      TF_RETURN_IF_ERROR(c->WithRankAtLeast(c->input(0), 1, &x));
      TF_RETURN_IF_ERROR(c->WithRank(c->input(1), 1, &bias));
      TF_RETURN_IF_ERROR(c->Merge(c->Dim(x, -1), c->Dim(bias, 0), &width));
      c->set_output(0, x);
      return tensorflow::OkStatus();
    });

void AddBias(const Eigen::ThreadPoolDevice& cpu, int64_t size, int64_t width, const float* x,
             const float* bias, float* y) {
  const Eigen::TensorOpCost cost(0, 0, static_cast<double>(width));
  cpu.parallelFor(size / width, cost, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t i = 0; i < width; ++i) y[row * width + i] = x[row * width + i] + bias[i];
    }
  });
}

REGISTER_KERNEL_BUILDER(Name("AddBias").Device(tensorflow::DEVICE_CPU),
                        AddBiasOp<Eigen::ThreadPoolDevice>);

}  // namespace example
