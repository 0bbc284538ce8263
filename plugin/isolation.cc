#include "plugin/isolation.h"

#include <dlfcn.h>

#include <set>

#include "base/file.h"
#include "plugin/elf_links.h"
#include "plugin/packages.h"
#include "plugin/shared_object.h"

namespace openatc {

namespace fs = std::filesystem;

Result<Isolation::Library> Isolation::Prepare(const fs::path& file, const fs::path& package,
                                              std::vector<std::unique_ptr<CodeFile>>& copies) {
  const auto [entry, is_new] = by_stamp_.try_emplace(FileStamp(file));
  Library& library = entry->second;
  if (!is_new) return library;
  ASSIGN_OR_RETURN(const MappedFile image, MappedFile::Open(file));
  RETURN_IF_ERROR(CheckInterfaceVersion(image.bytes()));
  library.name = library.path = RespellPath(file.native(), builds_[file]++);
  // The linker explains what is wrong with a file that has no links.
  Result<ElfLinks> links = ReadLinks(image.bytes());
  if (!links.ok()) return library;
  library.is_for_onnxruntime = IsForOnnxRuntime(image.bytes());
  bool needs_copy = library.is_for_onnxruntime;
  if (!needs_copy && dlopen(library.path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return library;

  std::map<std::string, std::string> renamed;
  std::set<std::string> dependencies;
  // A library beside it may answer to a name, just by having been opened first.
  links->search_path.emplace_back("$ORIGIN");
  for (const std::string& name : links->needed) {
    const fs::path found = links->Find(name, file.parent_path());
    if (ComesWithTheRuntime(name) || !found.native().starts_with((package / "").native())) continue;
    const Result<Library> dependency = Prepare(found, package, copies);
    if (!dependency.ok()) {
      return Error(dependency.status().code(), "{}: {}", name, dependency.status().cause());
    }
    dependencies.insert(dependency->name);
    renamed[name] = dependency->path;
    needs_copy |= dependency->path != dependency->name ||
                  dependency->name != by_name_.emplace(name, dependency->name).first->second;
  }
  by_name_.emplace(file.filename(), library.name);
  for (const std::string& symbol : ProcessWideStatics(image.bytes())) {
    if (library.is_for_onnxruntime) break;
    const std::string& first = statics_.emplace(symbol, library.name).first->second;
    needs_copy |= first != library.name && !dependencies.contains(first);
  }
  if (!needs_copy) return library;

  ASSIGN_OR_RETURN(copies.emplace_back(), CodeFile::Create());
  library.path = copies.back()->path();
  ASSIGN_OR_RETURN(const std::string copy,
                   Relink(image.bytes(), library.path, renamed, file.parent_path()));
  RETURN_IF_ERROR(copies.back()->Append(copy));
  return library;
}

}  // namespace openatc
