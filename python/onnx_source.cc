#include <map>
#include <set>
#include <string>
#include <vector>

#include "parser/onnx/declarations.h"
#include "python/bindings.h"
#include "python/values.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

nb::list DescribePorts(const std::vector<DeclaredPort>& ports) {
  nb::list rows;
  for (const DeclaredPort& port : ports) {
    nb::object shape = nb::none();
    if (port.shape) {
      nb::list dims;
      for (const DeclaredDim& dim : *port.shape) {
        dims.append(nb::make_tuple(dim.size, ToText(dim.name), ToText(dim.denotation)));
      }
      shape = dims;
    }
    rows.append(nb::make_tuple(ToText(port.name), ToText(port.type), shape));
  }
  return rows;
}

nb::tuple Declared(nb::handle model) {
  Borrower borrower;
  const std::string_view bytes = borrower.BorrowBytes(model);
  Declarations declared;
  RunWithoutGil([&]() -> Status {
    ASSIGN_OR_RETURN(declared, ReadDeclarations(bytes));
    return OkStatus();
  });
  nb::list locations;
  for (const std::string& location : declared.external_data) locations.append(ToText(location));
  return nb::make_tuple(DescribePorts(declared.inputs), DescribePorts(declared.overridable),
                        DescribePorts(declared.outputs), locations, declared.has_model_version);
}

// Each of `shapes` is an input's name and its dims, and each dim a size and a name.
nb::bytes Redeclared(nb::handle model, const nb::list& fed, const nb::list& shapes) {
  Borrower borrower;
  const std::string_view bytes = borrower.BorrowBytes(model);
  std::set<std::string> names;
  for (const nb::handle name : fed) names.insert(FromBytes(name));
  std::map<std::string, std::vector<DeclaredDim>> dims;
  for (const nb::handle input : shapes) {
    std::vector<DeclaredDim>& shape = dims[FromBytes(input[0])];
    for (const nb::handle dim : input[1]) {
      shape.push_back({.size = nb::cast<int64_t>(dim[0]), .name = FromBytes(dim[1])});
    }
  }
  std::string edited;
  RunWithoutGil([&]() -> Status {
    ASSIGN_OR_RETURN(edited, RedeclareInputs(bytes, names, dims));
    return OkStatus();
  });
  return nb::bytes(edited.data(), edited.size());
}

PYTHON_BINDINGS(module) {
  module.def("onnx_declarations", &Declared);
  module.def("redeclare_inputs", &Redeclared);
}

}  // namespace
}  // namespace openatc::python
