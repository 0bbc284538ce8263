// The table of styles, and the files that every package has.
#include <algorithm>

#include "base/quote.h"
#include "base/suggest.h"
#include "tools/opptool/scaffold/style.h"

namespace openatc::scaffold {
namespace {

constexpr Style kStyles[] = {
    {"ge", GeFiles, "GE custom operators"},
    {"aicpu", AiCpuFiles, "AI CPU kernels"},
    {"horizon", HorizonFiles, "Horizon layers, each in C++ and in Python"},
    {"dali", DaliFiles, "DALI operators"},
    {"itex", ItexFiles, "ITEX operators"},
    {"python", PythonStyleFiles, "Python operators"},
    {"expansion", ExpansionFiles, "expansions into built-in operators"},
};

struct Target {
  Library library;
  std::string_view name;
  std::string_view folder;
};

constexpr Target kTargets[] = {
    {Library::kPrototypes, "custom_prototypes", "op_proto"},
    {Library::kKernels, "custom_kernels", "op_graph/lib/linux/${CMAKE_SYSTEM_PROCESSOR}"},
    {Library::kAiCpuKernels, "custom_kernels", "op_impl/cpu/aicpu_kernel/impl"},
    {Library::kParsers, "custom_parsers", "framework/onnx"},
};

constexpr std::string_view kCMake = R"text(
# `cmake --install` lays out the package.
cmake_minimum_required(VERSION 3.16)
project(CustomOperators LANGUAGES @LANGUAGES@)
@TARGETS@
)text";

constexpr std::string_view kCppSetUp = R"text(
find_package(OpenATC REQUIRED)
link_libraries(OpenATC::openatc)
set(CMAKE_CXX_STANDARD 17)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif())text";

constexpr std::string_view kReadme = R"text(
# Custom operators

A package of @DESCRIPTION@, for:

@OPERATORS@

## What is left to write

| File | Function |
|---|---|
@UNWRITTEN@

Ports, attributes and shapes are read from the model's nodes. Comments say what is a guess.

## Build, test and use

In this folder, with OpenATC's `set_env.sh` sourced:

```sh
cmake -S . -B build && cmake --build build && cmake --install build --prefix package
./test.sh
export ASCEND_CUSTOM_OPP_PATH=$PWD/package
atc --model=MODEL.onnx --framework=5 --output=model@FLAGS@
```

@RUNNING@
)text";

Lines NamesIn(const Files& files, Library library) {
  Lines names;
  for (const File& file : files) {
    if (file.library == library) names.push_back(file.name);
  }
  return names;
}

File CMakeFile(const Files& files) {
  Lines parts;
  for (const Target& target : kTargets) {
    const Lines sources = NamesIn(files, target.library);
    if (sources.empty()) continue;
    parts.push_back(
        fmt::format("\nadd_library({0} SHARED\n  {1})\ninstall(TARGETS {0} DESTINATION {2})",
                    target.name, Join(sources, "\n  "), target.folder));
  }
  const bool has_cpp = !parts.empty();
  if (has_cpp) parts.insert(parts.begin(), Fill(kCppSetUp, {}));
  for (const std::string& name : NamesIn(files, Library::kPython)) {
    parts.push_back(fmt::format("\ninstall(FILES {} DESTINATION python)", name));
  }
  return {"CMakeLists.txt",
          Fill(kCMake, {{"LANGUAGES", has_cpp ? "CXX" : "NONE"}, {"TARGETS", Join(parts)}})};
}

File Readme(const Style& style, Operators ops, const Files& files) {
  Lines operators;
  for (const OperatorSpec& op : ops) operators.push_back(fmt::format("- `{}`", op.Title()));
  Lines unwritten;
  for (const File& file : files) {
    for (const std::string& function : file.unwritten) {
      unwritten.push_back(fmt::format("| `{}` | `{}` |", file.name, function));
    }
  }
  std::string running = "The model needs the package on `ASCEND_CUSTOM_OPP_PATH` wherever it runs.";
  if (style.write == ExpansionFiles) running = "The model then runs without the package.";
  if (style.write == PythonStyleFiles) {
    running = "The model runs in Python, after `openatc.load_operators(\"operators.py\")`.";
  }
  const bool has_python = !NamesIn(files, Library::kPython).empty();
  return {"README.md",
          Fill(kReadme, {{"DESCRIPTION", std::string(style.description)},
                         {"OPERATORS", Join(operators)},
                         {"UNWRITTEN", Join(unwritten)},
                         {"FLAGS", has_python ? " --op_register_files=operators.py" : ""},
                         {"RUNNING", running}})};
}

}  // namespace

Result<const Style*> FindStyle(std::string_view name) {
  Lines names;
  for (const Style& style : kStyles) {
    if (names.emplace_back(style.name) == name) return &style;
  }
  return Invalid("there is no style {}", Quote(name))
      .At("--style")
      .Fix(Suggest(name, names, "styles"));
}

Result<Files> PackageFiles(const Style& style, Operators ops) {
  ASSIGN_OR_RETURN(Files files, style.write(ops));
  if (!NamesIn(files, Library::kParsers).empty()) files.push_back(AttributesHeader(ops));
  ASSIGN_OR_RETURN(const Files test, TestFiles(style, ops));
  llvm::append_range(files, test);
  files.push_back(CMakeFile(files));
  files.push_back(Readme(style, ops, files));
  return files;
}

}  // namespace openatc::scaffold
