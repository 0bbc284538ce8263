// Shows a node's tensors as batches of samples, and makes its outputs from what an operator leaves.
#pragma once

#include <string>
#include <vector>

#include "dali/pipeline/operator/operator_base.h"

namespace OPENATC_DALI_NAMESPACE {
namespace detail {

// A model's tensor, split at its first axis.
struct DenseBatch {
  DenseBatch(openatc_dtype dtype, const std::vector<int64_t>& dims, void* data)
      : type(TypeNumbered(dtype)),
        samples(static_cast<int>(dims.at(0))),
        shape(dims.begin() + 1, dims.end()),
        data(static_cast<char*>(data)) {}
  explicit DenseBatch(const openatc::OpTensor& tensor)
      : DenseBatch(tensor.dtype(), tensor.dims(), tensor.raw()) {}

  size_t sample_bytes() const { return static_cast<size_t>(volume(shape)) * type.size(); }
  char* sample(int index) const { return data == nullptr ? data : data + index * sample_bytes(); }

  TypeInfo type;
  int samples;
  TensorShape<> shape;
  char* data;  // null while the model is being planned
};

// The dims of the tensor that holds these samples.
inline std::vector<int64_t> DenseDims(const TensorListShape<>& shapes, int samples, size_t output) {
  if (shapes.size() != samples) {
    Fail("output ", output, " has ", shapes.size(), " samples, where the batch has ", samples);
  }
  const TensorShape<>& first = shapes.tensor_shape_span(0);
  for (int i = 1; i < samples; ++i) {
    if (shapes.tensor_shape_span(i) == first) continue;
    Fail("output ", output, " has the shape ", first, " in sample 0 and ", shapes[i], " in sample ",
         i, ", but a model's tensor holds samples of one shape; pad them, or run a batch of one");
  }
  std::vector<int64_t> dims(first.begin(), first.end());
  if (std::any_of(dims.begin(), dims.end(), [](int64_t extent) { return extent < 0; })) {
    Fail("output ", output, " would have samples of the shape ", first);
  }
  dims.insert(dims.begin(), samples);
  return dims;
}

template <typename Backend>
struct Binding {
  using Space = workspace_t<Backend>;

  // The outputs have no type and no elements, and keep the memory that they own.
  static void Begin(const openatc::OpContext& c, Space& ws, const SchemaDef& schema,
                    const std::vector<DenseBatch>& inputs, int samples) {
    ws.Attach(c, Backend());
    auto& ports = PortsOf(ws);
    ports.inputs_.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      Show(inputs[i], ports.inputs_[i]);
      ports.inputs_[i].SetLayout(LayoutOf(schema, static_cast<int>(i), inputs[i].shape.size()));
    }
    ports.outputs_.resize(c.num_outputs());
    for (auto& output : ports.outputs_) {
      Show(DenseBatch(OPENATC_UNDEFINED, {samples, 0}, nullptr), output);
      output.SetLayout({});
    }
  }

  // Has the operator write straight into the model's memory.
  static void MakeOutput(const openatc::OpContext& c, Space& ws, size_t index,
                         const OutputDesc& desc, int samples) {
    if (IsValidType(desc.type)) CheckType(c, index, desc.type);
    Show(Make(c, index, DenseDims(desc.shape, samples, index)), PortsOf(ws).outputs_[index]);
  }

  // Copies what the operator has put elsewhere.
  static void Finish(const openatc::OpContext& c, Space& ws, int samples) {
    const auto& outputs = PortsOf(ws).outputs_;
    for (size_t i = 0; i < outputs.size(); ++i) Finish(c, i, outputs[i], samples);
  }

 private:
  static TensorLayout LayoutOf(const SchemaDef& schema, int input, int rank) {
    const auto listed = schema.input_layouts.find(schema.input_layouts.count(input) ? input : -1);
    if (listed == schema.input_layouts.end()) return {};
    std::string known;
    for (const TensorLayout& layout : listed->second) {
      if (layout.ndim() == rank) return layout;
      known += ", " + layout.str();
    }
    Fail("input ", input, " has ", rank, " axes after the batch, and ", schema.name, " takes ",
         known.erase(0, 2));
  }

  static void CheckType(const openatc::OpContext& c, size_t index, const TypeInfo& type) {
    if (!IsValidType(type)) Fail("output ", index, " was given no type; call set_type or Copy");
    const DALIDataType expected = TypeNumbered(c.output(index).dtype());
    if (type.id() == expected) return;
    Fail("output ", index, " came out as ", type.id(), ", where the model was compiled for ",
         expected, "; give its type in the schema, with OutputDType");
  }
  static DenseBatch Make(const openatc::OpContext& c, size_t index,
                         const std::vector<int64_t>& dims) {
    return DenseBatch(c.SetOutput(index, dims));
  }

#if OPENATC_DALI_IS_CURRENT
  static auto& PortsOf(Space& ws) { return ws.PortsOn(Backend()); }

  static void Show(const DenseBatch& dense, TensorList<Backend>& batch) {
    const TensorListShape<> shape = uniform_list_shape(dense.samples, dense.shape);
    batch.whole_.View(dense.type, shape.num_elements(), dense.data);
    batch.Lay(shape, dense.type);
  }

  static void Finish(const openatc::OpContext& c, size_t index, const TensorList<Backend>& batch,
                     int samples) {
    CheckType(c, index, batch.type_info());
    const DenseBatch dense = Make(c, index, DenseDims(batch.shape(), samples, index));
    if (batch.IsContiguous()) {
      return Move(c, dense.data, batch.raw_tensor(0), samples * dense.sample_bytes());
    }
    for (int i = 0; i < samples; ++i) {
      Move(c, dense.sample(i), batch.raw_tensor(i), dense.sample_bytes());
    }
  }
#else
  static Space& PortsOf(Space& ws) { return ws; }

  static void Show(const DenseBatch& dense, TensorVector<Backend>& batch) {
    batch.SetSize(dense.samples);
    for (int i = 0; i < dense.samples; ++i) {
      batch[i].View(dense.type, volume(dense.shape), dense.sample(i));
      batch[i].shape_ = dense.shape;
    }
  }
  static void Show(const DenseBatch& dense, TensorList<Backend>& batch) {
    batch.View(dense.type, batch.Lay(uniform_list_shape(dense.samples, dense.shape)), dense.data);
  }

  static void Finish(const openatc::OpContext& c, size_t index, const TensorVector<Backend>& batch,
                     int samples) {
    for (size_t i = 0; i < batch.size(); ++i) {
      if (i == 0 || batch[i].type() != batch.type()) CheckType(c, index, batch[i].type());
    }
    const DenseBatch dense = Make(c, index, DenseDims(batch.shape(), samples, index));
    for (int i = 0; i < samples; ++i) {
      Move(c, dense.sample(i), batch[i].raw_data(), dense.sample_bytes());
    }
  }
  static void Finish(const openatc::OpContext& c, size_t index, const TensorList<Backend>& batch,
                     int samples) {
    CheckType(c, index, batch.type());
    const DenseBatch dense = Make(c, index, DenseDims(batch.shape(), samples, index));
    Move(c, dense.data, batch.raw_data(), batch.nbytes());
  }
#endif

  static void Move(const openatc::OpContext& c, void* to, const void* from, size_t bytes) {
    if (to != from && bytes > 0) c.Copy(OPENATC_DEVICE_TO_DEVICE, to, from, bytes);
  }
};

}  // namespace detail
}  // namespace OPENATC_DALI_NAMESPACE
