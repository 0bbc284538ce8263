#include "feeds/npz.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>
#include <minizip/unzip.h>

#include <memory>

#include "base/command_files.h"
#include "base/file.h"
#include "base/file_kind.h"
#include "base/quote.h"
#include "io/formats.h"

namespace openatc {
namespace {

// A name in a zip file has at most 65535 bytes.
constexpr unsigned kBufferBytes = 1 << 16;

Status Damaged() {
  return Invalid("this is not a whole .npz archive").Fix("write it again with numpy.savez");
}

}  // namespace

Result<Tensor> NpzArray::Parse(DType expected) const {
  Result<Tensor> tensor = ParseNpy(npy, expected);
  RETURN_IF_ERROR(tensor.status().At("array " + Quote(name)));
  return tensor;
}

bool IsArchiveName(const std::string& path) {
  return llvm::StringRef(path).endswith_insensitive(".npz");
}

Result<std::vector<NpzArray>> ReadNpz(const std::string& path) {
  CommandFiles::AddInput(path);
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(path.c_str()), unzClose);
  unz_global_info64 info;
  if (archive == nullptr || unzGetGlobalInfo64(archive.get(), &info) != UNZ_OK) {
    const Result<MappedFile> file = MappedFile::Open(path);
    if (!file.ok())
      return Error(file.status().code(), "{}", file.status().cause()).Fix(file.status().fix());
    return file->bytes().starts_with("PK")
               ? Damaged()
               : NameTheFile(file->bytes(), "a .npz archive", Damaged());
  }
  std::vector<NpzArray> arrays;
  std::vector<char> buffer(kBufferBytes);
  for (ZPOS64_T i = 0; i < info.number_entry; ++i) {
    if ((i > 0 && unzGoToNextFile(archive.get()) != UNZ_OK) ||
        unzGetCurrentFileInfo64(archive.get(), nullptr, buffer.data(), kBufferBytes, nullptr, 0,
                                nullptr, 0) != UNZ_OK ||
        unzOpenCurrentFile(archive.get()) != UNZ_OK) {
      return Damaged();
    }
    llvm::StringRef name(buffer.data());
    name.consume_back(".npy");
    NpzArray& array = arrays.emplace_back();
    array.name = name.str();
    int count = 0;
    while ((count = unzReadCurrentFile(archive.get(), buffer.data(), kBufferBytes)) > 0) {
      array.npy.append(buffer.data(), count);
    }
    // Closing compares the checksum.
    if (count < 0 || unzCloseCurrentFile(archive.get()) != UNZ_OK) return Damaged();
  }
  if (arrays.empty()) return Invalid("the archive is empty").Fix("remove the file, or fill it");
  return arrays;
}

const NpzArray* FindArray(ArrayRef<NpzArray> arrays, std::string_view name, size_t index,
                          size_t ports) {
  const auto is_meant = [&](const NpzArray& array) {
    return array.name == name ||
           (arrays.size() == ports && (ports == 1 || array.name == fmt::format("arr_{}", index)));
  };
  const NpzArray* found = llvm::find_if(arrays, is_meant);
  return found != arrays.end() ? found : nullptr;
}

std::string ArrayNames(ArrayRef<NpzArray> arrays) {
  const auto quote = [](const NpzArray& array) { return Quote(array.name); };
  return llvm::join(llvm::to_vector(llvm::map_range(arrays, quote)), ", ");
}

}  // namespace openatc
