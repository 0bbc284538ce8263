// Writes the files of openatc.dump as `omtool run --dump` writes its own.
#include <filesystem>

#include "base/command_files.h"
#include "base/result_folder.h"
#include "python/bindings.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

// `files` yields names with contents, so that only one is in memory at a time.
void WriteDump(nb::handle folder, const nb::list& inputs, nb::handle files) {
  const CommandFiles command;
  for (const nb::handle input : inputs) CommandFiles::AddInput(FromBytes(input));
  const std::filesystem::path path = FromBytes(folder);
  RunWithoutGil([&] { return StartTensorDump(path); });
  for (const nb::handle file : files) {
    RaiseIfError(WriteResult(path / FromBytes(file[0]), FromBytes(file[1])));
  }
}

PYTHON_BINDINGS(module) {
  module.def("write_dump", &WriteDump, nb::arg("folder"), nb::arg("inputs"), nb::arg("files"));
}

}  // namespace
}  // namespace openatc::python
