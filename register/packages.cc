#include "register/packages.h"

#include <sys/stat.h>

#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/log.h"
#include "openatc/interface_version.h"
#include "register/ge/catalog.h"
#include "register/ge/parser_plugin.h"
#include "register/package_search.h"
#include "register/shared_object.h"

namespace openatc {
namespace {

thread_local const std::string* loading_library = nullptr;

// The outcome of the latest search. Registries read it while a library loads, so it has a lock of
// its own.
struct Search {
  std::map<std::string, int, std::less<>> ranks;
  std::string description;
};

struct SharedSearch {
  std::mutex mutex;
  Search latest;
  std::map<std::string, std::string, std::less<>> labels;
};

SharedSearch& Shared() {
  static auto* const shared = new SharedSearch;
  return *shared;
}

Status CheckInterfaceVersion(const std::string& path) {
  ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
  ASSIGN_OR_RETURN(const uint32_t version, ReadInterfaceVersion(file.bytes()));
  if (version <= OPENATC_INTERFACE_VERSION) return OkStatus();
  return Unsupported(
      "it was built for plugin interface version {}, and this OpenATC has version {}; upgrade "
      "OpenATC, or rebuild the package against it",
      version, OPENATC_INTERFACE_VERSION);
}

// Libraries are never unloaded, since models in memory run their code. One is known by its file,
// so that a rebuilt one is loaded afresh, and one with two paths is loaded once.
class Loader {
 public:
  void Load(PackageUse use) {
    const std::lock_guard lock(mutex_);
    Search search;
    std::vector<std::string> warnings;
    for (const PackageFolder& package : FindPackages()) {
      search.description += fmt::format("    {}{}\n", package.path, Remark(package));
      for (const LibraryFile& file : package.libraries) {
        const Status status = Add(package, file, use, search);
        if (status.ok()) continue;
        warnings.push_back(fmt::format("cannot load {}: {}", file.path, status.cause()));
        search.description += fmt::format("      {}\n", warnings.back());
      }
    }
    Install(std::move(search));
    for (std::string& clash : PublishGeOperators()) warnings.push_back(std::move(clash));
    if (use == PackageUse::kCompile) {
      for (std::string& clash : ParserPluginClashes()) warnings.push_back(std::move(clash));
    }
    for (const std::string& warning : warnings) {
      if (warned_.insert(warning).second) Warn(warning);
    }
  }

 private:
  using FileId = std::pair<dev_t, ino_t>;

  static std::string Remark(const PackageFolder& package) {
    if (!package.exists) return " (no such folder)";
    if (!package.libraries.empty()) return "";
    return fmt::format(" (no libraries: a package has {})", DescribePackageLayout());
  }

  Status Add(const PackageFolder& package, const LibraryFile& file, PackageUse use,
             Search& search) {
    struct stat info{};
    const bool exists = stat(file.path.c_str(), &info) == 0;
    auto known = exists ? names_.find({info.st_dev, info.st_ino}) : names_.end();
    if (known == names_.end()) {
      if (file.is_parser_plugin && use == PackageUse::kRun) return OkStatus();
      ASSIGN_OR_RETURN(std::string name, Open(file.path));
      SetLabel(name, package, file);
      known = names_.emplace(FileId(info.st_dev, info.st_ino), std::move(name)).first;
    }
    search.ranks.emplace(known->second, static_cast<int>(search.ranks.size()));
    return OkStatus();
  }

  // Returns the name that the library's registrations carry.
  Result<std::string> Open(const std::string& path) {
    RETURN_IF_ERROR(CheckInterfaceVersion(path));
    const std::string name = RespellPath(path, loads_[path]);
    loading_library = &name;
    const Result<void*> handle = OpenSharedObject(name);
    loading_library = nullptr;
    if (!handle.ok()) return handle.status();
    ++loads_[path];
    return name;
  }

  static void SetLabel(const std::string& name, const PackageFolder& package,
                       const LibraryFile& file) {
    const auto last = [](const std::string& path) { return path.substr(path.rfind('/') + 1); };
    const std::lock_guard lock(Shared().mutex);
    Shared().labels[name] = last(package.path) + "/" + last(file.path);
  }

  void Install(Search search) {
    const std::lock_guard lock(Shared().mutex);
    if (search.description != Shared().latest.description) warned_.clear();
    Shared().latest = std::move(search);
  }

  std::mutex mutex_;
  std::map<FileId, std::string> names_;
  std::map<std::string, uint64_t> loads_;  // by path
  std::set<std::string> warned_;           // since the search last changed
};

}  // namespace

Status LoadPackages(PackageUse use) {
  static auto* const loader = new Loader;
  loader->Load(use);
  return OkStatus();
}

std::string LoadingLibrary() { return loading_library == nullptr ? "" : *loading_library; }

std::optional<int> LibraryRank(std::string_view library) {
  if (library.empty()) return std::numeric_limits<int>::max();
  const std::lock_guard lock(Shared().mutex);
  const auto rank = Shared().latest.ranks.find(library);
  if (rank == Shared().latest.ranks.end()) return std::nullopt;
  return rank->second;
}

std::string DescribePackageSearch() {
  const std::lock_guard lock(Shared().mutex);
  const std::string& folders = Shared().latest.description;
  if (folders.empty()) return "  folders searched: none, since ASCEND_CUSTOM_OPP_PATH is not set";
  return "  folders searched:\n" + folders.substr(0, folders.size() - 1);
}

std::string PackageLabel(std::string_view library) {
  const std::lock_guard lock(Shared().mutex);
  const auto label = Shared().labels.find(library);
  return label == Shared().labels.end() ? "the application" : label->second;
}

}  // namespace openatc
