#include "python/values.h"

#include <nanobind/ndarray.h>

#include <memory>
#include <utility>
#include <vector>

#include "python/bindings.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

constexpr TypeSet kNumPyTypes{kIntegerTypes, DType::kBool, DType::kF16, DType::kF32, DType::kF64};

// The letters that the buffer protocol has for a kind of number, and DLPack's code for it.
std::pair<std::string_view, nb::dlpack::dtype_code> KindOf(DType dtype) {
  using enum nb::dlpack::dtype_code;
  if (dtype == DType::kBool) return {"?", Bool};
  if (kSignedTypes.Has(dtype)) return {"bhilq", Int};
  if (kUnsignedTypes.Has(dtype)) return {"BHILQ", UInt};
  return {"efd", Float};
}

// Over the tensor's memory.
nb::object ToArray(const Tensor& tensor, DType dtype, DimsRef dims) {
  auto* held = new Tensor(tensor);
  const nb::capsule owner(held,
                          [](void* pointer) noexcept { delete static_cast<Tensor*>(pointer); });
  const SmallVector<size_t, 6> shape(dims.begin(), dims.end());
  const nb::dlpack::dtype element{static_cast<uint8_t>(KindOf(dtype).second),
                                  static_cast<uint8_t>(BitsOf(dtype)), 1};
  return nb::ndarray<nb::numpy>(held->raw(), shape.size(), shape.data(), owner, nullptr, element)
      .cast();
}

nb::object DataOf(const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) {
    return ToArray(tensor, DType::kU8, {static_cast<int64_t>(tensor.bytes())});
  }
  nb::list strings;
  for (const std::string_view text : tensor.values<std::string_view>()) {
    strings.append(ToText(text));
  }
  return strings;
}

// For the element types that NumPy's own from_dlpack refuses: DLPack's code for the type, and a
// view of the elements as unsigned integers. None if they are not in the host's memory.
nb::object ViewDlpackBits(const nb::ndarray<nb::ro>& array) {
  if (array.device_type() != nb::device::cpu::value || array.dtype().lanes != 1 ||
      (array.dtype().bits != 8 && array.dtype().bits != 16)) {
    return nb::none();
  }
  const nb::capsule owner(new nb::ndarray<nb::ro>(array), [](void* pointer) noexcept {
    delete static_cast<nb::ndarray<nb::ro>*>(pointer);
  });
  const SmallVector<size_t, 6> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  nb::ndarray<nb::numpy, nb::ro> bits(
      array.data(), shape.size(), shape.data(), owner, array.stride_ptr(),
      {static_cast<uint8_t>(nb::dlpack::dtype_code::UInt), array.dtype().bits, 1});
  return nb::make_tuple(static_cast<int>(array.dtype().code), bits.cast());
}

PYTHON_BINDINGS(module) { module.def("view_dlpack_bits", &ViewDlpackBits); }

}  // namespace

Borrower::~Borrower() {
  for (Py_buffer& buffer : buffers_) PyBuffer_Release(&buffer);
}

const Py_buffer* Borrower::Hold(nb::handle object, int flags) {
  if (PyObject_GetBuffer(object.ptr(), &buffers_.emplace_front(), flags) == 0)
    return &buffers_.front();
  buffers_.pop_front();
  return nullptr;
}

std::string_view Borrower::BorrowBytes(nb::handle buffer) {
  const Py_buffer* view = Hold(buffer, PyBUF_SIMPLE);
  if (view == nullptr) throw nb::python_error();
  return {static_cast<const char*>(view->buf), static_cast<size_t>(view->len)};
}

std::optional<Tensor> Borrower::BorrowArray(nb::handle array, DType dtype) {
  if (!kNumPyTypes.Has(dtype) || nb::isinstance<nb::bytes>(array)) return std::nullopt;
  const Py_buffer* view = Hold(array, PyBUF_RECORDS_RO);
  if (view == nullptr) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::string_view format = view->format;
  if (format.size() != 1 || KindOf(dtype).first.find(format) == std::string_view::npos ||
      view->itemsize != SizeOf(dtype) ||
      reinterpret_cast<uintptr_t>(view->buf) % view->itemsize != 0) {
    return std::nullopt;
  }
  if (PyBuffer_IsContiguous(view, 'C') == 0) {
    const bool is_numpy = std::string_view(Py_TYPE(array.ptr())->tp_name) == "numpy.ndarray";
    return is_numpy ? BorrowArray(array.attr("copy")(), dtype) : std::nullopt;
  }
  return Tensor::View(dtype, Dims(view->shape, view->shape + view->ndim), view->buf);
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
  if (kNumPyTypes.Has(datum.tensor().dtype())) {
    return ToArray(datum.tensor(), datum.tensor().dtype(), datum.tensor().dims());
  }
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
