#include "atc/calibrate/data_files.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <system_error>

#include "base/log.h"
#include "feeds/image_sample.h"
#include "feeds/npz.h"
#include "runtime/input_check.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

// Any bytes pass for bare elements, so only a suffix can say that a file holds them.
constexpr std::string_view kArraySuffixes[] = {".npy", ".npz",  ".pb",   ".bin",    ".raw",
                                               ".rgb", ".bgr",  ".rgbp", ".bgrp",   ".gray",
                                               ".yuv", ".nv12", ".f32",  ".rgbchw", ".bgrchw"};
constexpr std::string_view kKindsOfData =
    "give .npy, .npz, .pb or image files, or bare elements in .bin or .raw files";
constexpr size_t kMaxNamedFiles = 10;

std::string SuffixOf(const fs::path& file) { return StringRef(file.extension().native()).lower(); }

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

// What file managers and archivers leave in folders.
bool IsLitter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" ||
         name == "desktop.ini";
}

bool IsSample(const std::string& file) {
  return IsImageName(file) || llvm::is_contained(kArraySuffixes, SuffixOf(file));
}

// The first by name, and the rest counted by suffix.
std::string Enumerate(ArrayRef<std::string> files) {
  std::string text = llvm::join(files.take_front(kMaxNamedFiles), ", ");
  std::map<std::string, int> counts;
  for (size_t i = kMaxNamedFiles; i < files.size(); ++i) ++counts[SuffixOf(files[i])];
  for (const auto& [suffix, count] : counts) {
    text += fmt::format(", {} more {}", count, suffix.empty() ? "without a suffix" : "*" + suffix);
  }
  return text;
}

// The file itself, or those in the folder and below it, by name.
Result<std::vector<std::string>> ListFiles(const std::string& location) {
  std::error_code error;
  if (fs::is_regular_file(location, error)) {
    if (IsSample(location)) return std::vector{location};
    return Invalid("its suffix does not say what the file holds").At(location).Fix(kKindsOfData);
  }
  std::vector<std::string> files;
  std::vector<std::string> others;
  for (fs::recursive_directory_iterator entry(
           location, fs::directory_options::follow_directory_symlink, error);
       !error && entry != fs::end(entry); entry.increment(error)) {
    std::error_code unreadable;  // which reading the file will report
    if (IsLitter(entry->path().filename())) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(unreadable)) {
      (IsSample(entry->path()) ? files : others).push_back(entry->path());
    }
  }
  if (error) {
    return Error(Code::kIo, "the calibration data cannot be read: {}", error.message())
        .At(location)
        .Fix("name a folder of sample inputs");
  }
  llvm::sort(files);
  llvm::sort(others);
  if (files.empty()) {
    return Invalid("the folder is empty of calibration data{}",
                   others.empty() ? "" : ": it has only " + Enumerate(others))
        .At(location)
        .Fix(kKindsOfData);
  }
  if (!others.empty()) Note("skipping what is no sample by its suffix: " + Enumerate(others));
  return files;
}

// The folder or the .npy file in `folder` that has the input's name.
std::optional<std::string> PlaceOfInput(const std::string& folder, const Value& input) {
  // A name from the model must not lead out of the folder.
  std::string name = input.name;
  std::replace(name.begin(), name.end(), '/', '_');
  for (const char* suffix : {"", ".npy"}) {
    const fs::path path = fs::path(folder) / (name + suffix);
    if (!name.empty() && !name.starts_with('.') && Exists(path)) return path;
  }
  return std::nullopt;
}

Result<std::vector<FileGroup>> PairFiles(ArrayRef<std::string> places) {
  std::vector<FileGroup> groups;
  for (const std::string& place : places) {
    ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFiles(place));
    if (!groups.empty() && groups.size() != files.size()) {
      return Invalid("it has {} files, but {} has {}", files.size(), places[0], groups.size())
          .At(place)
          .Fix("give each input one file for each sample; they are paired in the order of names");
    }
    groups.resize(files.size());
    for (size_t i = 0; i < files.size(); ++i) groups[i].push_back(files[i]);
  }
  return groups;
}

}  // namespace

Result<std::vector<FileGroup>> FindDataFiles(ArrayRef<std::string> locations, const Graph& graph) {
  const ArrayRef<Value*> inputs = graph.inputs();
  if (locations.size() > 1) {
    if (locations.size() == inputs.size()) return PairFiles(locations);
    return Invalid("{} folders are given, for {} inputs", locations.size(), inputs.size())
        .At("--calibration_data")
        .Fix("give one for each of these: " + DescribeInputs(graph));
  }
  const std::string& location = locations[0];
  std::vector<std::string> places;
  for (const Value* input : inputs) {
    if (const auto place = PlaceOfInput(location, *input)) places.push_back(*place);
  }
  if (inputs.size() > 1 && places.size() == inputs.size()) return PairFiles(places);

  ASSIGN_OR_RETURN(const std::vector<FileGroup> groups, PairFiles({location}));
  for (const FileGroup& group : groups) {
    if (inputs.size() == 1 || IsArchiveName(group[0])) continue;
    return Invalid("the file holds one array, and the model has {} inputs", inputs.size())
        .At(group[0])
        .Fix("give .npz files, or a subfolder named after each input: " + DescribeInputs(graph));
  }
  return groups;
}

}  // namespace openatc
