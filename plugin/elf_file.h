// A shared library's bytes, read through libelf. Safe on any bytes.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace openatc {

// It borrows the bytes, and what it returns lives no longer than itself.
class ElfFile {
 public:
  explicit ElfFile(std::string_view image);

  // Nothing for another kind of file.
  std::optional<GElf_Ehdr> Header() const;
  // False for 32 bits too.
  bool is_elf64() const { return gelf_getclass(elf_.get()) == ELFCLASS64; }
  // Nothing unless the file holds them all.
  std::optional<std::vector<GElf_Phdr>> Segments() const;
  // Null unless the file holds these bytes.
  Elf_Data* Chunk(uint64_t offset, uint64_t size, Elf_Type type) const;

  struct Symbol {
    // Whether the linker shares it between all libraries, however they are opened.
    bool is_process_wide() const { return GELF_ST_BIND(entry.st_info) == STB_GNU_UNIQUE; }

    std::string_view name;
    GElf_Sym entry;
    uint64_t offset;  // of the entry in the file
  };
  // Those that the dynamic linker sees. Empty if the file has lost its list of sections.
  std::vector<Symbol> DynamicSymbols() const;

 private:
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
};

}  // namespace openatc
