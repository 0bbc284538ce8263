// opptool new: writes a package for the operators that a model lacks.
#include <filesystem>

#include "base/file.h"
#include "base/log.h"
#include "base/shell_quote.h"
#include "parser/caffe/parser.h"
#include "parser/onnx/missing_nodes.h"
#include "tools/opptool/command.h"
#include "tools/opptool/scaffold/claims.h"
#include "tools/opptool/scaffold/style.h"

namespace openatc::opptool {
namespace {

namespace fs = std::filesystem;

// Writes nothing if any of the names is taken, even by a link that leads nowhere.
Status WriteNewFiles(const fs::path& folder, const scaffold::Files& files) {
  std::error_code error;
  scaffold::Lines taken;
  for (const scaffold::File& file : files) {
    if (fs::exists(fs::symlink_status(folder / file.name, error))) taken.push_back(file.name);
  }
  if (!taken.empty()) {
    return Invalid("it has {} already, so nothing was written", scaffold::Join(taken, ", "))
        .At(folder.string())
        .Fix("name another folder. With --package, the operators that are done are left out");
  }
  RETURN_IF_ERROR(MakeDirectories(folder));
  for (const scaffold::File& file : files) {
    RETURN_IF_ERROR(WriteFile(folder / file.name, file.text));
    if (!file.name.ends_with(".sh")) continue;
    fs::permissions(folder / file.name, fs::perms::owner_exec, fs::perm_options::add, error);
  }
  return OkStatus();
}

Result<std::vector<MissingNode>> FindNodes(const CompileOptions& options,
                                           const scaffold::Style& style) {
  if (FrameworkOf(options) != Framework::kCaffe) {
    return FindMissingNodes(options.model, options.resolver);
  }
  ASSIGN_OR_RETURN(
      const std::vector<MissingNode> layers,
      FindMissingLayers({.path = options.model, .resolver = options.resolver}, options.weight));
  if (options.weight.empty() && !layers.empty()) {
    Note("without --weight, a layer gets no inputs for the blobs that it has learned");
  }
  Result<std::vector<MissingNode>> served = scaffold::ServedLayers(style, layers);
  RETURN_IF_ERROR(served.status().At(options.model));
  return served;
}

Status New(const Arguments& arguments) {
  const std::string model = arguments.Get("model");
  if (model.empty() || arguments.words.size() != 1 || arguments.words[0].empty()) {
    return Invalid("it takes a model and one folder")
        .At("opptool new")
        .Fix("write opptool new --model=net.onnx DIR");
  }
  const fs::path folder = arguments.words[0];
  ASSIGN_OR_RETURN(const scaffold::Style* style, scaffold::FindStyle(arguments.Get("style", "ge")));
  ASSIGN_OR_RETURN(const Environment environment, LoadOperators(arguments));
  ASSIGN_OR_RETURN(const std::vector<MissingNode> nodes, FindNodes(environment.options, *style));
  if (nodes.empty()) {
    return Invalid("it lacks no operator: each is built in, or in a package that is loaded")
        .At(model)
        .Fix("compile it with atc, or take the package off ASCEND_CUSTOM_OPP_PATH");
  }
  auto ops = scaffold::MergeNodes(nodes, /*sees_outputs=*/!style->has_python);
  RETURN_IF_ERROR(ops.status().At(model));
  RETURN_IF_ERROR(scaffold::AddClaims(arguments.All("claim"), *ops).At(model));
  const auto files = scaffold::PackageFiles(*style, *ops);
  RETURN_IF_ERROR(files.status().At(model));
  RETURN_IF_ERROR(WriteNewFiles(folder, *files));

  fmt::print("Wrote a package of {} to {}. The arithmetic is left, in:\n", style->description,
             folder.string());
  for (const scaffold::File& file : *files) {
    for (const std::string& function : file.unwritten) {
      fmt::print("  {}: {}\n", (folder / file.name).string(), function);
    }
  }
  fmt::print(
      "Then, as its README says:\n  cd {}\n  cmake -S . -B build && cmake --build build && "
      "cmake --install build --prefix package\n  ./test.sh\n",
      ShellQuote(folder.string()));
  if (!arguments.Has("claim") && style->name != "expansion") {
    fmt::print(
        "An operator that is pure or elementwise, works in place or takes channels-last is\n"
        "optimised like a built-in one if it says so: see --claim, and the README.\n");
  }
  return OkStatus();
}

}  // namespace

Command NewCommand() {
  return {
      "new",
      {"--model=FILE [--weight=FILE] [--style=NAME] [--claim=CLAIMS] DIR"},
      "Writes a package for the operators that a model lacks, with all but the arithmetic.",
      {{"model", "FILE", "an ONNX model, or a Caffe network's prototxt"},
       {"weight", "FILE", "the Caffe network's weights"},
       {"style", "NAME", "ge (the default), aicpu, horizon, dali, itex, python or expansion", false,
        "ge aicpu horizon dali itex python expansion"},
       {"claim", "[TYPE:]CLAIMS", "any of pure,elementwise,in_place,channels_last; may be repeated",
        true, "pure elementwise in_place channels_last"},
       kPackageFlag,
       kPythonFilesFlag,
       kPythonFlag},
      {"--model=net.onnx custom_ops", "--model=net.onnx --style=expansion custom_ops",
       "--model=net.onnx --claim=pure --claim=Snake:elementwise,in_place custom_ops",
       "--model=net.prototxt --weight=net.caffemodel custom_ops"},
      New};
}

}  // namespace openatc::opptool
