#include "plugin/link_stub.h"

#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>

namespace openatc {
namespace {

// The file begins with this. The dynamic table and then its strings follow.
struct Head {
  Elf64_Ehdr header;
  Elf64_Phdr load;
  Elf64_Phdr dynamic;
  Elf64_Phdr stack;  // without it, the linker would make the stacks executable
  Elf64_Sym no_symbol;
};

// It names this machine and its ABI.
Elf64_Ehdr OwnHeader() {
  Dl_info own = {};
  dladdr(reinterpret_cast<const void*>(&OwnHeader), &own);
  Elf64_Ehdr header;
  std::memcpy(&header, own.dli_fbase, sizeof(header));
  return header;
}

}  // namespace

std::string LinkStub(const std::vector<std::string>& needed) {
  std::string strings(1, '\0');
  std::vector<Elf64_Dyn> table;
  for (const std::string& name : needed) {
    table.push_back({DT_NEEDED, {strings.size()}});
    strings.append(name).push_back('\0');
  }
  constexpr size_t kOtherEntries = 4;
  const uint64_t table_bytes = (table.size() + kOtherEntries) * sizeof(Elf64_Dyn);
  table.push_back({DT_SYMTAB, {offsetof(Head, no_symbol)}});
  table.push_back({DT_STRTAB, {sizeof(Head) + table_bytes}});
  table.push_back({DT_STRSZ, {strings.size()}});
  table.push_back({DT_NULL, {0}});

  const uint64_t bytes = sizeof(Head) + table_bytes + strings.size();
  const uint64_t page = sysconf(_SC_PAGESIZE);
  constexpr uint32_t kData = PF_R | PF_W;
  constexpr uint64_t kTable = sizeof(Head);
  Head head = {OwnHeader(),
               {PT_LOAD, kData, 0, 0, 0, bytes, bytes, page},
               {PT_DYNAMIC, kData, kTable, kTable, kTable, table_bytes, table_bytes, 8},
               {PT_GNU_STACK, kData},
               {}};
  head.header.e_entry = head.header.e_shoff = head.header.e_shnum = head.header.e_shstrndx = 0;
  head.header.e_phoff = offsetof(Head, load);
  head.header.e_phnum = 3;
  return std::string(reinterpret_cast<const char*>(&head), sizeof(head))
      .append(reinterpret_cast<const char*>(table.data()), table_bytes)
      .append(strings);
}

}  // namespace openatc
