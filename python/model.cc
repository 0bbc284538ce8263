#include <nanobind/ndarray.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/cancellation.h"
#include "base/file.h"
#include "python/bindings.h"
#include "python/cancellation.h"
#include "python/values.h"
#include "runtime/model_loader.h"
#include "runtime/stream/stream.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

nb::object DescribeShape(const Shape& shape) {
  if (!shape.has_rank()) return nb::none();
  nb::list dims;
  for (const Dim dim : shape) {
    if (dim.is_constant()) {
      dims.append(dim.value());
    } else if (dim.is_unknown()) {
      dims.append(nb::none());
    } else {
      dims.append(ToText(dim.name().empty() ? dim.ToString() : std::string(dim.name())));
    }
  }
  return dims;
}

nb::tuple DescribePort(std::string_view name, const Type& type) {
  return nb::make_tuple(ToText(name), ToText(type.ToString()), static_cast<int>(type.kind),
                        type.is_optional, static_cast<int>(type.dtype),
                        static_cast<int>(type.key_dtype), DescribeShape(type.shape));
}

// The bytes of an offline model. They stay for as long as the model does, so that it can be pickled
// whatever has become of its file.
struct ModelFile {
  static Result<ModelFile> Map(const std::string& path, bool copy) {
    ASSIGN_OR_RETURN(MappedFile mapped, MappedFile::Open(path, copy));
    const auto file = std::make_shared<MappedFile>(std::move(mapped));
    return ModelFile{file->bytes(), file};
  }

  Result<ModelFile> Copy() const {
    ASSIGN_OR_RETURN(const std::shared_ptr<void> memory, AllocateBytes(bytes.size()));
    char* data = static_cast<char*>(memory.get());
    return ModelFile{{data, bytes.copy(data, bytes.size())}, memory};
  }

  bool is_aligned() const {
    return reinterpret_cast<uintptr_t>(bytes.data()) % kTensorAlignment == 0;
  }

  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

class Model {
 public:
  Model(nb::handle source, bool is_path, int threads, bool verify_checksums, bool copy,
        bool trust_embedded_code) {
    const ReadOptions options{.verify_checksums = verify_checksums,
                              .threads = threads,
                              .trust_embedded_code = trust_embedded_code};
    const auto borrower = std::make_shared<Borrower>();
    const std::string_view given = borrower->BorrowBytes(source);
    RunWithoutGil([&]() -> Status {
      ASSIGN_OR_RETURN(file_, is_path ? ModelFile::Map(std::string(given), copy)
                                      : Result<ModelFile>(ModelFile{given, borrower}));
      if ((copy && !is_path) || !file_.is_aligned()) {
        ASSIGN_OR_RETURN(file_, file_.Copy());
      }
      auto model = LoadModelFromMemory(file_.bytes, options, file_.owner);
      if (!model.ok()) return is_path ? model.status().At(std::string(given)) : model.status();
      model_ = *std::move(model);
      return OkStatus();
    });
    for (const Value* input : model_->graph().inputs()) input_names_.push_back(ToText(input->name));
  }

  nb::list Inputs() const {
    nb::list ports;
    for (const Value* input : model_->graph().inputs()) {
      ports.append(DescribePort(input->name, input->type));
    }
    return ports;
  }

  nb::list Outputs() const {
    const Graph& graph = model_->graph();
    nb::list ports;
    for (size_t i = 0; i < graph.outputs().size(); ++i) {
      ports.append(DescribePort(graph.output_name(i), graph.outputs()[i]->type));
    }
    return ports;
  }

  nb::dict Metadata() const {
    nb::dict entries;
    for (const auto& [key, value] : model_->program().description.metadata) {
      entries[ToText(key)] = ToText(value);
    }
    return entries;
  }

  nb::tuple Description() const {
    const ModelDescription& about = model_->program().description;
    return nb::make_tuple(ToText(about.producer_name), ToText(about.producer_version),
                          about.model_version, ToText(about.domain), ToText(about.doc_string),
                          ToText(model_->graph().name), ToText(about.graph_doc_string));
  }

  auto File() const {
    return nb::ndarray<nb::numpy, const uint8_t>(file_.bytes.data(), {file_.bytes.size()});
  }

  int Threads() const { return model_->threads(); }
  int InputIndex(nb::handle name) const {
    return ValueOrRaise(model_->InputIndex(FromBytes(name)));
  }

  int OutputIndex(nb::handle name) const {
    return ValueOrRaise(model_->OutputIndex(FromBytes(name)));
  }

  ModelStream* OpenStream(const nb::list& state) const {
    std::vector<StatePair> pairs;
    for (const nb::handle pair : state)
      pairs.push_back({InputIndex(pair[0]), OutputIndex(pair[1])});
    std::unique_ptr<ModelStream> stream;
    RunWithoutGil([&]() -> Status {
      ASSIGN_OR_RETURN(stream, ModelStream::Open(model_, pairs));
      return OkStatus();
    });
    return stream.release();
  }

  // Both run `stream`, unless that is null. `chosen` is None, or the names of the outputs.
  nb::list Run(const nb::list& values, ModelStream* stream, nb::handle chosen, bool last_position,
               const CancelToken* cancel) const {
    Borrower borrower;
    std::vector<Feed> feeds;
    for (const nb::handle value : values) {
      feeds.push_back({static_cast<int>(feeds.size()), ValueOrRaise(borrower.BorrowValue(value))});
    }
    if (stream != nullptr)
      std::erase_if(feeds, [](const Feed& feed) { return feed.value.is_none(); });
    return RunOn(feeds, stream, chosen, last_position, cancel);
  }

  // None unless `given` is a dict or list with a plain array of the right type for each input.
  nb::object RunArrays(nb::handle given, ModelStream* stream, nb::handle chosen, bool last_position,
                       const CancelToken* cancel) const {
    const ArrayRef<Value*> ports = model_->graph().inputs();
    const size_t count = stream != nullptr ? stream->layout().inputs.size() : ports.size();
    const bool is_named = nb::isinstance<nb::dict>(given);
    if ((!is_named && !nb::isinstance<nb::list>(given)) || nb::len(given) != count) {
      return nb::none();
    }
    Borrower borrower;
    SmallVector<Feed, 8> feeds;
    for (int place = 0; place < count; ++place) {
      const int i = stream != nullptr ? stream->layout().inputs[place] : place;
      const nb::handle value = is_named ? PyDict_GetItem(given.ptr(), input_names_[i].ptr())
                                        : PyList_GetItem(given.ptr(), place);
      if (!value.is_valid() || !ports[i]->type.is_tensor()) return nb::none();
      std::optional<Tensor> tensor = borrower.BorrowArray(value, ports[i]->dtype());
      if (!tensor) return nb::none();
      feeds.push_back({i, *std::move(tensor)});
    }
    return RunOn(feeds, stream, chosen, last_position, cancel);
  }

 private:
  nb::list RunOn(MutableArrayRef<Feed> feeds, ModelStream* stream, nb::handle chosen,
                 bool last_position, const CancelToken* cancel) const {
    OutputChoice choice{.last_position = last_position};
    SmallVector<int, 8> indices;
    if (!chosen.is_none()) {
      for (const nb::handle name : chosen) indices.push_back(OutputIndex(name));
      choice.outputs = indices;
    } else if (stream != nullptr) {
      choice.outputs = stream->layout().outputs;
    }
    const auto is_cancelled = [&] { return cancel->is_cancelled.load(); };
    std::optional<CancelScope> scope;
    if (cancel != nullptr) scope.emplace(is_cancelled);
    SmallVector<Datum, 8> outputs(choice.outputs ? choice.outputs->size()
                                                 : model_->graph().outputs().size());
    const auto run = [&] {
      if (stream != nullptr) return stream->Run(feeds, choice, outputs);
      SmallVector<Datum, 8> inputs;
      for (Feed& feed : feeds) inputs.push_back(std::move(feed.value));
      return model_->RunInto(inputs, choice, outputs);
    };
    RunWithoutGil(run, /*stack_bytes=*/0);
    nb::list results;
    for (const Datum& output : outputs) results.append(ToPython(output));
    return results;
  }

  ModelFile file_;
  std::vector<nb::str> input_names_;
  std::shared_ptr<const LoadedModel> model_;
};

PYTHON_BINDINGS(module) {
  nb::class_<Model>(module, "Model")
      .def(nb::init<nb::handle, bool, int, bool, bool, bool>())
      .def("inputs", &Model::Inputs)
      .def("outputs", &Model::Outputs)
      .def("metadata", &Model::Metadata)
      .def("description", &Model::Description)
      .def("file", &Model::File, nb::rv_policy::reference_internal)
      .def("threads", &Model::Threads)
      .def("input_index", &Model::InputIndex)
      .def("stream", &Model::OpenStream, nb::rv_policy::take_ownership)
      .def("run", &Model::Run, nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(),
           nb::arg().none())
      .def("run_arrays", &Model::RunArrays, nb::arg().none(), nb::arg().none(), nb::arg().none(),
           nb::arg(), nb::arg().none());
}

}  // namespace
}  // namespace openatc::python
