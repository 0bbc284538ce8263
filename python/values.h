// Values between Python and C++, in the plain form that openatc/_values.py makes and reads:
//
//   tensor    (element type, dims, data), with data a buffer or, for strings, a list of bytes
//   map       (keys, values), both tensors
//   sequence  a list
//   nothing   None
//
// An array of one of NumPy's own number types can skip that form, since a short run takes less time
// than Python needs to make it.
#pragma once

#include <nanobind/nanobind.h>

#include <forward_list>
#include <optional>
#include <string_view>

#include "base/status.h"
#include "graph/data/datum.h"

namespace openatc::python {

// Holds the memory of Python objects in place while the GIL is released. It must be destroyed
// with the GIL held.
class Borrower {
 public:
  Borrower() = default;
  Borrower(const Borrower&) = delete;
  Borrower& operator=(const Borrower&) = delete;
  ~Borrower();

  std::string_view BorrowBytes(nanobind::handle buffer);
  Result<Datum> BorrowValue(nanobind::handle value);
  // Nothing unless it is an aligned array of `dtype`, and NumPy has that type itself. A strided
  // NumPy array is copied.
  std::optional<Tensor> BorrowArray(nanobind::handle array, DType dtype);

 private:
  Result<Tensor> BorrowTensor(nanobind::handle tensor);

  // Null, with a Python error set, if the object has no such buffer.
  const Py_buffer* Hold(nanobind::handle object, int flags);

  std::forward_list<Py_buffer> buffers_;
};

// The result shares the datum's memory.
nanobind::object ToPython(const Datum& datum);

// Names in a model may be any bytes. Those that are not UTF-8 go as surrogates, as file names do.
nanobind::str ToText(std::string_view bytes);

}  // namespace openatc::python
