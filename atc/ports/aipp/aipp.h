// AIPP: the image preprocessing that --insert_op_conf puts ahead of a model's inputs.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "om/program.h"

namespace openatc {

// The name of the product that converts colours. No --precision applies to it.
inline constexpr std::string_view kColorMatrixNode = "AIPP color matrix";

struct Aipp {
  enum class Pixels : uint8_t { kYuv420Sp = 1, kXrgb, kRgb, kGray };
  // Sizes of 0 follow from the model's.
  struct Axis {
    int64_t source = 0;
    int64_t crop_start = 0;
    int64_t crop_size = 0;
    int64_t resized = 0;
    int64_t pad_before = 0;
    int64_t pad_after = 0;
  };

  std::string place;       // "file:line"
  std::string input_name;  // empty where the index counts
  size_t input_index = 0;
  // Not 0 for dynamic AIPP, which ACL applies. None of the fields below is then used.
  uint64_t max_image_bytes = 0;
  Pixels pixels = Pixels::kRgb;
  bool moves_first_channel_last = false;
  bool swaps_channels = false;
  bool crops = false;
  bool resizes = false;
  bool converts_colors = false;
  bool has_default_matrix = false;
  std::array<Axis, 2> axes;   // height and width
  std::vector<float> matrix;  // [3 in][3 out], already divided by 256
  std::vector<float> input_bias;
  std::vector<float> output_bias;
  std::vector<float> offset;  // this and the next for 4 channels
  std::vector<float> scale;
  float padding_value = 0;
};

Result<std::vector<Aipp>> ReadAippFile(const std::string& path);

Result<Value*> FindAippInput(const Aipp& aipp, const Graph& graph);

// Inserts each aipp_op of the file ahead of its input, or records it if it is dynamic.
Status InsertAippFile(const std::string& path, Program& program);

// Makes the input take bytes in NHWC order.
Status InsertAipp(const Aipp& aipp, Value* input, bool is_model_channels_last, Graph& graph);

}  // namespace openatc
