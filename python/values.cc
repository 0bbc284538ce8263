#include "python/values.h"

#include <nanobind/ndarray.h>

#include <memory>
#include <utility>
#include <vector>

namespace nb = nanobind;

namespace openatc::python {
namespace {

nb::object DataOf(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) {
    nb::list strings;
    for (const std::string_view text : tensor.values<std::string_view>())
      strings.append(ToText(text));
    return strings;
  }
  auto* held = new Tensor(tensor);
  const nb::capsule owner(held,
                          [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  return nb::ndarray<nb::numpy, uint8_t>(held->raw<uint8_t>(), {held->bytes()}, owner).cast();
}

}  // namespace

Borrower::~Borrower() {
  for (Py_buffer& buffer : buffers_) PyBuffer_Release(&buffer);
}

std::string_view Borrower::BorrowBytes(nb::handle buffer) {
  Py_buffer& view = buffers_.emplace_back();
  if (PyObject_GetBuffer(buffer.ptr(), &view, PyBUF_SIMPLE) != 0) {
    buffers_.pop_back();
    throw nb::python_error();
  }
  return {static_cast<const char*>(view.buf), static_cast<size_t>(view.len)};
}

Result<Tensor> Borrower::BorrowTensor(nb::handle tensor) {
  ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(nb::cast<int64_t>(tensor[0])));
  const nb::object shape = tensor[1];
  const nb::object data = tensor[2];
  Dims dims;
  for (const nb::handle dim : shape) dims.push_back(nb::cast<int64_t>(dim));
  if (dtype != DType::kString) {
    const std::string_view bytes = BorrowBytes(data);
    ASSIGN_OR_RETURN(const size_t size, ByteSize(dtype, dims));
    if (size != bytes.size()) return Invalid("the data does not fit dims {}", ToString(dims));
    return Tensor::View(dtype, dims, bytes.data());
  }
  ASSIGN_OR_RETURN(Tensor strings, Tensor::Allocate(dtype, dims));
  for (int64_t i = 0; i < strings.size(); ++i) {
    const auto text = nb::cast<nb::bytes>(data[i]);
    strings.SetString(i, {text.c_str(), text.size()});
  }
  return strings;
}

Result<Datum> Borrower::BorrowValue(nb::handle value) {
  if (value.is_none()) return Datum();
  if (nb::isinstance<nb::list>(value)) {
    std::vector<Datum> items;
    for (const nb::handle item : value) {
      ASSIGN_OR_RETURN(items.emplace_back(), BorrowValue(item));
    }
    return Datum::Sequence(std::move(items));
  }
  if (nb::len(value) == 2) {
    ASSIGN_OR_RETURN(Tensor keys, BorrowTensor(value[0]));
    ASSIGN_OR_RETURN(Tensor values, BorrowTensor(value[1]));
    if (keys.rank() != 1 || keys.dims() != values.dims()) {
      return Invalid("the values of a map are not single elements").Fix("give one for each key");
    }
    return Datum::Map(std::move(keys), std::move(values));
  }
  ASSIGN_OR_RETURN(Tensor tensor, BorrowTensor(value));
  return Datum(std::move(tensor));
}

nb::object ToPython(const Datum& datum) {
  if (datum.is_none()) return nb::none();
  if (datum.is_map()) return nb::make_tuple(ToPython(datum.keys()), ToPython(datum.values()));
  nb::list items;
  if (datum.is_sequence()) {
    for (const Datum& item : datum.items()) items.append(ToPython(item));
    return items;
  }
  const Tensor& tensor = datum.tensor();
  for (const int64_t dim : tensor.dims()) items.append(dim);
  return nb::make_tuple(static_cast<int>(tensor.dtype()), items, DataOf(tensor));
}

nb::str ToText(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), bytes.size(), "surrogateescape");
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

}  // namespace openatc::python
