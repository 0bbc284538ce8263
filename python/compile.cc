#include "atc/compile.h"

#include <string>
#include <utility>
#include <vector>

#include "atc/options/flags.h"
#include "python/bindings.h"
#include "python/values.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

// Each flag is a name and the items of its value. Returns the value of --output, which a config
// file may give.
nb::bytes CompileModel(const nb::list& flags, nb::handle model_bytes) {
  CompileOptions options;
  Borrower borrower;
  if (!model_bytes.is_none()) options.model_bytes = borrower.BorrowBytes(model_bytes);
  std::vector<std::pair<std::string, std::vector<std::string>>> lists;
  for (const nb::handle flag : flags) {
    std::vector<std::string>& items =
        lists.emplace_back(FromBytes(flag[0]), std::vector<std::string>()).second;
    for (const nb::handle item : flag[1]) items.push_back(FromBytes(item));
  }
  const nb::object executable = nb::module_::import_("sys").attr("executable");
  const std::string interpreter =
      executable.is_none() ? ""
                           : FromBytes(nb::module_::import_("os").attr("fsencode")(executable));
  RunWithoutGil([&]() -> Status {
    std::vector<std::pair<std::string, std::string>> settings;
    for (const auto& [name, items] : lists) {
      ASSIGN_OR_RETURN(const Flag* flag, FindFlag(name));
      ASSIGN_OR_RETURN(const std::string text, flag->Join(items));
      settings.emplace_back(name, text);
    }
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
