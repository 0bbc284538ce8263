// The streams of openatc/model_c.h.
#include <deque>
#include <memory>
#include <utility>

#include "base/stack_room.h"
#include "runtime/model_api.h"
#include "runtime/stream/stream.h"

struct openatc_stream {
  std::unique_ptr<openatc::ModelStream> stream;
  std::deque<openatc::ApiPort> inputs;
  std::deque<openatc::ApiPort> outputs;
};

namespace openatc {
namespace {

Status Publish(Result<std::unique_ptr<ModelStream>> made, openatc_stream** result) {
  auto handle = std::make_unique<openatc_stream>();
  ASSIGN_OR_RETURN(handle->stream, std::move(made));
  const Graph& graph = handle->stream->model().graph();
  for (const int i : handle->stream->layout().inputs) {
    handle->inputs.emplace_back(graph.inputs()[i]->name, graph.inputs()[i]->type);
  }
  for (const int i : handle->stream->layout().outputs) {
    handle->outputs.emplace_back(graph.output_name(i), graph.outputs()[i]->type);
  }
  *result = handle.release();
  return OkStatus();
}

Result<int> InputAt(const ModelStream& stream, const char* const* names, size_t place) {
  if (names != nullptr) {
    RETURN_IF_ERROR(RequirePointers(names[place] != nullptr, "openatc_stream_run"));
    return stream.model().InputIndex(names[place]);
  }
  const std::vector<int>& inputs = stream.layout().inputs;
  if (place < inputs.size()) return inputs[place];
  return Invalid("the stream takes {} inputs, and got more", inputs.size())
      .Fix("leave out the state, or give the inputs by name");
}

openatc_error* Change(openatc_stream* stream, const char* function,
                      FunctionRef<Status(ModelStream&)> change) {
  return AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(stream != nullptr, function));
    return change(*stream->stream);
  });
}

}  // namespace

extern "C" {

openatc_error* openatc_stream_create(const openatc_model* model, const openatc_state* state,
                                     size_t count, openatc_stream** stream) {
  const auto body = [&]() -> Status {
    RETURN_IF_ERROR(
        RequirePointers(model && (state || count == 0) && stream, "openatc_stream_create"));
    const std::shared_ptr<const LoadedModel>& loaded = LoadedOf(*model);
    std::vector<StatePair> pairs(count);
    for (size_t i = 0; i < count; ++i) {
      RETURN_IF_ERROR(RequirePointers(state[i].input && state[i].output, "openatc_stream_create"));
      ASSIGN_OR_RETURN(pairs[i].input, loaded->InputIndex(state[i].input));
      ASSIGN_OR_RETURN(pairs[i].output, loaded->OutputIndex(state[i].output));
    }
    return Publish(ModelStream::Open(loaded, pairs), stream);
  };
  return AtBoundary(body, kStackForAnything);
}

openatc_error* openatc_stream_copy(const openatc_stream* stream, openatc_stream** copy) {
  return AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(stream && copy, "openatc_stream_copy"));
    return Publish(stream->stream->Copy(), copy);
  });
}

void openatc_stream_free(openatc_stream* stream) { delete stream; }

size_t openatc_stream_num_inputs(const openatc_stream* stream) {
  return stream == nullptr ? 0 : stream->inputs.size();
}

size_t openatc_stream_num_outputs(const openatc_stream* stream) {
  return stream == nullptr ? 0 : stream->outputs.size();
}

const openatc_port* openatc_stream_input(const openatc_stream* stream, size_t index) {
  return index < openatc_stream_num_inputs(stream) ? stream->inputs[index].view() : nullptr;
}

const openatc_port* openatc_stream_output(const openatc_stream* stream, size_t index) {
  return index < openatc_stream_num_outputs(stream) ? stream->outputs[index].view() : nullptr;
}

openatc_error* openatc_stream_run(openatc_stream* stream, const char* const* names,
                                  const openatc_value* const* inputs, size_t num_inputs,
                                  const openatc_run_options* options, openatc_value** outputs) {
  if (stream == nullptr)
    return AtBoundary([] { return RequirePointers(false, "openatc_stream_run"); });
  SmallVector<Feed, 32> feeds;
  const auto take_inputs = [&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(inputs || num_inputs == 0, "openatc_stream_run"));
    for (size_t i = 0; i < num_inputs; ++i) {
      ASSIGN_OR_RETURN(const int input, InputAt(*stream->stream, names, i));
      feeds.push_back({input, DatumOf(inputs[i])});
    }
    return OkStatus();
  };
  const auto run = [&](const OutputChoice& choice, MutableArrayRef<Datum> results) {
    return stream->stream->Run(feeds, choice, results);
  };
  return RunAtBoundary(stream->stream->model(), stream->outputs.size(), options, take_inputs, run,
                       outputs);
}

int64_t openatc_stream_length(const openatc_stream* stream) {
  return stream == nullptr ? 0 : stream->stream->length();
}

openatc_error* openatc_stream_reset(openatc_stream* stream) {
  return Change(stream, "openatc_stream_reset", [](ModelStream& s) { return s.Reset(); });
}

openatc_error* openatc_stream_truncate(openatc_stream* stream, int64_t length) {
  return Change(stream, "openatc_stream_truncate",
                [&](ModelStream& s) { return s.Truncate(length); });
}

openatc_error* openatc_stream_reserve(openatc_stream* stream, int64_t length) {
  return Change(stream, "openatc_stream_reserve",
                [&](ModelStream& s) { return s.Reserve(length); });
}

}  // extern "C"
}  // namespace openatc
