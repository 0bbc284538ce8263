#include "atc/options/flags.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <set>
#include <utility>

#include "atc/options/config/config.h"
#include "atc/options/values.h"
#include "base/log.h"
#include "base/suggest.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;
using enum Flag::Type;

Status CheckTogether(const CompileOptions& options) {
  if (options.calibration_percentile && options.calibration_method != RangeMethod::kPercentile) {
    return Invalid("this --calibration_method has no percentile")
        .At("--calibration_percentile")
        .Fix("drop one of the two flags");
  }
  if (options.calibration_data.empty() &&
      (options.accuracy_floor || !options.accuracy_report.empty())) {
    return Invalid("there is no data on which to measure the accuracy")
        .At(options.accuracy_floor ? "--accuracy_floor" : "--accuracy_report")
        .Fix("add --calibration_data=FOLDER");
  }
  return OkStatus();
}

}  // namespace

Result<std::string> Flag::Join(ArrayRef<std::string> items) const {
  if (items.size() <= 1 || type == kPaths || type == kList || type == kCommaList) {
    return llvm::join(items, type == kCommaList ? "," : ";");
  }
  return Invalid("it takes one value, not a list of {}", items.size())
      .At(fmt::format("--{}", name))
      .Fix("keep one");
}

std::vector<std::string> Flag::Split(std::string_view text, const fs::path& folder) const {
  if (text.empty()) return {};
  if (type == kList) return SplitList(text, ";");
  if (type == kCommaList) return SplitList(text, ",; \t");
  std::vector<std::string> items = {std::string(text)};
  // A file's own name may have a semicolon.
  if (std::error_code absent; type == kPaths && !fs::exists(folder / text, absent)) {
    items = SplitList(text, ";");
  }
  if (type == kPath || type == kPaths || (type == kProgram && fs::path(text).has_parent_path())) {
    for (std::string& item : items) item = folder / item;
  }
  return items;
}

Status Flag::Set(CompileOptions& options, ArrayRef<std::string> items) const {
  if (items.empty()) return OkStatus();
  const std::string spelled = fmt::format("--{}", name);
  if (is_ignored) options.ignored_flags.push_back(spelled);
  return store(options, items).At(spelled);
}

ArrayRef<Flag> AllFlags() {
  static const auto* const all = [] {
    auto* flags = new std::vector<Flag>;
    for (const FlagGroup& group : FlagGroups()) llvm::append_range(*flags, group.flags);
    return flags;
  }();
  return *all;
}

Result<const Flag*> FindFlag(std::string_view name) {
  std::string spelled(name);
  std::ranges::replace(spelled, '-', '_');
  std::vector<std::string> known;
  for (const Flag& flag : AllFlags()) {
    if (spelled == known.emplace_back(flag.name)) return &flag;
  }
  const std::optional<std::string> nearest = NearestName(spelled, known);
  return Invalid("there is no flag --{}", name)
      .Fix(nearest ? fmt::format("did you mean --{}?", *nearest) : "atc --help lists the flags");
}

void NoteIgnoredFlags(const CompileOptions& options) {
  if (options.ignored_flags.empty()) return;
  Note(fmt::format("ignoring {}: the target is the CPU, which computes in the model's own types",
                   llvm::join(options.ignored_flags, ", ")));
}

Status SetFlag(CompileOptions& options, std::string_view name, std::string_view value) {
  ASSIGN_OR_RETURN(const Flag* flag, FindFlag(name));
  return flag->Set(options, flag->Split(value));
}

Status SetFlags(CompileOptions& options, ArrayRef<std::pair<std::string, std::string>> flags) {
  std::set<std::string> given;
  for (const auto& [name, value] : flags) {
    RETURN_IF_ERROR(SetFlag(options, name, value));
    given.insert((*FindFlag(name))->name);
  }
  if (!options.config.empty()) RETURN_IF_ERROR(ApplyConfigFile(given, options));
  if (!options.weight.empty() && FrameworkOf(options) != Framework::kCaffe) {
    options.ignored_flags.emplace_back("--weight");
  }
  return WithConfigPlace(CheckTogether(options), options);
}

Framework FrameworkOf(const CompileOptions& options) {
  const std::string suffix = llvm::StringRef(fs::path(options.model).extension().native()).lower();
  const bool is_caffe = suffix == ".prototxt" || suffix == ".caffemodel" ||
                        (!options.weight.empty() && suffix != ".onnx");
  return options.framework.value_or(is_caffe ? Framework::kCaffe : Framework::kOnnx);
}

}  // namespace openatc
