// The first frame of a GIF, through giflib. stb would need far more stack than a run may take.
#include <gif_lib.h>

#include <algorithm>
#include <memory>
#include <new>

#include "opp/image/files/decoders.h"

namespace openatc {
namespace {

int Read(GifFileType* gif, GifByteType* out, int wanted) {
  std::string_view& rest = *static_cast<std::string_view*>(gif->UserData);
  if (rest.empty() && wanted == 1) rest = ";";  // the closing mark, which some writers leave out
  const size_t count = rest.copy(reinterpret_cast<char*>(out), wanted);
  rest.remove_prefix(count);
  return static_cast<int>(count);
}

void Close(GifFileType* gif) { DGifCloseFile(gif, nullptr); }

Status Failure(int code) {
  if (code == D_GIF_ERR_NOT_ENOUGH_MEM) throw std::bad_alloc();
  const char* reason = GifErrorString(code);
  return DamagedImage(reason != nullptr ? reason : "it has no frame");
}

}  // namespace

Result<Image> DecodeGif(std::string_view file) {
  int code = 0;
  const std::unique_ptr<GifFileType, void (*)(GifFileType*)> gif(DGifOpen(&file, Read, &code),
                                                                 Close);
  if (gif == nullptr) return Failure(code);
  if (DGifSlurp(gif.get()) != GIF_OK || gif->ImageCount == 0) return Failure(gif->Error);
  const GifImageDesc& frame = gif->SavedImages[0].ImageDesc;
  const ColorMapObject* palette = frame.ColorMap != nullptr ? frame.ColorMap : gif->SColorMap;
  if (palette == nullptr) return UnreadImage("GIF without a palette");
  GraphicsControlBlock control;
  DGifSavedExtensionToGCB(gif.get(), 0, &control);
  const int backdrop = std::max(control.TransparentColor, 0);

  const int64_t height = std::max(gif->SHeight, frame.Top + frame.Height);
  const int64_t width = std::max(gif->SWidth, frame.Left + frame.Width);
  ASSIGN_OR_RETURN(Tensor rgb, Tensor::Allocate(DType::kU8, {height, width, 3}));
  auto* out = rgb.data<uint8_t>();
  for (int64_t y = -frame.Top; y < height - frame.Top; ++y) {
    for (int64_t x = -frame.Left; x < width - frame.Left; ++x) {
      const bool is_inside = y >= 0 && y < frame.Height && x >= 0 && x < frame.Width;
      const int index =
          is_inside ? gif->SavedImages[0].RasterBits[(y * frame.Width) + x] : backdrop;
      const GifColorType color =
          index < palette->ColorCount ? palette->Colors[index] : GifColorType();
      for (const uint8_t level : {color.Red, color.Green, color.Blue}) *out++ = level;
    }
  }
  return Image{rgb};
}

}  // namespace openatc
