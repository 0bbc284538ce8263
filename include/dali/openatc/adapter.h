// A DALI operator as a kernel and a shape rule of openatc/kernel.h.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <random>
#include <vector>

#include "dali/openatc/binding.h"

namespace OPENATC_DALI_NAMESPACE {
namespace detail {

template <typename Backend>
using Factory = std::unique_ptr<Operator<Backend>> (*)(const OpSpec&);

inline size_t CountInputs(const openatc::OpContext& c) {
  size_t count = c.num_inputs();
  while (count > 0 && !c.has_input(count - 1)) --count;
  return count;
}

// With the arguments that DALI's pipeline would add. If it draws a seed, `drawn_in` is set.
inline OpSpec SpecOf(const SchemaDef& schema, const openatc::OpContext& c, int samples,
                     const char* device, pid_t* drawn_in = nullptr) {
  OpSpec spec(schema, static_cast<int>(CountInputs(c)), static_cast<int>(c.num_outputs()));
  size_t count = 0;
  const openatc_attr* attrs = openatc_context_attrs(c.handle(), &count);
  for (size_t i = 0; i < count; ++i) spec.SetArg(attrs[i].name, Argument(attrs[i]));
  if (spec.GetArgument<int64_t>("seed") == -1) {
    if (drawn_in != nullptr) *drawn_in = getpid();
    spec.SetArg("seed", Argument::Of(std::random_device()() >> 1));
  }
  if (samples > 0) spec.SetArg("batch_size", Argument::Of(samples));
  spec.SetArg("max_batch_size", Argument::Of(samples));
  spec.SetArg("num_threads", Argument::Of(c.threads()));
  return spec.SetArg("device", Argument::Of(device));
}

template <typename Backend>
const char* DeviceName() {
  return std::is_same<Backend, CPUBackend>::value ? "cpu" : "gpu";
}

// The size of the first axis, which all inputs share; -1 while it is free.
inline int CountSamples(const SchemaDef& schema, const openatc::OpContext& c) {
  const size_t inputs = CountInputs(c);
  if (inputs == 0) {
    const int asked = SpecOf(schema, c, 0, "cpu").GetArgument<int>("batch_size");
    if (asked < 0) Fail("batch_size is ", asked);
    return asked;
  }
  int64_t samples = -1;
  for (size_t i = 0; i < inputs; ++i) {
    if (c.input(i).rank() == 0) Fail("input ", i, " is a scalar, but its first axis is the batch");
    const int64_t own = c.input(i).rank() < 0 ? -1 : c.input(i).dims()[0];
    if (own >= 0 && samples >= 0 && own != samples) {
      Fail("the first axis is the batch, and input ", i, " has ", own,
           " samples where an earlier one has ", samples);
    }
    samples = std::max(samples, own);
  }
  if (samples > INT32_MAX) Fail("a batch of ", samples, " is more than DALI can count");
  return static_cast<int>(samples);
}

inline void CheckDescribed(const std::vector<OutputDesc>& descs, const openatc::OpContext& c) {
  if (descs.size() == c.num_outputs()) return;
  Fail("SetupImpl described ", descs.size(), " outputs, and the node has ", c.num_outputs());
}

template <typename Backend>
class Kernel final : public openatc::OpKernel {
 public:
  Kernel(const SchemaDef& schema, Factory<Backend> create, const openatc::OpContext& c)
      : schema_(schema), create_(create), ws_(c) {}

  // Operators size their members by the batch, so another batch size gets another operator.
  void Prepare(const openatc::OpContext& c) override {
    samples_ = CountSamples(schema_, c);
    if (samples_ == 0 || (op_ && made_for_ == samples_)) return;
    MakeOperator(c);
  }

  void Run(const openatc::OpContext& c) override {
    if (samples_ == 0) return MakeEmptyOutputs(c);
    // A forked child would repeat the random numbers of its parent and siblings.
    if (seed_drawn_in_ != 0 && seed_drawn_in_ != getpid()) MakeOperator(c);
    std::vector<DenseBatch> inputs;
    for (size_t i = 0; i < CountInputs(c); ++i) inputs.emplace_back(c.input(i));
    Binding<Backend>::Begin(c, ws_, schema_, inputs, samples_);
    std::vector<OutputDesc> descs;
    if (op_->SetupImpl(descs, ws_)) {
      CheckDescribed(descs, c);
      for (size_t i = 0; i < descs.size(); ++i) {
        Binding<Backend>::MakeOutput(c, ws_, i, descs[i], samples_);
      }
    }
    op_->Run(ws_);
    Binding<Backend>::Finish(c, ws_, samples_);
  }

 private:
  void MakeOperator(const openatc::OpContext& c) {
    pid_t drawn_in = 0;
    op_ = create_(SpecOf(schema_, c, samples_, DeviceName<Backend>(), &drawn_in));
    seed_drawn_in_ = drawn_in;
    made_for_ = samples_;
  }

  // DALI has no empty batch, so no operator expects one.
  static void MakeEmptyOutputs(const openatc::OpContext& c) {
    for (size_t i = 0; i < c.num_outputs(); ++i) {
      std::vector<int64_t> dims = c.output(i).dims();
      if (dims.empty()) dims.push_back(0);
      std::replace(dims.begin(), dims.end(), int64_t{-1}, int64_t{0});
      c.SetOutput(i, dims);
    }
  }

  const SchemaDef& schema_;
  Factory<Backend> create_;
  workspace_t<Backend> ws_;
  std::unique_ptr<Operator<Backend>> op_;
  int samples_ = 0;
  int made_for_ = 0;
  pid_t seed_drawn_in_ = 0;
};

inline void CheckCounts(const OpSpec& spec, const SchemaDef& schema) {
  if (spec.NumInput() < schema.min_inputs || spec.NumInput() > schema.max_inputs) {
    Fail("the node has ", spec.NumInput(), " inputs, and ", schema.name, " takes from ",
         schema.min_inputs, " to ", schema.max_inputs);
  }
  const int outputs = (schema.count_outputs ? schema.count_outputs(spec) : schema.outputs) +
                      (schema.count_additional_outputs ? schema.count_additional_outputs(spec) : 0);
  if (spec.NumOutput() != outputs) {
    Fail("the node has ", spec.NumOutput(), " outputs, and ", schema.name, " gives ", outputs);
  }
}

// Says what is known of the outputs without an operator.
inline void DeclareOutputs(const SchemaDef& schema, const openatc::OpContext& c) {
  const int samples = CountSamples(schema, c);
  const OpSpec spec = SpecOf(schema, c, std::max(samples, 1), "cpu");
  CheckCounts(spec, schema);
  DALIDataType usual = DALI_NO_TYPE;
  spec.TryGetArgument(usual, "dtype");
  if (usual == DALI_NO_TYPE && c.has_input(0)) usual = TypeNumbered(c.input(0).dtype());
  for (int i = 0; i < spec.NumOutput(); ++i) {
    const auto type = schema.output_types.find(i);
    const DALIDataType id = type == schema.output_types.end() ? usual : type->second(spec);
    if (id != DALI_NO_TYPE) c.SetOutputType(i, Describe(id).dtype);
    const auto rank = schema.output_ranks.find(i);
    if (rank == schema.output_ranks.end() || rank->second(spec) < 0) continue;
    std::vector<int64_t> dims(rank->second(spec) + 1, -1);
    dims[0] = samples;
    c.SetOutput(i, dims);
  }
}

// Has an operator describe the outputs, for inputs whose free dims are all `stand_in`.
template <typename Backend>
void AskOperator(const SchemaDef& schema, Factory<Backend> create, const openatc::OpContext& c,
                 int64_t stand_in) {
  const int real_samples = CountSamples(schema, c);
  const int samples = std::max(real_samples, 1);
  const auto op = create(SpecOf(schema, c, samples, DeviceName<Backend>()));
  if (!op->CanInferOutputs()) return;
  std::vector<DenseBatch> inputs;
  for (size_t i = 0; i < CountInputs(c); ++i) {
    if (c.input(i).rank() < 0) return;
    std::vector<int64_t> dims = c.input(i).dims();
    std::replace(dims.begin(), dims.end(), int64_t{-1}, stand_in);
    dims[0] = samples;
    inputs.emplace_back(c.input(i).dtype(), dims, nullptr);
  }
  workspace_t<Backend> ws(c);
  Binding<Backend>::Begin(c, ws, schema, inputs, samples);
  std::vector<OutputDesc> descs;
  try {
    if (!op->SetupImpl(descs, ws)) return;
  } catch (const NoDataYet&) {
    return;
  }
  CheckDescribed(descs, c);
  for (size_t i = 0; i < descs.size(); ++i) {
    std::vector<int64_t> dims = schema.is_stateful
                                    ? std::vector<int64_t>(descs[i].shape.sample_dim() + 1, -1)
                                    : DenseDims(descs[i].shape, samples, i);
    dims[0] = real_samples;
    c.SetOutput(i, dims, Describe(TypeInfo(descs[i].type).id()).dtype);
  }
}

// With free dims the compiler takes only types and ranks from a rule, so any sizes that the
// operator accepts will do. If it accepts none, the run will tell.
template <typename Backend>
void InferOutputs(const SchemaDef& schema, Factory<Backend> create, const openatc::OpContext& c) {
  bool is_exact = true;
  for (size_t i = 0; i < CountInputs(c); ++i) {
    const std::vector<int64_t> dims = c.input(i).dims();
    is_exact = is_exact && (dims.empty() || std::count(dims.begin() + 1, dims.end(), -1) == 0);
  }
  // A GPU operator may need a device, which the compiler need not have.
  const bool is_final = is_exact && std::is_same<Backend, CPUBackend>::value;
  for (const int64_t stand_in : {64, 3, 1}) {
    try {
      return AskOperator(schema, create, c, stand_in);
    } catch (const std::exception&) {
      if (is_final) throw;
      if (is_exact) return;
    }
  }
}

}  // namespace detail
}  // namespace OPENATC_DALI_NAMESPACE
