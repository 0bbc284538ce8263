// JPEG, through libjpeg-turbo's raw interface, which neither converts colours nor resamples.
#include <libexif/exif-data.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <memory>
#include <new>
#include <utility>

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "compat/acl/call.h"
#include "compat/acl/dvpp/image_files.h"

namespace openatc::acl::dvpp {
namespace {

// Each scan of a progressive file costs a pass over the image. Real files have about ten.
constexpr int kMaxScans = 100;

// Warnings after which every pixel is still right. For the others the library makes pixels up.
constexpr int kHarmless[] = {JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM,
                             JWRN_NOT_SEQUENTIAL};

// `Info` is the library's structure for reading or for writing.
template <typename Info>
class Codec {
 public:
  Codec() {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = Fail;
    errors_.emit_message = [](j_common_ptr common, int level) {
      if (level < 0 && std::ranges::count(kHarmless, common->err->msg_code) == 0) Fail(common);
    };
  }
  ~Codec() { jpeg_destroy(common()); }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;

  // The library leaves `calls` by longjmp, so they must own nothing.
  template <typename Calls>
  void Try(Calls calls) {
    if (setjmp(escape_) == 0) return calls();  // NOLINT(cert-err52-cpp)
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
    char reason[JMSG_LENGTH_MAX];
    errors_.format_message(common(), reason);
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"the data is no sound JPEG file: ", reason},
                  "pass the whole of a JPEG file, and its length");
  }

  Info info = {};

 private:
  j_common_ptr common() { return reinterpret_cast<j_common_ptr>(&info); }
  [[noreturn]] static void Fail(j_common_ptr common) {
    std::longjmp(static_cast<Codec*>(common->client_data)->escape_, 1);  // NOLINT(cert-err52-cpp)
  }

  jpeg_error_mgr errors_ = {};
  std::jmp_buf escape_ = {};
};

using Reader = Codec<jpeg_decompress_struct>;

void ReadHeader(Reader& reader, Bytes file) {
  jpeg_decompress_struct& info = reader.info;
  reader.Try([&] {
    jpeg_create_decompress(&info);
    jpeg_mem_src(&info, file.data(), file.size());
    jpeg_save_markers(&info, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&info, TRUE);
  });
}

int OrientationOf(const jpeg_decompress_struct& info) {
  for (jpeg_saved_marker_ptr marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
        exif_data_new_from_data(marker->data, marker->data_length), exif_data_unref);
    if (exif == nullptr) throw std::bad_alloc();
    const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) continue;
    return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  }
  return 1;
}

// The library works on whole blocks, and on as many rows of them as the component has in a strip.
template <typename Info>
Size PaddedSize(const Info& info, int component) {
  const jpeg_component_info& part = info.comp_info[component];
  return {static_cast<int>(part.width_in_blocks) * DCTSIZE,
          static_cast<int>(info.total_iMCU_rows) * part.v_samp_factor * DCTSIZE};
}

// Calls `transfer(rows, count)` for each strip of the padded planes.
template <typename Info, typename Transfer>
void ForEachStrip(const Info& info, std::vector<Plane>& planes, Transfer transfer) {
  std::array<std::array<JSAMPROW, size_t{MAX_SAMP_FACTOR} * DCTSIZE>, 3> rows = {};
  JSAMPARRAY strips[] = {rows[0].data(), rows[1].data(), rows[2].data()};
  for (int strip = 0; std::cmp_less(strip, info.total_iMCU_rows); ++strip) {
    for (size_t c = 0; c < planes.size(); ++c) {
      const int count = info.comp_info[c].v_samp_factor * DCTSIZE;
      for (int y = 0; y < count; ++y) rows[c][y] = planes[c].row((strip * count) + y);
    }
    transfer(strips, info.max_v_samp_factor * DCTSIZE);
  }
}

// The component with a sample for each `step` pixels. Its last samples may reach past the image, so
// it is scaled by the exact ratio and then cut.
Plane Resample(Plane padded, const jpeg_decompress_struct& info, int component, Size step) {
  const jpeg_component_info& part = info.comp_info[component];
  const Size own = {static_cast<int>(part.downsampled_width),
                    static_cast<int>(part.downsampled_height)};
  const Size unit = {part.h_samp_factor * step.width, part.v_samp_factor * step.height};
  const Size units = {DivideUp(own.width, unit.width), DivideUp(own.height, unit.height)};
  Plane plane = Reframe(Reframe(std::move(padded), own),
                        {units.width * unit.width, units.height * unit.height});
  plane = Scale(std::move(plane),
                {units.width * info.max_h_samp_factor, units.height * info.max_v_samp_factor},
                Interpolation::kLinear);
  return Reframe(std::move(plane), {DivideUp(static_cast<int>(info.image_width), step.width),
                                    DivideUp(static_cast<int>(info.image_height), step.height)});
}

void DescribeSampling(const jpeg_decompress_struct& info, bool swaps_sides, FileInfo& result) {
  struct Row {
    Size step;
    acldvppJpegFormat sampling;
    acldvppPixelFormat format;
  };
  constexpr Row kRows[] = {{{1, 1}, ACL_JPEG_CSS_444, PIXEL_FORMAT_YVU_SEMIPLANAR_444},
                           {{2, 1}, ACL_JPEG_CSS_422, PIXEL_FORMAT_YVU_SEMIPLANAR_422},
                           {{2, 2}, ACL_JPEG_CSS_420, PIXEL_FORMAT_YVU_SEMIPLANAR_420},
                           {{1, 2}, ACL_JPEG_CSS_440, PIXEL_FORMAT_YVU_SEMIPLANAR_440},
                           {{4, 1}, ACL_JPEG_CSS_411, PIXEL_FORMAT_YVU_SEMIPLANAR_422}};
  const bool is_gray = info.num_components == 1;
  result.own_format = is_gray ? PIXEL_FORMAT_YUV_400 : PIXEL_FORMAT_YVU_SEMIPLANAR_444;
  if (is_gray) result.sampling = ACL_JPEG_CSS_GRAY;
  if (info.num_components != 3) return;
  Size step = {info.max_h_samp_factor / info.comp_info[1].h_samp_factor,
               info.max_v_samp_factor / info.comp_info[1].v_samp_factor};
  if (swaps_sides) std::swap(step.width, step.height);
  const Row* row = std::ranges::find(kRows, step, &Row::step);
  if (row == std::end(kRows)) return;
  result.sampling = row->sampling;
  result.own_format = row->format;
}

}  // namespace

FileInfo DescribeJpeg(Bytes file) {
  Reader reader;
  ReadHeader(reader, file);
  const jpeg_decompress_struct& info = reader.info;
  FileInfo result = {{static_cast<int>(info.image_width), static_cast<int>(info.image_height)},
                     info.num_components};
  const bool swaps_sides = SwapsSides(OrientationOf(info));
  if (swaps_sides) std::swap(result.size.width, result.size.height);
  DescribeSampling(info, swaps_sides, result);
  return result;
}

Image DecodeJpeg(Bytes file, Size chroma_step) {
  Reader reader;
  ReadHeader(reader, file);
  jpeg_decompress_struct& info = reader.info;
  if (info.jpeg_color_space != JCS_YCbCr && info.jpeg_color_space != JCS_GRAYSCALE) {
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"the JPEG file holds CMYK or RGB, and not YUV"},
                  "save it as an ordinary JPEG file");
  }
  const int orientation = OrientationOf(info);
  jpeg_progress_mgr progress = {.progress_monitor = [](j_common_ptr common) {
    if (reinterpret_cast<j_decompress_ptr>(common)->input_scan_number <= kMaxScans) return;
    ERREXIT1(common, JERR_BAD_PROG_SCRIPT, kMaxScans);
  }};
  info.progress = &progress;
  info.raw_data_out = TRUE;
  reader.Try([&] { jpeg_start_decompress(&info); });
  Image image;
  for (int c = 0; c < info.num_components; ++c) image.planes.emplace_back(PaddedSize(info, c));
  // What follows the last row is not read.
  reader.Try([&] {
    ForEachStrip(info, image.planes,
                 [&](JSAMPIMAGE rows, int count) { jpeg_read_raw_data(&info, rows, count); });
  });
  if (SwapsSides(orientation)) std::swap(chroma_step.width, chroma_step.height);
  for (int c = 0; c < info.num_components; ++c) {
    const Size step = c == 0 ? Size{1, 1} : chroma_step;
    image.planes[c] = TurnUpright(Resample(std::move(image.planes[c]), info, c, step), orientation);
  }
  return image;
}

// Two bytes a sample and room for the header, which is libjpeg-turbo's own bound.
uint32_t MaxJpegBytes(Size size, Size chroma_step) {
  const uint32_t luma = RoundUp(size.width, chroma_step.width * DCTSIZE) *
                        RoundUp(size.height, chroma_step.height * DCTSIZE);
  const uint32_t chroma = 2 * luma / (chroma_step.width * chroma_step.height);
  return (2 * (luma + chroma)) + 2048;
}

std::vector<uint8_t> EncodeJpeg(Image image, Size chroma_step, int quality) {
  std::vector<uint8_t> file(MaxJpegBytes(image.size(), chroma_step));
  Codec<jpeg_compress_struct> writer;
  jpeg_compress_struct& info = writer.info;
  jpeg_destination_mgr destination = {.next_output_byte = file.data(),
                                      .free_in_buffer = file.size(),
                                      .init_destination = [](j_compress_ptr) {},
                                      .empty_output_buffer = [](j_compress_ptr full) -> boolean {
                                        ERREXIT(full, JERR_BUFFER_SIZE);
                                        return FALSE;
                                      },
                                      .term_destination = [](j_compress_ptr) {}};
  writer.Try([&] {
    jpeg_create_compress(&info);
    info.dest = &destination;
    info.image_width = image.size().width;
    info.image_height = image.size().height;
    info.input_components = static_cast<int>(image.planes.size());
    info.in_color_space = image.planes.size() == 1 ? JCS_GRAYSCALE : JCS_YCbCr;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, quality, /*force_baseline=*/TRUE);
    info.comp_info[0].h_samp_factor = chroma_step.width;
    info.comp_info[0].v_samp_factor = chroma_step.height;
    info.raw_data_in = TRUE;
    jpeg_start_compress(&info, TRUE);
  });
  for (int c = 0; c < info.num_components; ++c) {
    image.planes[c] = Reframe(std::move(image.planes[c]), PaddedSize(info, c));
  }
  writer.Try([&] {
    ForEachStrip(info, image.planes,
                 [&](JSAMPIMAGE rows, int count) { jpeg_write_raw_data(&info, rows, count); });
    jpeg_finish_compress(&info);
  });
  file.resize(file.size() - destination.free_in_buffer);
  return file;
}

}  // namespace openatc::acl::dvpp
