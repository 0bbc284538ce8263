#include "compat/horizon/images.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "compat/horizon/call.h"
#include "compat/horizon/properties.h"

namespace horizon {
namespace {

// By openatc_pixels, from OPENATC_PIXELS_GRAY on.
constexpr hbDNNDataType kImageTypes[] = {HB_DNN_IMG_TYPE_Y, HB_DNN_IMG_TYPE_RGB,
                                         HB_DNN_IMG_TYPE_BGR, HB_DNN_IMG_TYPE_YUV444,
                                         HB_DNN_IMG_TYPE_NV12};

hbDNNDataType ImageTypeOf(openatc_pixels pixels) {
  return pixels < OPENATC_PIXELS_GRAY ? HB_DNN_TENSOR_TYPE_MAX
                                      : kImageTypes[pixels - OPENATC_PIXELS_GRAY];
}

struct Nv12Size {
  Nv12Size(const hbDNNTensorShape& shape, int32_t layout)
      : batch(shape.dimensionSize[0]),
        height(shape.dimensionSize[layout == HB_DNN_LAYOUT_NHWC ? 1 : 2]),
        width(shape.dimensionSize[layout == HB_DNN_LAYOUT_NHWC ? 2 : 3]) {}

  int64_t batch;
  int64_t height;
  int64_t width;
};

const uint8_t* BytesOf(const hbSysMem& memory, int64_t batch, int64_t bytes_each) {
  Require(memory.virAddr != nullptr && bytes_each <= memory.memSize / batch,
          "an NV12 input's sysMem is null, or smaller than its alignedShape needs");
  return static_cast<const uint8_t*>(memory.virAddr);
}

// Programs pad the rows for the hardware, and a camera gives the two planes apart.
openatc::Value ReadNv12(const hbDNNTensor& tensor) {
  const hbDNNTensorProperties& properties = tensor.properties;
  const Nv12Size size(properties.validShape, properties.tensorLayout);
  Require(properties.validShape.numDimensions == 4 &&
              std::min({size.batch, size.height, size.width}) > 0 && size.height % 2 == 0,
          "an NV12 input's validShape is not (N,3,H,W) with an even height, or has a free dim");
  Nv12Size padded(properties.alignedShape, properties.tensorLayout);
  if (properties.alignedShape.numDimensions != 4) padded = size;
  const int64_t stride = std::max(size.width, padded.width);
  const int64_t luma_bytes = std::max(size.height, padded.height) * stride;
  const int64_t chroma_bytes = luma_bytes / 2;
  const bool is_separate = properties.tensorType == HB_DNN_IMG_TYPE_NV12_SEPARATE;
  const int64_t luma_step = is_separate ? luma_bytes : luma_bytes + chroma_bytes;
  const int64_t chroma_step = is_separate ? chroma_bytes : luma_step;
  const uint8_t* luma = BytesOf(tensor.sysMem[0], size.batch, luma_step);
  const uint8_t* chroma =
      is_separate ? BytesOf(tensor.sysMem[1], size.batch, chroma_step) : luma + luma_bytes;

  const std::vector<int64_t> dims = {size.batch, size.height * 3 / 2, size.width, 1};
  if (!is_separate && luma_bytes == size.height * size.width) {
    return openatc::Value::Borrow(OPENATC_U8, dims, luma, size.batch * luma_step);
  }
  std::vector<uint8_t> dense;
  dense.reserve(dims[0] * dims[1] * dims[2]);
  const auto append = [&](const uint8_t* plane, int64_t rows) {
    for (int64_t y = 0; y < rows; ++y) {
      dense.insert(dense.end(), plane + (y * stride), plane + (y * stride) + size.width);
    }
  };
  for (int64_t n = 0; n < size.batch; ++n) {
    append(luma + (n * luma_step), size.height);
    append(chroma + (n * chroma_step), size.height / 2);
  }
  return openatc::Value::Copy(dense, dims);
}

}  // namespace

hbDNNTensorProperties DescribeImage(hbDNNTensorProperties bytes, openatc_pixels pixels) {
  if (ImageTypeOf(pixels) == HB_DNN_TENSOR_TYPE_MAX) return bytes;
  bytes.tensorType = ImageTypeOf(pixels);
  if (pixels != OPENATC_PIXELS_NV12) return bytes;
  const int32_t* dims = bytes.validShape.dimensionSize;
  bytes.validShape = bytes.alignedShape = {{dims[0], 3, dims[1] / 3 * 2, dims[2]}, 4};
  bytes.tensorLayout = HB_DNN_LAYOUT_NCHW;
  std::ranges::fill(bytes.stride, 0);
  return bytes;
}

openatc::Value ReadImage(const hbDNNTensor& tensor, openatc_pixels pixels) {
  int32_t type = tensor.properties.tensorType;
  if (type > HB_DNN_IMG_TYPE_BGR) return Borrow(tensor);
  if (type == HB_DNN_IMG_TYPE_NV12_SEPARATE) type = HB_DNN_IMG_TYPE_NV12;
  Require(type == ImageTypeOf(pixels),
          "an input's tensorType is an image type that the model does not take; use the type from "
          "hbDNNGetInputTensorProperties, or convert the model with another input_type_rt");
  if (pixels == OPENATC_PIXELS_NV12) return ReadNv12(tensor);
  hbDNNTensor bytes = {{tensor.sysMem[0]}, tensor.properties};
  bytes.properties.tensorType = HB_DNN_TENSOR_TYPE_U8;
  return Borrow(bytes);
}

}  // namespace horizon
