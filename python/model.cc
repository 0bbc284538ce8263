#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "python/bindings.h"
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

class Model {
 public:
  Model(nb::handle source, bool is_path, int threads, bool verify_checksums, bool copy) {
    const ReadOptions options{
        .verify_checksums = verify_checksums, .copy = copy, .threads = threads};
    Borrower borrower;
    const std::string_view bytes = borrower.BorrowBytes(source);
    RunWithoutGil([&]() -> Status {
      ASSIGN_OR_RETURN(model_, is_path ? LoadModel(std::string(bytes), options)
                                       : LoadModelFromMemory(bytes, options));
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

  int Threads() const { return model_->threads(); }
  int InputIndex(nb::handle name) const {
    return ValueOrRaise(model_->InputIndex(FromBytes(name)));
  }

  nb::list Run(const nb::list& values) const {
    Borrower borrower;
    std::vector<Datum> inputs;
    for (const nb::handle value : values)
      inputs.push_back(ValueOrRaise(borrower.BorrowValue(value)));
    return RunOn(inputs);
  }

  // None unless `given` is a dict or list with a plain array of the right type for each input.
  nb::object RunArrays(nb::handle given) const {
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
    return RunOn(inputs);
  }

 private:
  nb::list RunOn(ArrayRef<Datum> inputs) const {
    SmallVector<Datum, 8> outputs(model_->graph().outputs().size());
    RunWithoutGil([&] { return model_->RunInto(inputs, outputs); });
    nb::list results;
    for (const Datum& output : outputs) results.append(ToPython(output));
    return results;
  }

  std::vector<nb::str> input_names_;
  std::unique_ptr<LoadedModel> model_;
};

PYTHON_BINDINGS(module) {
  nb::class_<Model>(module, "Model")
      .def(nb::init<nb::handle, bool, int, bool, bool>())
      .def("inputs", &Model::Inputs)
      .def("outputs", &Model::Outputs)
      .def("threads", &Model::Threads)
      .def("input_index", &Model::InputIndex)
      .def("run", &Model::Run)
      .def("run_arrays", &Model::RunArrays, nb::arg("given").none());
}

}  // namespace
}  // namespace openatc::python
