#include <llvm/ADT/StringRef.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "base/file_kind.h"
#include "graph/data/scalar.h"
#include "io/formats.h"

namespace openatc {
namespace {

using llvm::StringRef;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;
static_assert(sizeof(wchar_t) == 4, "NumPy's text is UTF-32");

struct NumpyType {
  char kind;
  DType dtype;
};
constexpr NumpyType kNumpyTypes[] = {{'b', DType::kBool}, {'i', DType::kI8},  {'i', DType::kI16},
                                     {'i', DType::kI32},  {'i', DType::kI64}, {'u', DType::kU8},
                                     {'u', DType::kU16},  {'u', DType::kU32}, {'u', DType::kU64},
                                     {'f', DType::kF16},  {'f', DType::kF32}, {'f', DType::kF64},
                                     {'c', DType::kC64},  {'c', DType::kC128}};

std::optional<char> NumpyKind(DType dtype) {
  for (const NumpyType& type : kNumpyTypes) {
    if (type.dtype == dtype) return type.kind;
  }
  return std::nullopt;
}

struct Header {
  bool is_big_endian = false;
  bool is_fortran_order = false;
  char kind = 0;
  size_t item_size = 0;
  Dims dims;
};

Status Unreadable(std::string_view cause) {
  return Invalid("{}", cause).Fix("write an array of numbers, bools or str with numpy.save");
}

// What follows `'key':` in the header, which is a Python dict.
StringRef ValueOf(StringRef dict, StringRef key) { return dict.split(key).second.ltrim("'\": "); }

Result<Header> ParseHeader(StringRef dict) {
  Header header;
  header.is_fortran_order = ValueOf(dict, "fortran_order").consume_front("True");

  StringRef type = ValueOf(dict, "descr");
  header.is_big_endian = type.consume_front(">");
  type = type.ltrim("<|=");
  if (type.consume_front("O")) return Unreadable("the array holds pickled Python objects");
  header.kind = type.empty() ? '\0' : type.front();
  uint32_t size = 0;
  if (type.substr(1).consumeInteger(10, size)) return Unreadable("the element type is not simple");
  header.item_size = header.kind == 'U' ? size * sizeof(wchar_t) : size;

  StringRef shape = ValueOf(dict, "shape");
  if (!shape.consume_front("(")) return Unreadable("the header has no shape");
  while (!shape.consume_front(")")) {
    if (shape.consumeInteger(10, header.dims.emplace_back())) {
      return Unreadable("the shape in the header cannot be read");
    }
    shape = shape.ltrim("L, ");
  }
  return header;
}

// Leaves the data in `file`.
Result<Header> ConsumeHeader(std::string_view& file) {
  const size_t size_offset = kMagic.size() + 2;
  if (!file.starts_with(kMagic)) {
    return NameTheFile(file, "a .npy file", Unreadable("this is not a .npy file"));
  }
  if (file.size() < size_offset + sizeof(uint32_t)) {
    return Unreadable("the file is cut short within its header");
  }
  if (const int version = static_cast<uint8_t>(file[kMagic.size()]); version < 1 || version > 3) {
    return Unreadable(fmt::format("the file has .npy version {}, and 1 to 3 are read", version));
  }
  const size_t size_bytes = file[kMagic.size()] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t size = 0;
  std::memcpy(&size, file.data() + size_offset, size_bytes);
  file.remove_prefix(size_offset + size_bytes);
  if (size > file.size()) return Unreadable("the file is cut short within its header");
  const StringRef dict(file.data(), size);
  file.remove_prefix(size);
  return ParseHeader(dict);
}

Result<DType> ElementType(const Header& header, DType expected) {
  if ((header.kind == 'U' || header.kind == 'S') && header.item_size > 0) return DType::kString;
  for (const NumpyType& type : kNumpyTypes) {
    if (type.kind == header.kind && SizeOf(type.dtype) == header.item_size) return type.dtype;
  }
  // ml_dtypes saves float8_e5m2 as "f1".
  const bool is_opaque = header.kind == 'V' || (header.kind == 'f' && header.item_size == 1);
  if (is_opaque && kRealTypes.Has(expected) && !NumpyKind(expected) &&
      SizeOf(expected) == header.item_size) {
    return expected;
  }
  return Unreadable(fmt::format("elements of kind '{}' and {} bytes cannot stand for {}",
                                header.kind, header.item_size, expected));
}

void SwapBytes(const Header& header, std::string& data) {
  size_t word = header.item_size;
  if (header.kind == 'c') word /= 2;
  if (header.kind == 'U') word = sizeof(wchar_t);
  if (header.kind == 'S') return;
  for (auto at = data.begin(); at != data.end(); at += word) std::reverse(at, at + word);
}

std::string ToRowMajor(const Header& header, std::string_view data) {
  const Dims strides = RowMajorStrides(header.dims);
  std::string result(data.size(), '\0');
  for (size_t source = 0; source < data.size() / header.item_size; ++source) {
    size_t target = 0;
    for (size_t axis = 0, rest = source; axis < strides.size(); rest /= header.dims[axis++]) {
      target += rest % header.dims[axis] * strides[axis];
    }
    data.copy(&result[target * header.item_size], header.item_size, source * header.item_size);
  }
  return result;
}

// Each is padded with zeros to the size of the longest.
Result<Tensor> ParseStrings(const Header& header, std::string_view data) {
  std::vector<std::string> strings;
  for (; !data.empty(); data.remove_prefix(header.item_size)) {
    std::string text(data.substr(0, header.item_size));
    if (header.kind == 'U') {
      std::wstring wide(text.size() / sizeof(wchar_t), L'\0');
      std::memcpy(wide.data(), text.data(), text.size());
      if (!llvm::convertWideToUTF8(wide, text)) return Unreadable("a string is not valid Unicode");
    }
    strings.push_back(text.substr(0, text.find_last_not_of('\0') + 1));
  }
  return Tensor::OfStrings(header.dims, strings);
}

std::string FormatFile(std::string_view type, DimsRef dims, std::string_view data) {
  std::string shape;
  for (const int64_t dim : dims) shape += fmt::format("{},", dim);
  std::string dict =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", type, shape);
  std::string file(kMagic);
  file += {'\1', '\0'};
  const size_t unpadded = file.size() + sizeof(uint16_t) + dict.size() + 1;
  dict.append(-unpadded % kHeaderAlignment, ' ').push_back('\n');
  file += {static_cast<char>(dict.size() & 0xff), static_cast<char>(dict.size() >> 8)};
  return file.append(dict).append(data);
}

template <typename Text>
std::string FormatPadded(char kind, DimsRef dims, const std::vector<Text>& strings) {
  size_t width = 1;
  for (const Text& text : strings) width = std::max(width, text.size());
  Text data;
  for (const Text& text : strings) data.append(text).append(width - text.size(), 0);
  return FormatFile(fmt::format("{}{}", kind, width), dims,
                    {reinterpret_cast<const char*>(data.data()), data.size() * sizeof(data[0])});
}

// As str, or as bytes if they are not all UTF-8.
std::string FormatStrings(const Tensor& tensor) {
  const ArrayRef<std::string_view> strings = tensor.values<std::string_view>();
  std::vector<std::wstring> wide;
  for (const std::string_view text : strings) {
    if (llvm::ConvertUTF8toWide(StringRef(text.data(), text.size()), wide.emplace_back())) continue;
    return FormatPadded('S', tensor.dims(),
                        std::vector<std::string>(strings.begin(), strings.end()));
  }
  return FormatPadded('U', tensor.dims(), wide);
}

Result<Tensor> Widen(const Tensor& tensor) {
  DType dtype = DType::kF32;
  if (tensor.dtype() == DType::kI4 || tensor.dtype() == DType::kI2) dtype = DType::kI8;
  if (tensor.dtype() == DType::kU4 || tensor.dtype() == DType::kU2) dtype = DType::kU8;
  ASSIGN_OR_RETURN(Tensor wide, Tensor::Allocate(dtype, tensor.dims()));
  for (int64_t i = 0; i < tensor.size(); ++i) WriteDouble(dtype, wide.raw(), i, tensor.DoubleAt(i));
  return wide;
}

}  // namespace

Result<Tensor> ParseNpy(std::string_view file, DType expected) {
  ASSIGN_OR_RETURN(const Header header, ConsumeHeader(file));
  ASSIGN_OR_RETURN(const DType dtype, ElementType(header, expected));
  ASSIGN_OR_RETURN(const size_t count, ByteSize(DType::kU8, header.dims));
  if (file.size() % header.item_size != 0 || file.size() / header.item_size != count) {
    return Unreadable(fmt::format("the shape is {}, with {} bytes an element, but {} bytes follow",
                                  ToString(header.dims), header.item_size, file.size()));
  }
  std::string data = header.is_fortran_order ? ToRowMajor(header, file) : std::string(file);
  if (header.is_big_endian) SwapBytes(header, data);
  return dtype == DType::kString ? ParseStrings(header, data)
                                 : TensorFromBytes(dtype, header.dims, data);
}

std::optional<Tensor> ViewNpy(std::string_view file, std::shared_ptr<const void> owner) {
  const Result<Header> header = ConsumeHeader(file);
  if (!header.ok() || header->is_big_endian || header->is_fortran_order) return std::nullopt;
  const Result<DType> dtype = ElementType(*header, DType::kUndefined);
  if (!dtype.ok() || !kNumberTypes.Has(*dtype)) return std::nullopt;
  const Result<size_t> size = ByteSize(*dtype, header->dims);
  const bool is_aligned = reinterpret_cast<uintptr_t>(file.data()) % SizeOf(*dtype) == 0;
  if (!size.ok() || *size != file.size() || !is_aligned) return std::nullopt;
  return Tensor::View(*dtype, header->dims, file.data(), std::move(owner));
}

Result<std::string> FormatNpy(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return FormatStrings(tensor);
  const std::optional<char> kind = NumpyKind(tensor.dtype());
  if (!kind) {
    ASSIGN_OR_RETURN(const Tensor wide, Widen(tensor));
    return FormatNpy(wide);
  }
  return FormatFile(fmt::format("{}{}", *kind, SizeOf(tensor.dtype())), tensor.dims(),
                    {tensor.raw<char>(), tensor.bytes()});
}

}  // namespace openatc
