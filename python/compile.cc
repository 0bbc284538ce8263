#include "atc/compile.h"

#include <string>
#include <utility>
#include <vector>

#include "python/bindings.h"
#include "python/values.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

void CompileModel(const nb::list& flags, nb::handle model_bytes) {
  CompileOptions options;
  Borrower borrower;
  if (!model_bytes.is_none()) options.model_bytes = borrower.BorrowBytes(model_bytes);
  std::vector<std::pair<std::string, std::string>> settings;
  for (const nb::handle flag : flags) settings.emplace_back(FromBytes(flag[0]), FromBytes(flag[1]));
  RunWithoutGil([&]() -> Status {
    for (const auto& [name, value] : settings) RETURN_IF_ERROR(SetFlag(options, name, value));
    return Compile(options);
  });
}

PYTHON_BINDINGS(module) {
  module.def("compile", &CompileModel, nb::arg("flags"), nb::arg("model_bytes").none());
}

}  // namespace
}  // namespace openatc::python
