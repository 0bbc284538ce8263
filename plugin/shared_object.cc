#include "plugin/shared_object.h"

#include <dlfcn.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/file_kind.h"
#include "openatc/fork_safe.h"
#include "openatc/interface_version.h"
#include "openatc/onnxruntime_c.h"
#include "plugin/elf_file.h"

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

}  // namespace

std::string RespellPath(std::string_view path, uint64_t serial) {
  const size_t file = path.rfind('/') + 1;
  std::string spelling(path.substr(0, file));
  for (; serial != 0; serial /= 2) spelling += serial % 2 == 1 ? "./" : "/";
  return spelling.append(path.substr(file));
}

Result<void*> OpenSharedObject(const std::string& path) {
  // A child must not inherit a library that is half loaded.
  const ForkDelay delay;
  // No exception passes through dlopen: a static initialiser that throws ends the process.
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
  std::string_view reason = dlerror();
  if (reason.starts_with(path + ": ")) reason.remove_prefix(path.size() + 2);
  return Error(Code::kPlugin, "{}", reason);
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
