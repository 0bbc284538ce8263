// The models of openatc/model_c.h.
#include "runtime/model_api.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstring>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "base/cancellation.h"
#include "base/stack_room.h"
#include "runtime/model_info.h"
#include "runtime/model_loader.h"

namespace openatc {
namespace {

openatc_kind KindOf(const Type& type) {
  if (type.kind == ValueKind::kTensor) return OPENATC_TENSOR;
  return type.kind == ValueKind::kMap ? OPENATC_MAP : OPENATC_SEQUENCE;
}

Dims DimsOf(const Shape& shape) {
  Dims dims;
  for (const Dim dim : shape) dims.push_back(dim.is_constant() ? dim.value() : -1);
  return dims;
}

}  // namespace

ApiPort::ApiPort(const std::string& name, const Type& type)
    : type_text_(type.ToString()), dims_(DimsOf(type.shape)) {
  view_ = {.name = name.c_str(),
           .type = type_text_.c_str(),
           .kind = KindOf(type),
           .is_optional = type.is_optional,
           .dtype = static_cast<openatc_dtype>(type.dtype),
           .rank = type.shape.rank(),
           .dims = dims_.data()};
}

}  // namespace openatc

struct openatc_cancel_token {
  std::atomic<bool> is_cancelled = false;
};

struct openatc_model {
  std::shared_ptr<const openatc::LoadedModel> loaded;
  std::deque<openatc::ApiPort> inputs;
  std::deque<openatc::ApiPort> outputs;
  std::unique_ptr<openatc::ModelInfo> info;
};

namespace openatc {
namespace {

// A field that took the place of padding could not be told from it.
static_assert(std::has_unique_object_representations_v<openatc_load_options> &&
              std::has_unique_object_representations_v<openatc_run_options>);

Status UnknownOption() {
  return Unsupported("an option is set that this release does not have")
      .Fix("upgrade OpenATC, or leave the option at 0");
}

// A caller that was built against an older header has fewer fields, and against a newer one more.
template <typename Options>
Result<Options> CompleteOptions(const Options* given) {
  Options options = {};
  if (given == nullptr) return options;
  if (given->struct_size < sizeof(given->struct_size)) {
    return Invalid("the options have no size").Fix("set struct_size to sizeof the structure");
  }
  const std::string_view bytes(reinterpret_cast<const char*>(given), given->struct_size);
  if (bytes.find_first_not_of('\0', sizeof(options)) != std::string_view::npos) {
    return UnknownOption();
  }
  std::memcpy(&options, given, std::min(given->struct_size, sizeof(options)));
  if constexpr (requires { options.reserved; }) {
    if (options.reserved != 0) return UnknownOption();
  }
  return options;
}

ReadOptions ToReadOptions(const openatc_load_options& options) {
  return {.verify_checksums = options.skip_checksums == 0,
          .copy = options.copy != 0,
          .threads = options.threads,
          .trust_embedded_code = options.trust_embedded_code != 0};
}

Status Publish(Result<std::unique_ptr<LoadedModel>> loaded, openatc_model** result) {
  auto model = std::make_unique<openatc_model>();
  ASSIGN_OR_RETURN(model->loaded, std::move(loaded));
  const Graph& graph = model->loaded->graph();
  for (const Value* input : graph.inputs()) model->inputs.emplace_back(input->name, input->type);
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    model->outputs.emplace_back(graph.output_name(i), graph.outputs()[i]->type);
  }
  model->info = std::make_unique<ModelInfo>(model->loaded->program());
  *result = model.release();
  return OkStatus();
}

// On the stack for all but the widest models.
using Data = SmallVector<Datum, 32>;

Result<Data> ArrangeInputs(const openatc_model& model, const char* const* names,
                           ArrayRef<const openatc_value*> values) {
  Data inputs(std::max(model.inputs.size(), names == nullptr ? values.size() : 0));
  for (size_t i = 0; i < values.size(); ++i) {
    size_t index = i;
    if (names != nullptr) {
      RETURN_IF_ERROR(RequirePointers(names[i] != nullptr, "openatc_model_run"));
      ASSIGN_OR_RETURN(index, model.loaded->InputIndex(names[i]));
      if (!inputs[index].is_none()) {
        return Invalid("input \"{}\" is given twice", names[i]).Fix("give each input once");
      }
    }
    inputs[index] = DatumOf(values[i]);
  }
  return inputs;
}

// A tensor whose elements must not be read.
Result<Tensor> OutlineOf(const openatc_tensor& view) {
  RETURN_IF_ERROR(RequirePointers(view.dims || view.rank == 0, "openatc_model_output_shapes"));
  ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(view.dtype));
  const DimsRef dims(view.dims, view.rank);
  RETURN_IF_ERROR(ByteSize(dtype, dims).status());
  return Tensor::View(dtype, dims, &view);
}

// Whatever else is wrong with the options, this tells how many places `outputs` has.
size_t CountOutputs(const openatc_run_options* options, size_t all) {
  const bool chooses = options != nullptr &&
                       options->struct_size >= offsetof(openatc_run_options, last_position) &&
                       options->output_names != nullptr;
  return chooses ? options->num_output_names : all;
}

void Empty(ArrayRef<openatc_value*> values) {
  for (openatc_value* value : values) {
    if (value != nullptr) SetValue(*value, Datum());
  }
}

Status RunAsAsked(const LoadedModel& model, const openatc_run_options* given, ChosenRun run,
                  MutableArrayRef<openatc_value*> outputs) {
  Empty(outputs);
  ASSIGN_OR_RETURN(const openatc_run_options options, CompleteOptions(given));
  OutputChoice choice{.last_position = options.last_position != 0};
  SmallVector<int, 32> chosen;
  if (options.output_names != nullptr) {
    for (const char* name : ArrayRef(options.output_names, outputs.size())) {
      RETURN_IF_ERROR(RequirePointers(name != nullptr, "output_names"));
      ASSIGN_OR_RETURN(chosen.emplace_back(), model.OutputIndex(name));
    }
    choice.outputs = chosen;
  }
  // Ahead of the run, which a stream cannot take back.
  SmallVector<std::unique_ptr<openatc_value>, 32> fresh;
  for (const openatc_value* output : outputs) {
    fresh.push_back(output == nullptr ? std::make_unique<openatc_value>() : nullptr);
  }
  const auto is_cancelled = [&] { return options.cancel->is_cancelled.load(); };
  std::optional<CancelScope> scope;
  if (options.cancel != nullptr) scope.emplace(is_cancelled);
  Data results(outputs.size());
  RETURN_IF_ERROR(run(choice, results));
  for (size_t i = 0; i < results.size(); ++i) {
    if (outputs[i] == nullptr) outputs[i] = fresh[i].release();
    SetValue(*outputs[i], std::move(results[i]));
  }
  return OkStatus();
}

// Writes all of `outputs`, or none.
void HandOver(std::vector<Datum> results, openatc_value** outputs) {
  std::vector<std::unique_ptr<openatc_value>> values;
  values.reserve(results.size());
  for (Datum& result : results) values.emplace_back(NewValue(std::move(result)));
  for (size_t i = 0; i < values.size(); ++i) outputs[i] = values[i].release();
}

}  // namespace

const ModelInfo& InfoOf(const openatc_model& model) { return *model.info; }

const std::shared_ptr<const LoadedModel>& LoadedOf(const openatc_model& model) {
  return model.loaded;
}

openatc_error* RunAtBoundary(const LoadedModel& model, size_t num_outputs,
                             const openatc_run_options* options, FunctionRef<Status()> take_inputs,
                             ChosenRun run, openatc_value** outputs) {
  const size_t count = CountOutputs(options, num_outputs);
  const MutableArrayRef<openatc_value*> places(outputs, outputs == nullptr ? 0 : count);
  openatc_error* error = AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(places.size() == count, "outputs"));
    // The inputs first: one of them may be an earlier output.
    RETURN_IF_ERROR(take_inputs());
    return RunAsAsked(model, options, run, places);
  });
  if (error != nullptr) Empty(places);
  return error;
}

extern "C" {

openatc_error* openatc_model_load(const char* path, const openatc_load_options* options,
                                  openatc_model** model) {
  const auto body = [&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(path && model, "openatc_model_load"));
    ASSIGN_OR_RETURN(const openatc_load_options complete, CompleteOptions(options));
    return Publish(LoadModel(path, ToReadOptions(complete)), model);
  };
  return AtBoundary(body, kStackForAnything);
}

openatc_error* openatc_model_load_memory(const void* data, size_t size,
                                         const openatc_load_options* options,
                                         openatc_model** model) {
  const auto body = [&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(data && model, "openatc_model_load_memory"));
    ASSIGN_OR_RETURN(const openatc_load_options complete, CompleteOptions(options));
    std::shared_ptr<const void> callers_memory;
    if (complete.borrow != 0) callers_memory.reset(data, [](const void*) {});
    const std::string_view bytes(static_cast<const char*>(data), size);
    return Publish(LoadModelFromMemory(bytes, ToReadOptions(complete), callers_memory), model);
  };
  return AtBoundary(body, kStackForAnything);
}

void openatc_model_free(openatc_model* model) { delete model; }

size_t openatc_model_num_inputs(const openatc_model* model) {
  return model == nullptr ? 0 : model->inputs.size();
}

size_t openatc_model_num_outputs(const openatc_model* model) {
  return model == nullptr ? 0 : model->outputs.size();
}

const openatc_port* openatc_model_input(const openatc_model* model, size_t index) {
  return index < openatc_model_num_inputs(model) ? model->inputs[index].view() : nullptr;
}

const openatc_port* openatc_model_output(const openatc_model* model, size_t index) {
  return index < openatc_model_num_outputs(model) ? model->outputs[index].view() : nullptr;
}

openatc_error* openatc_model_run(const openatc_model* model, const char* const* names,
                                 const openatc_value* const* inputs, size_t num_inputs,
                                 openatc_value** outputs) {
  const MutableArrayRef<openatc_value*> places(
      outputs, outputs == nullptr ? 0 : openatc_model_num_outputs(model));
  std::fill(places.begin(), places.end(), nullptr);
  openatc_error* error = openatc_model_run_into(model, names, inputs, num_inputs, outputs);
  for (openatc_value*& place : places) {
    if (error != nullptr) delete std::exchange(place, nullptr);
  }
  return error;
}

openatc_error* openatc_model_run_into(const openatc_model* model, const char* const* names,
                                      const openatc_value* const* inputs, size_t num_inputs,
                                      openatc_value** outputs) {
  return openatc_model_run_with(model, names, inputs, num_inputs, nullptr, outputs);
}

openatc_error* openatc_cancel_token_create(openatc_cancel_token** token) {
  return AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(token != nullptr, "openatc_cancel_token_create"));
    *token = new openatc_cancel_token;
    return OkStatus();
  });
}

void openatc_cancel_token_cancel(openatc_cancel_token* token) {
  if (token != nullptr) token->is_cancelled = true;
}

void openatc_cancel_token_free(openatc_cancel_token* token) { delete token; }

openatc_error* openatc_model_run_with(const openatc_model* model, const char* const* names,
                                      const openatc_value* const* inputs, size_t num_inputs,
                                      const openatc_run_options* options, openatc_value** outputs) {
  if (model == nullptr)
    return AtBoundary([] { return RequirePointers(false, "openatc_model_run"); });
  Data arranged;
  const auto take_inputs = [&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(inputs || num_inputs == 0, "openatc_model_run"));
    ASSIGN_OR_RETURN(arranged, ArrangeInputs(*model, names, {inputs, num_inputs}));
    return OkStatus();
  };
  const auto run = [&](const OutputChoice& choice, MutableArrayRef<Datum> results) {
    return model->loaded->RunInto(arranged, choice, results);
  };
  return RunAtBoundary(*model->loaded, model->outputs.size(), options, take_inputs, run, outputs);
}

openatc_error* openatc_model_output_shapes(const openatc_model* model, const openatc_tensor* inputs,
                                           size_t num_inputs, openatc_value** shapes) {
  const auto body = [&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(model && (inputs || num_inputs == 0) && shapes,
                                    "openatc_model_output_shapes"));
    std::vector<Datum> outlines(std::max(num_inputs, model->inputs.size()));
    for (size_t i = 0; i < num_inputs; ++i) {
      ASSIGN_OR_RETURN(outlines[i], OutlineOf(inputs[i]));
    }
    ASSIGN_OR_RETURN(const std::vector<Shape> found, model->loaded->OutputShapes(outlines));
    std::vector<Datum> results(found.size());
    for (size_t i = 0; i < found.size(); ++i) {
      if (!found[i].has_rank()) continue;
      const Dims dims = DimsOf(found[i]);
      const Dims rank = {found[i].rank()};
      ASSIGN_OR_RETURN(results[i], Tensor::View(DType::kI64, rank, dims.data()).Clone());
    }
    HandOver(std::move(results), shapes);
    return OkStatus();
  };
  return AtBoundary(body, kStackForAnything);
}

}  // extern "C"
}  // namespace openatc
