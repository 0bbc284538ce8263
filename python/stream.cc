// A stream is opened and run through its model: see model.cc.
#include "runtime/stream/stream.h"

#include <memory>

#include "python/bindings.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

// By their places in the model: the inputs, the outputs, and the pairs that are state.
nb::tuple Ports(const ModelStream& stream) {
  nb::list inputs;
  nb::list outputs;
  nb::list state;
  for (const int input : stream.layout().inputs) inputs.append(input);
  for (const int output : stream.layout().outputs) outputs.append(output);
  for (const StateSlot& slot : stream.layout().slots) {
    state.append(nb::make_tuple(slot.pair.input, slot.pair.output));
  }
  return nb::make_tuple(inputs, outputs, state);
}

void Truncate(ModelStream& stream, int64_t length) {
  RunWithoutGil([&] { return stream.Truncate(length); }, /*stack_bytes=*/0);
}

void Reserve(ModelStream& stream, int64_t length) {
  RunWithoutGil([&] { return stream.Reserve(length); }, /*stack_bytes=*/0);
}

ModelStream* Copy(const ModelStream& stream) {
  std::unique_ptr<ModelStream> copy;
  const auto make = [&]() -> Status {
    ASSIGN_OR_RETURN(copy, stream.Copy());
    return OkStatus();
  };
  RunWithoutGil(make, /*stack_bytes=*/0);
  return copy.release();
}

PYTHON_BINDINGS(module) {
  nb::class_<ModelStream>(module, "Stream")
      .def("ports", &Ports)
      .def("length", &ModelStream::length)
      .def("truncate", &Truncate)
      .def("reserve", &Reserve)
      .def("copy", &Copy, nb::rv_policy::take_ownership);
}

}  // namespace
}  // namespace openatc::python
