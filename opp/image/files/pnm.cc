// Netpbm's own library ends the process on a bad file, and stb misreads all but 8-bit binary ones.
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "opp/image/files/decoders.h"

namespace openatc {
namespace {

using llvm::StringRef;

void SkipComment(StringRef& text) {
  if (text.startswith("#")) text = text.drop_until([](char c) { return c == '\n' || c == '\r'; });
}

// Pixels of a bitmap have one digit, and need no space between them.
std::optional<int> TakeNumber(StringRef& text, size_t max_digits = StringRef::npos) {
  while ((text = text.ltrim()).startswith("#")) SkipComment(text);
  const StringRef digits = text.take_front(max_digits).take_while(llvm::isDigit);
  text = text.drop_front(digits.size());
  int number = 0;
  return digits.getAsInteger(10, number) ? std::nullopt : std::optional(number);
}

}  // namespace

Result<Image> DecodePnm(std::string_view file) {
  const char kind = file[1];
  const bool is_text = kind <= '3';
  const bool is_bitmap = kind == '1' || kind == '4';
  const int64_t channels = kind == '3' || kind == '6' ? 3 : 1;
  StringRef rest = file.substr(2);
  const int64_t width = TakeNumber(rest).value_or(0);
  const int64_t height = TakeNumber(rest).value_or(0);
  const int white = is_bitmap ? 1 : TakeNumber(rest).value_or(0);
  if (width == 0 || height == 0 || white == 0 || white > UINT16_MAX) {
    return DamagedImage("its header lacks a width, a height, or a largest value of 1 to 65535");
  }
  SkipComment(rest);
  rest = rest.substr(1);  // one space ends the header

  // As text, a sample takes at least a byte.
  const int64_t row_samples = width * channels;
  const bool is_wide = !is_text && white > UINT8_MAX;
  const int64_t row_bytes = kind == '4' ? (width + 7) / 8 : row_samples * (is_wide ? 2 : 1);
  if (std::ssize(rest) / row_bytes < height) return DamagedImage("it ends before its last pixel");
  const auto take_sample = [&](int64_t y, int64_t x) -> std::optional<int> {
    if (is_text) return TakeNumber(rest, is_bitmap ? 1 : StringRef::npos);
    const uint8_t* row = rest.bytes_begin() + (y * row_bytes);
    if (is_bitmap) return (row[x / 8] >> (7 - x % 8)) & 1;
    return is_wide ? (row[2 * x] << 8) | row[(2 * x) + 1] : row[x];
  };

  ASSIGN_OR_RETURN(Tensor rgb, Tensor::Allocate(DType::kU8, {height, width, 3}));
  auto* out = rgb.data<uint8_t>();
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < row_samples; ++x) {
      const std::optional<int> sample = take_sample(y, x);
      if (!sample) return DamagedImage("a pixel is missing, or is no number");
      const double share = std::min(*sample, white) / static_cast<double>(white);
      const auto level = static_cast<uint8_t>(std::rint((is_bitmap ? 1 - share : share) * 255));
      out = std::fill_n(out, 3 / channels, level);
    }
  }
  return Image{rgb};
}

}  // namespace openatc
