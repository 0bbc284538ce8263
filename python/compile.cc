#include "atc/compile.h"

#include <string>
#include <utility>
#include <vector>

#include "python/bindings.h"
#include "python/values.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

// Returns the value of --output, which a config file may give.
nb::bytes CompileModel(const nb::list& flags, nb::handle model_bytes) {
  CompileOptions options;
  Borrower borrower;
  if (!model_bytes.is_none()) options.model_bytes = borrower.BorrowBytes(model_bytes);
  std::vector<std::pair<std::string, std::string>> settings;
  for (const nb::handle flag : flags) settings.emplace_back(FromBytes(flag[0]), FromBytes(flag[1]));
  const nb::object executable = nb::module_::import_("sys").attr("executable");
  const std::string interpreter =
      executable.is_none() ? ""
                           : FromBytes(nb::module_::import_("os").attr("fsencode")(executable));
  RunWithoutGil([&]() -> Status {
    RETURN_IF_ERROR(SetFlags(options, settings));
    if (options.python.empty()) options.python = interpreter;
    return Compile(options);
  });
  return nb::bytes(options.output.data(), options.output.size());
}

PYTHON_BINDINGS(module) {
  module.def("compile", &CompileModel, nb::arg("flags"), nb::arg("model_bytes").none());
}

}  // namespace
}  // namespace openatc::python
