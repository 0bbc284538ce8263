#include "plugin/shared_object.h"

#include <dlfcn.h>
#include <link.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/file_kind.h"
#include "openatc/fork_safe.h"
#include "openatc/interface_version.h"
#include "openatc/onnxruntime_c.h"
#include "plugin/code_file.h"
#include "plugin/elf_file.h"
#include "plugin/link_stub.h"

namespace openatc {
namespace {

uint32_t NewestVersionIn(Elf_Data* notes) {
  uint32_t newest = 0;
  GElf_Nhdr head;
  size_t owner = 0;
  size_t content = 0;
  for (size_t at = 0, next; (next = gelf_getnote(notes, at, &head, &owner, &content)); at = next) {
    OpenAtcInterfaceNote note;
    if (next - at != sizeof(note)) continue;
    std::memcpy(&note, static_cast<const char*>(notes->d_buf) + at, sizeof(note));
    if (std::memcmp(&note, &kOpenAtcInterfaceNote, offsetof(OpenAtcInterfaceNote, version)) == 0) {
      newest = std::max(newest, note.version);
    }
  }
  return newest;
}

// Those of the standard library, and the empty fields of proto/message.h, are alike everywhere.
// Plugins put their own classes into namespaces such as ge and aicpu.
bool IsAlikeEverywhere(llvm::StringRef symbol) {
  if (!symbol.consume_front("_Z")) return false;
  const llvm::StringRef scope = symbol.ltrim("ZGVNKTH");
  return scope.startswith("S") || scope.startswith("9__gnu_cxx") ||
         scope.startswith("4domi7Message");
}

uint32_t InterfaceVersionOf(const ElfFile& file) {
  uint32_t version = 0;
  for (const GElf_Phdr& segment : file.Segments().value_or(std::vector<GElf_Phdr>())) {
    if (segment.p_type != PT_NOTE) continue;
    version = std::max(version,
                       NewestVersionIn(file.Chunk(segment.p_offset, segment.p_filesz, ELF_T_NHDR)));
  }
  return version;
}

constexpr const char* kOnnxRuntimeEntry = "RegisterCustomOps";

// An error does not repeat `subject`.
Result<void*> Open(const std::string& path, const std::string& subject) {
  // No exception passes through dlopen: a static initialiser that throws ends the process.
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
  std::string_view reason = dlerror();
  if (reason.starts_with(subject + ": ")) reason.remove_prefix(subject.size() + 2);
  return Error(Code::kPlugin, "{}", reason);
}

// In a program that links to our libraries, every plugin sees their symbols. Python loads them
// privately, so there a plugin that was not linked to them has to be shown them.
Result<void*> OpenBesideOwnLibraries(const std::string& path) {
  std::vector<std::string> needed = {path};
  const auto add_if_own = [](dl_phdr_info* library, size_t, void* list) {
    const std::string_view name = library->dlpi_name;
    const std::string_view file = name.substr(name.rfind('/') + 1);
    if (file.starts_with("libopenatc.so") || file.starts_with("libopenatc_compiler.so")) {
      static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    }
    return 0;
  };
  dl_iterate_phdr(add_if_own, &needed);
  ASSIGN_OR_RETURN(const std::unique_ptr<CodeFile> stub, CodeFile::Create());
  RETURN_IF_ERROR(stub->Append(LinkStub(needed)));
  ASSIGN_OR_RETURN(void* const group, Open(stub->path(), path));
  Result<void*> handle = Open(path, path);
  dlclose(group);
  return handle;
}

}  // namespace

std::string RespellPath(std::string_view path, uint64_t serial) {
  const size_t file = path.rfind('/') + 1;
  std::string spelling(path.substr(0, file));
  for (; serial != 0; serial /= 2) spelling += serial % 2 == 1 ? "./" : "/";
  return spelling.append(path.substr(file));
}

Result<void*> OpenSharedObject(const std::string& path, bool is_unlinked) {
  // A child must not inherit a library that is half loaded.
  const ForkDelay delay;
  if (!is_unlinked) {
    Result<void*> handle = Open(path, path);
    if (handle.ok() || !llvm::StringRef(handle.status().cause()).contains("undefined symbol")) {
      return handle;
    }
  }
  return OpenBesideOwnLibraries(path);
}

Status CheckInterfaceVersion(std::string_view image) {
  if (const std::optional<FileKind> kind = RecognizeFile(image); kind && kind->is_placeholder()) {
    return Error(Code::kCorruptFile, "it is {}; {}", kind->name, kind->remedy);
  }
  const ElfFile file(image);
  // The linker explains what is wrong with any other kind of file.
  if (!file.is_elf64()) return OkStatus();
  if (!file.Segments()) return Error(Code::kCorruptFile, "the file is cut short");
  const uint32_t version = InterfaceVersionOf(file);
  if (version <= OPENATC_INTERFACE_VERSION) return OkStatus();
  return Unsupported(
      "it was built for plugin interface version {}, and this OpenATC has version {}; upgrade "
      "OpenATC, or rebuild the package against it",
      version, OPENATC_INTERFACE_VERSION);
}

bool IsForOnnxRuntime(std::string_view image) {
  const ElfFile file(image);
  const auto is_entry = [](const ElfFile::Symbol& symbol) {
    return symbol.name == kOnnxRuntimeEntry && symbol.entry.st_shndx != SHN_UNDEF;
  };
  return file.is_elf64() && InterfaceVersionOf(file) == 0 &&
         std::ranges::any_of(file.DynamicSymbols(), is_entry);
}

Status RegisterOnnxRuntimeOperators(void* handle) {
  char reason[1024];
  const auto entry = reinterpret_cast<openatc_onnxruntime_entry>(dlsym(handle, kOnnxRuntimeEntry));
  if (openatc_onnxruntime_register(entry, reason, sizeof(reason)) == 0) return OkStatus();
  return Error(Code::kPlugin, "its {} failed: {}", kOnnxRuntimeEntry, reason);
}

std::vector<std::string> ProcessWideStatics(std::string_view image) {
  std::vector<std::string> names;
  for (const ElfFile file(image); const ElfFile::Symbol& symbol : file.DynamicSymbols()) {
    if (symbol.is_process_wide() && !IsAlikeEverywhere(symbol.name))
      names.emplace_back(symbol.name);
  }
  return names;
}

}  // namespace openatc
