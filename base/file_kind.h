// Says what a file is, from its first bytes, when it is not what it was taken for.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/status.h"

namespace openatc {

// The formats that some reader has to tell from the rest.
enum class FileFormat : uint8_t {
  kEmpty,
  kLfsPointer,
  kWebPage,
  kText,
  kArchive,
  kOnnx,
  kOfflineModel,
  kCannModel,
  kOther,
};

struct FileKind {
  FileFormat format;
  std::string_view name;    // with its article
  std::string_view remedy;  // the way from it to a model, if there is one
  bool is_certain = true;   // false where bare numbers could start like this by chance

  // Whether it is what a failed download or checkout leaves in the place of a file.
  bool is_placeholder() const;
  // "this is NAME, not WANTED". It has a remedy only if the wanted file is still to be fetched or
  // unpacked, so the caller adds its own.
  Status InsteadOf(std::string_view wanted) const;
};

std::optional<FileKind> RecognizeFile(std::string_view bytes);

// For a reader that gave up on `bytes`: says what they are, or else returns `failure`. Keeps its
// remedy where the kind has none. Keeps success.
Status NameTheFile(std::string_view bytes, std::string_view wanted, const Status& failure);

}  // namespace openatc
