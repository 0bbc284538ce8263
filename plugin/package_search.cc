#include "plugin/package_search.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/text_file.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;

std::string PlatformFolder() {
  utsname system{};
  uname(&system);
  return std::string("lib/linux/") + system.machine;
}

bool IsFolder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(path, error);
}

std::vector<std::string> Split(llvm::StringRef text, char separator) {
  llvm::SmallVector<llvm::StringRef> pieces;
  text.split(pieces, separator);
  std::vector<std::string> words;
  for (const llvm::StringRef piece : pieces) {
    if (!piece.trim().empty()) words.push_back(piece.trim().str());
  }
  return words;
}

void AddLibraries(const fs::path& folder, bool are_parser_plugins, PackageFolder& package) {
  const Result<std::vector<fs::path>> paths = ListFiles(folder, {".so"});
  if (!paths.ok()) {
    package.fault = paths.status().cause();
    return;
  }
  for (const fs::path& path : *paths) {
    // CANN's libopsproto.so is a link to the runtime itself.
    if (std::error_code error; fs::canonical(path, error).filename() == "libopenatc.so") continue;
    package.libraries.push_back({path, are_parser_plugins});
  }
}

// `inner` is the folder that the older layout puts below each kind's own.
PackageFolder ReadPackage(const fs::path& given, const fs::path& inner = {}) {
  std::error_code error;
  fs::path root = fs::weakly_canonical(fs::absolute(given, error), error);
  if (error) root = given;
  PackageFolder package{.path = root, .exists = IsFolder(root)};
  const fs::path prototypes = root / "op_proto" / inner;
  const fs::path platform = PlatformFolder();
  AddLibraries(IsFolder(prototypes / platform) ? prototypes / platform : prototypes, false,
               package);
  AddLibraries(root / "op_graph" / inner / platform, false, package);
  AddLibraries(root / "op_impl" / inner / "cpu/aicpu_kernel/impl", false, package);
  for (const char* framework : {"", "onnx", "caffe"}) {
    AddLibraries(root / "framework" / inner / framework, true, package);
  }
  AddLibraries(root / "custom_fusion_passes" / inner, true, package);
  return package;
}

// From the line "load_priority=a,b".
Result<std::vector<std::string>> ReadVendorNames(const fs::path& config) {
  ASSIGN_OR_RETURN(const std::string text, ReadPlainText(config));
  bool has_other_lines = false;
  for (const llvm::StringRef line : Split(text, '\n')) {
    const llvm::StringRef content = line.take_front(line.find_first_of("#;"));
    const auto [key, value] = content.split('=');
    if (!key.trim().equals_insensitive("load_priority")) {
      has_other_lines |= !content.empty();
      continue;
    }
    std::vector<std::string> names;
    for (const llvm::StringRef name : Split(value, ',')) {
      if (const Status odd = RefuseCurlyQuote(name); !odd.ok())
        return Invalid("the name {}: {}", name.str(), odd.cause());
      if (const llvm::StringRef bare = name.trim("\"' \t"); !bare.empty())
        names.push_back(bare.str());
    }
    return names;
  }
  if (has_other_lines) return Invalid("it has no line such as load_priority=a,b");
  return std::vector<std::string>();
}

void AddVendors(const fs::path& vendors, std::vector<PackageFolder>& packages) {
  const fs::path config = vendors / "config.ini";
  const Result<std::vector<std::string>> names = ReadVendorNames(config);
  if (names.ok()) {
    for (const std::string& name : *names) packages.push_back(ReadPackage(vendors / name));
  } else if (names.status().code() != Code::kNotFound) {
    packages.push_back(
        {.path = vendors,
         .fault = fmt::format("cannot read {}: {}", config.string(), names.status().cause())});
  }
}

}  // namespace

Result<std::vector<fs::path>> ListFiles(const fs::path& folder,
                                        std::initializer_list<std::string_view> extensions) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    // An archive from macOS leaves a "._NAME" of attributes beside each file.
    if (path.filename().native().starts_with("._") || IsFolder(path)) continue;
    if (std::ranges::count(extensions, path.extension().native()) > 0) paths.push_back(path);
  }
  if (error && error != std::errc::no_such_file_or_directory &&
      error != std::errc::not_a_directory) {
    return Error(Code::kIo, "cannot read {}: {}", folder.string(), error.message());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<PackageFolder> FindPackages() {
  std::vector<PackageFolder> packages;
  if (const char* custom = std::getenv("ASCEND_CUSTOM_OPP_PATH")) {
    for (const std::string& folder : Split(custom, ':')) packages.push_back(ReadPackage(folder));
  }
  const char* opp = std::getenv("ASCEND_OPP_PATH");
  if (opp == nullptr || *opp == '\0') return packages;
  const fs::path root = opp;
  AddVendors(root / "vendors", packages);
  packages.push_back(IsFolder(root / "built-in") ? ReadPackage(root / "built-in")
                                                 : ReadPackage(root, "custom"));
  return packages;
}

PackageFolder FindPackageAt(const std::string& path) {
  PackageFolder package = ReadPackage(path);
  std::error_code error;
  if (fs::is_regular_file(package.path, error)) {
    return {.path = fs::path(package.path).parent_path(),
            .exists = true,
            .libraries = {{.path = package.path}}};
  }
  if (package.libraries.empty()) AddLibraries(package.path, false, package);
  return package;
}

std::string DescribePackageLayout() {
  return "parser plugins in framework/onnx/ and operators in op_graph/" + PlatformFolder() + "/";
}

}  // namespace openatc
