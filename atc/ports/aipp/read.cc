#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>
#include <llvm/ADT/STLExtras.h>

#include <utility>

#include "atc/ports/aipp/aipp.h"
#include "atc/ports/aipp/config.pb.h"
#include "base/text_file.h"

namespace openatc {
namespace {

namespace pb = google::protobuf;

class FirstError final : public pb::io::ErrorCollector {
 public:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (!text.empty()) return;
    text = message;
    line_number = line + 1;
  }

  std::string text;
  int line_number = 0;
};

float Number(const aipp::AippOp& op, const std::string& name) {
  const pb::FieldDescriptor* field = op.GetDescriptor()->FindFieldByName(name);
  return field->type() == pb::FieldDescriptor::TYPE_FLOAT
             ? op.GetReflection()->GetFloat(op, field)
             : static_cast<float>(op.GetReflection()->GetInt32(op, field));
}

void ReadChannelNumbers(const aipp::AippOp& op, Aipp& aipp) {
  const auto number = [&](std::string_view stem, int i) {
    return Number(op, fmt::format("{}{}", stem, i));
  };
  for (int c = 0; c < 3; ++c) {
    aipp.input_bias.push_back(number("input_bias_", c));
    aipp.output_bias.push_back(number("output_bias_", c));
    for (int row = 0; row < 3; ++row) {
      aipp.matrix.push_back(number(fmt::format("matrix_r{}c", row), c) / 256);
    }
  }
  for (int c = 0; c < 4; ++c) {
    aipp.offset.push_back(number("mean_chn_", c) + number("min_chn_", c));
    aipp.scale.push_back(number("var_reci_chn_", c));
  }
}

// From YUV in BT.601's video range to RGB.
void SetDefaultMatrix(const aipp::AippOp& op, Aipp& aipp) {
  aipp.matrix = {298, 298, 298, 0, -100, 516, 409, -208, 0};
  for (float& factor : aipp.matrix) factor /= 256;
  if (!op.has_input_bias_0()) aipp.input_bias[0] = 16;
  if (!op.has_input_bias_1()) aipp.input_bias[1] = 128;
  if (!op.has_input_bias_2()) aipp.input_bias[2] = 128;
}

Result<Aipp> Decode(const aipp::AippOp& op) {
  if (op.aipp_mode() == aipp::AippOp::dynamic) {
    if (op.max_src_image_size() == 0) {
      return Invalid("the dynamic aipp_op has no max_src_image_size")
          .Fix("give the bytes of the largest batch of images");
    }
    return Aipp{.input_name = op.related_input_name(),
                .input_index = op.related_input_rank(),
                .max_image_bytes = op.max_src_image_size()};
  }
  if (op.aipp_mode() == aipp::AippOp::undefined) {
    return Invalid("the aipp_op has no aipp_mode").Fix("add aipp_mode: static");
  }
  if (op.input_format() == aipp::AippOp::UNDEFINED) {
    return Invalid("the aipp_op has no input_format")
        .Fix("add one of YUV420SP_U8, XRGB8888_U8, RGB888_U8 and YUV400_U8");
  }
  const auto pad = [&](int64_t size) { return op.padding() ? size : 0; };
  Aipp aipp{
      .input_name = op.related_input_name(),
      .input_index = op.related_input_rank(),
      .pixels = static_cast<Aipp::Pixels>(op.input_format()),
      .moves_first_channel_last = op.ax_swap_switch(),
      .swaps_channels = op.rbuv_swap_switch(),
      .crops = op.crop(),
      .resizes = op.resize(),
      .converts_colors = op.csc_switch(),
      .axes = {{{op.src_image_size_h(), op.load_start_pos_h(), op.crop_size_h(),
                 op.resize_output_h(), pad(op.top_padding_size()), pad(op.bottom_padding_size())},
                {op.src_image_size_w(), op.load_start_pos_w(), op.crop_size_w(),
                 op.resize_output_w(), pad(op.left_padding_size()), pad(op.right_padding_size())}}},
      .padding_value = op.padding_value()};
  ReadChannelNumbers(op, aipp);
  aipp.has_default_matrix = aipp.converts_colors && aipp.pixels == Aipp::Pixels::kYuv420Sp &&
                            llvm::all_of(aipp.matrix, [](float x) { return x == 0; });
  if (aipp.has_default_matrix) SetDefaultMatrix(op, aipp);
  return aipp;
}

}  // namespace

Result<std::vector<Aipp>> ReadAippFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadPlainText(path));
  FirstError error;
  pb::TextFormat::ParseInfoTree locations;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&locations);
  aipp::Config config;
  if (!parser.ParseFromString(text, &config)) {
    return MentionNonAscii(Invalid("{}", error.text), text, error.line_number)
        .At(fmt::format("{}:{}", path, error.line_number))
        .Fix("write aipp_op { name: value ... }, with the fields that docs/atc.md lists");
  }
  if (config.aipp_op().empty()) {
    return Invalid("it has no aipp_op").At(path).Fix("add one, or drop the flag");
  }
  std::vector<Aipp> list;
  for (int i = 0; i < config.aipp_op_size(); ++i) {
    const int line = locations.GetLocation(config.GetDescriptor()->field(0), i).line + 1;
    const std::string place = fmt::format("{}:{}", path, line);
    const Result<Aipp> aipp = Decode(config.aipp_op(i));
    RETURN_IF_ERROR(aipp.status().At(place));
    list.emplace_back(*aipp).place = place;
  }
  return list;
}

}  // namespace openatc
