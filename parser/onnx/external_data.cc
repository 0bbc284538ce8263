#include "parser/onnx/external_data.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <filesystem>

#include "base/file_kind.h"
#include "graph/ir/compile_budget.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSaveAgain = "save the model and its data again, into one folder";

// Empty if there is no such file.
fs::path RealPath(const fs::path& path) {
  std::error_code error;
  return fs::canonical(path, error);
}

bool IsUnder(const fs::path& real_path, const fs::path& folder) {
  const fs::path real_folder = RealPath(folder / ".");
  return !real_folder.empty() && real_path.native().starts_with((real_folder / "").native());
}

bool IsPlainRelativePath(llvm::StringRef location) {
  llvm::SmallVector<llvm::StringRef> parts;
  location.split(parts, '/');
  return !parts[0].empty() && !location.contains('\0') && !llvm::is_contained(parts, "..");
}

Result<uint64_t> ReadCount(std::string_view what, llvm::StringRef text, uint64_t fallback) {
  uint64_t count = fallback;
  if (!text.empty() && text.getAsInteger(10, count)) {
    return Invalid("the external data's {} \"{}\" is not a count of bytes", what, text.str())
        .Fix(kSaveAgain);
  }
  return count;
}

// Bare numbers have no header, so another file of enough bytes would pass for weights. A tensor may
// lie inside such a file, as in safetensors, or be a copy of all of it.
Status CheckIsData(std::string_view file, uint64_t offset, size_t size) {
  const std::optional<FileKind> kind = RecognizeFile(file);
  if (!kind || !kind->is_certain || size == 0) return OkStatus();
  const bool takes_header = offset == 0 && size != file.size();
  const bool is_short = offset > file.size() || size > file.size() - offset;
  if (!kind->is_placeholder() && !takes_header && !is_short) return OkStatus();
  return kind->InsteadOf("the model's weights").Fix(kSaveAgain);
}

}  // namespace

Result<std::string> ExternalData::Locate(const std::string& location) const {
  if (model_path_.empty()) {
    return Invalid("a model in memory has no folder in which to find \"{}\"", location)
        .Fix("compile the model from its file");
  }
  if (!IsPlainRelativePath(location)) {
    return Invalid("the external data's location \"{}\" must be relative, without \"..\"", location)
        .Fix(kSaveAgain);
  }
  const fs::path folder = fs::path(model_path_).parent_path();
  const fs::path real_model = RealPath(model_path_);
  const fs::path real_folder = real_model.empty() ? folder : real_model.parent_path();
  fs::path path = RealPath(folder / location);
  if (path.empty()) path = RealPath(real_folder / location);
  if (path.empty()) {
    return Error(Code::kNotFound, "the external data file \"{}\" is missing",
                 (folder / location).string())
        .Fix("copy or download it together with the model");
  }
  if (!IsUnder(path, folder) && !IsUnder(path, real_folder)) {
    return Invalid("the external data \"{}\" is a link that leaves the model's folder", location)
        .Fix("copy the data into the model's folder");
  }
  return path.string();
}

Result<SharedBytes> ExternalData::Map(const ExternalRange& range, size_t size) {
  std::shared_ptr<const MappedFile>& file = files_[range.location];
  if (file == nullptr) {
    ASSIGN_OR_RETURN(const std::string path, Locate(range.location));
    // One file has many spellings, such as "./w" and "././w".
    std::shared_ptr<const MappedFile>& known = files_by_path_[path];
    if (known == nullptr) {
      ASSIGN_OR_RETURN(MappedFile mapped, MappedFile::Open(path));
      CompileBudget::AddSource(mapped.size());
      known = std::make_shared<const MappedFile>(std::move(mapped));
    }
    file = known;
  }
  ASSIGN_OR_RETURN(const uint64_t offset, ReadCount("offset", range.offset, 0));
  ASSIGN_OR_RETURN(const uint64_t length, ReadCount("length", range.length, size));
  if (length != size) {
    return Invalid("the external data has {} bytes, but the type and dims need {}", length, size)
        .Fix(kSaveAgain);
  }
  RETURN_IF_ERROR(CheckIsData(file->bytes(), offset, size)
                      .At(fmt::format("external data \"{}\"", range.location)));
  if (offset > file->size() || size > file->size() - offset) {
    return Invalid("it needs {} bytes at offset {} of \"{}\", which has only {}", size, offset,
                   range.location, file->size())
        .Fix("the file is cut short or belongs to another model; copy or download it again");
  }
  return SharedBytes{file->bytes().substr(offset, size), file};
}

}  // namespace openatc
