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

  auto File() const {
    return nb::ndarray<nb::numpy, const uint8_t>(file_.bytes.data(), {file_.bytes.size()});
  }

  int Threads() const { return model_->threads(); }
  int InputIndex(nb::handle name) const {
    return ValueOrRaise(model_->InputIndex(FromBytes(name)));
  }

  nb::list Run(const nb::list& values, const CancelToken* cancel) const {
    Borrower borrower;
    std::vector<Datum> inputs;
    for (const nb::handle value : values)
      inputs.push_back(ValueOrRaise(borrower.BorrowValue(value)));
    return RunOn(inputs, cancel);
  }

  // None unless `given` is a dict or list with a plain array of the right type for each input.
  nb::object RunArrays(nb::handle given, const CancelToken* cancel) const {
    const ArrayRef<Value*> ports = model_->graph().inputs();
    const bool is_named = nb::isinstance<nb::dict>(given);
    if ((!is_named && !nb::isinstance<nb::list>(given)) || nb::len(given) != ports.size()) {
      return nb::none();
    }
    Borrower borrower;
    SmallVector<Datum, 8> inputs;
    for (size_t i = 0; i < ports.size(); ++i) {
      const nb::handle value = is_named ? PyDict_GetItem(given.ptr(), input_names_[i].ptr())
                                        : PyList_GetItem(given.ptr(), i);
      if (!value.is_valid() || !ports[i]->type.is_tensor()) return nb::none();
      std::optional<Tensor> tensor = borrower.BorrowArray(value, ports[i]->dtype());
      if (!tensor) return nb::none();
      inputs.emplace_back(*std::move(tensor));
    }
    return RunOn(inputs, cancel);
  }

 private:
  nb::list RunOn(ArrayRef<Datum> inputs, const CancelToken* cancel) const {
    const auto is_cancelled = [&] { return cancel->is_cancelled.load(); };
    std::optional<CancelScope> scope;
    if (cancel != nullptr) scope.emplace(is_cancelled);
    SmallVector<Datum, 8> outputs(model_->graph().outputs().size());
    RunWithoutGil([&] { return model_->RunInto(inputs, outputs); }, /*stack_bytes=*/0);
    nb::list results;
    for (const Datum& output : outputs) results.append(ToPython(output));
    return results;
  }

  ModelFile file_;
  std::vector<nb::str> input_names_;
  std::unique_ptr<LoadedModel> model_;
};

PYTHON_BINDINGS(module) {
  nb::class_<Model>(module, "Model")
      .def(nb::init<nb::handle, bool, int, bool, bool, bool>())
      .def("inputs", &Model::Inputs)
      .def("outputs", &Model::Outputs)
      .def("file", &Model::File, nb::rv_policy::reference_internal)
      .def("threads", &Model::Threads)
      .def("input_index", &Model::InputIndex)
      .def("run", &Model::Run, nb::arg("values"), nb::arg("cancel").none())
      .def("run_arrays", &Model::RunArrays, nb::arg("given").none(), nb::arg("cancel").none());
}

}  // namespace
}  // namespace openatc::python
