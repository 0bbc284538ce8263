// What a cache of compiled models must know, and Python cannot ask the system.
#include <link.h>
#include <linux/magic.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>
#include <sys/vfs.h>

#include <cstdint>
#include <string>

#include "atc/compile.h"
#include "base/log.h"
#include "python/bindings.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

struct BuildIdSearch {
  uintptr_t address;
  std::string id;
};

int FindBuildId(dl_phdr_info* library, size_t /*size*/, void* data) {
  auto& search = *static_cast<BuildIdSearch*>(data);
  const ArrayRef<ElfW(Phdr)> segments(library->dlpi_phdr, library->dlpi_phnum);
  const auto holds_address = [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD &&
           search.address - library->dlpi_addr - segment.p_vaddr < segment.p_memsz;
  };
  if (llvm::none_of(segments, holds_address)) return 0;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const auto* notes = reinterpret_cast<const char*>(library->dlpi_addr + segment.p_vaddr);
    const uint64_t step = segment.p_align == 8 ? 8 : 4;
    for (uint64_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const uint64_t text = llvm::alignTo(at + sizeof(note) + note.n_namesz, step);
      if (note.n_type == NT_GNU_BUILD_ID) search.id.assign(notes + text, note.n_descsz);
      at = llvm::alignTo(text + note.n_descsz, step);
    }
  }
  return 1;
}

// The linker's hashes of the runtime, the compiler and this module. They are read from memory,
// since an upgrade may have replaced the files. Empty if one has none.
nb::bytes BuildId() {
  std::string ids;
  for (const uintptr_t address :
       {reinterpret_cast<uintptr_t>(&Note), reinterpret_cast<uintptr_t>(&Compile),
        reinterpret_cast<uintptr_t>(&FindBuildId)}) {
    BuildIdSearch search{.address = address};
    dl_iterate_phdr(&FindBuildId, &search);
    if (search.id.empty()) return nb::bytes("");
    ids += search.id;
  }
  return nb::bytes(ids.data(), ids.size());
}

// Whether, once the file is flushed, any write moves its change time, by this machine's clock. A
// network's or FUSE's times may lag, and tmpfs overlooks writes through a mapping.
bool TracksChanges(int descriptor) {
  constexpr uint32_t kLocal[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                 F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
  struct statfs system = {};
  return fstatfs(descriptor, &system) == 0 &&
         llvm::is_contained(kLocal, static_cast<uint32_t>(system.f_type));
}

PYTHON_BINDINGS(module) {
  module.def("build_id", &BuildId);
  module.def("tracks_changes", &TracksChanges);
}

}  // namespace
}  // namespace openatc::python
