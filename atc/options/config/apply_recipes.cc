// From input recipes to shapes and nodes.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include "atc/options/config/input_recipe.h"
#include "atc/ports/aipp/aipp.h"
#include "atc/ports/port_types.h"
#include "base/quote.h"
#include "parser/onnx/parser.h"

namespace openatc {
namespace {

using Pixels = InputRecipe::Pixels;

bool IsJustABatch(const InputRecipe& recipe) {
  return recipe.name.empty() && !recipe.dims && recipe.mean.empty() && recipe.scale.empty() &&
         recipe.fed_pixels == Pixels::kFeatureMap &&
         recipe.is_fed_channels_last == recipe.is_model_channels_last;
}

Status CheckName(const InputRecipe& recipe, const std::vector<ModelInput>& inputs) {
  if (IsJustABatch(recipe) || (recipe.name.empty() && inputs.size() == 1)) return OkStatus();
  std::vector<std::string> known;
  for (const ModelInput& input : inputs) {
    if (input.name == recipe.name) return OkStatus();
    known.push_back(Quote(input.name));
  }
  return (recipe.name.empty() ? Invalid("the model has {} inputs", inputs.size())
                              : Invalid("the model has no input {}", Quote(recipe.name)))
      .At(recipe.name_place)
      .Fix("set input_name, choosing from " + llvm::join(known, ", "));
}

Status ApplyShape(const InputRecipe& recipe, ModelInput& input) {
  Shape& shape = input.type.shape;
  if (recipe.dims) {
    if (!input.type.is_tensor() || (shape.has_rank() && shape.rank() != recipe.dims->size())) {
      return Invalid("input {} is {}, but {} dims are given", Quote(input.name), input.type,
                     recipe.dims->size())
          .Fix("give a size for each of its dims");
    }
    shape = Shape(DimsRef(*recipe.dims));
  }
  if (recipe.batch && shape.rank() > 0) shape.Set(0, *recipe.batch);
  return OkStatus();
}

Value* InputOf(const InputRecipe& recipe, const Graph& graph) {
  return recipe.name.empty() ? graph.inputs()[0] : *FindInput(graph, recipe.name);
}

Result<Tensor> PerChannel(ArrayRef<float> values, const Value& input, bool is_channels_last) {
  if (!input.type.is_tensor() || !kFloatTypes.Has(input.dtype())) {
    return Invalid("input {} is {}, not a tensor of floats", Quote(input.name), input.type)
        .Fix("leave its value empty");
  }
  if (values.size() == 1) return Tensor::Of<float>({}, values);
  const int rank = input.shape().rank();
  const auto count = static_cast<int64_t>(values.size());
  if (rank < 2 || input.shape()[is_channels_last ? -1 : 1] != count) {
    return Invalid("it has {} numbers, but input {} is {} in the layout {}", count,
                   Quote(input.name), input.type, is_channels_last ? "NHWC" : "NCHW")
        .Fix("give one number or one for each channel, and check input_layout_train");
  }
  Dims dims(is_channels_last ? 1 : rank - 1, 1);
  dims[0] = count;
  return Tensor::Of<float>(dims, values);
}

Status InsertStep(std::string_view op, ArrayRef<float> values, const InputRecipe& recipe,
                  Graph& graph) {
  if (values.empty()) return OkStatus();
  Value* input = InputOf(recipe, graph);
  ASSIGN_OR_RETURN(const Tensor operand, PerChannel(values, *input, recipe.is_model_channels_last));
  return AdaptInput(graph, input, Type(input->type), "input_parameters", [&](Builder& b) {
    return b.Op(op, {input, b.Cast(b.Constant(operand), input->dtype())});
  });
}

// The input takes the layout that it does not have now.
Status InsertTranspose(Value* input, bool is_channels_last_now, Graph& graph) {
  const Shape now = input->shape();
  if (!input->type.is_tensor() || now.rank() != 4) {
    return Invalid("input {} is {}, not a batch of images", Quote(input->name), input->type)
        .Fix("give input_layout_rt the value of input_layout_train");
  }
  const Shape fed = is_channels_last_now ? Shape{now[0], now[3], now[1], now[2]}
                                         : Shape{now[0], now[2], now[3], now[1]};
  const Dims order = is_channels_last_now ? Dims{0, 2, 3, 1} : Dims{0, 3, 1, 2};
  return AdaptInput(graph, input, Type::OfTensor(input->dtype(), fed), "input_parameters",
                    [&](Builder& b) { return b.Op("Transpose", {input}, {{"perm", order}}); });
}

// From YUV to RGB by ITU-R BT.601, with a row for each of Y, U and V.
std::vector<float> Bt601Matrix(bool is_video_range, bool is_to_bgr) {
  constexpr float kRed = 0.299F;
  constexpr float kBlue = 0.114F;
  constexpr float kGreen = 1 - kRed - kBlue;
  const float luma = is_video_range ? 255.0F / 219 : 1;
  const float chroma = is_video_range ? 255.0F / 224 : 1;
  const float u = 2 * (1 - kBlue) * chroma;
  const float v = 2 * (1 - kRed) * chroma;
  std::vector<float> matrix = {luma, luma, luma, 0, -u * kBlue / kGreen, u, v, -v * kRed / kGreen,
                               0};
  for (int row = 0; is_to_bgr && row < 9; row += 3) std::swap(matrix[row], matrix[row + 2]);
  return matrix;
}

Aipp AippOf(const InputRecipe& recipe) {
  const Pixels from = recipe.fed_pixels;
  const Pixels to = recipe.model_pixels;
  const bool is_from_yuv = from == Pixels::kNv12 || from == Pixels::kYuv444;
  Aipp aipp;
  if (from == Pixels::kNv12) aipp.pixels = Aipp::Pixels::kYuv420Sp;
  if (from == Pixels::kGray) aipp.pixels = Aipp::Pixels::kGray;
  aipp.swaps_channels = !is_from_yuv && from != to;
  aipp.converts_colors = is_from_yuv && (to == Pixels::kRgb || to == Pixels::kBgr);
  aipp.matrix = Bt601Matrix(recipe.is_video_range, to == Pixels::kBgr);
  aipp.input_bias = {recipe.is_video_range ? 16.0F : 0.0F, 128, 128};
  aipp.output_bias.assign(3, 0);
  aipp.offset.assign(4, 0);
  aipp.scale.assign(4, 1);
  return aipp;
}

ImageInput::Pixels RecordedPixels(Pixels pixels) {
  using enum ImageInput::Pixels;
  if (pixels == Pixels::kRgb) return kRgb;
  if (pixels == Pixels::kBgr) return kBgr;
  if (pixels == Pixels::kGray) return kGray;
  return pixels == Pixels::kYuv444 ? kYuv444 : kNv12;
}

// Returns whether the input is channels-last afterwards.
Result<bool> ConvertPixels(const InputRecipe& recipe, Value* input, Graph& graph) {
  bool is_channels_last = recipe.is_model_channels_last;
  if (recipe.fed_pixels != Pixels::kFeatureMap) {
    const int channels = recipe.model_pixels == Pixels::kGray ? 1 : 3;
    if (input->shape().rank() != 4 || input->shape()[is_channels_last ? 3 : 1] != channels) {
      return Invalid("input {} is {}, not {} images of {} channels", Quote(input->name),
                     input->type, is_channels_last ? "NHWC" : "NCHW", channels)
          .Fix("correct input_type_train or input_layout_train, or use featuremap");
    }
    RETURN_IF_ERROR(InsertAipp(AippOf(recipe), input, is_channels_last, graph));
    is_channels_last = true;
  }
  if (recipe.fed_pixels == Pixels::kNv12 || is_channels_last == recipe.is_fed_channels_last) {
    return is_channels_last;
  }
  RETURN_IF_ERROR(InsertTranspose(input, is_channels_last, graph));
  return !is_channels_last;
}

}  // namespace

Status ApplyRecipeShapes(ArrayRef<InputRecipe> recipes, std::vector<ModelInput>& inputs) {
  for (const InputRecipe& recipe : recipes) {
    RETURN_IF_ERROR(CheckName(recipe, inputs));
    for (ModelInput& input : inputs) {
      if (!recipe.name.empty() && recipe.name != input.name) continue;
      RETURN_IF_ERROR(ApplyShape(recipe, input).At(recipe.shape_place));
    }
  }
  return OkStatus();
}

Status InsertNormalization(ArrayRef<InputRecipe> recipes, Graph& graph) {
  for (const InputRecipe& recipe : recipes) {
    // Each step goes ahead of those that are there.
    RETURN_IF_ERROR(InsertStep("Mul", recipe.scale, recipe, graph).At(recipe.scale_place));
    RETURN_IF_ERROR(InsertStep("Sub", recipe.mean, recipe, graph).At(recipe.mean_place));
  }
  return OkStatus();
}

Status InsertPixelConversion(ArrayRef<InputRecipe> recipes, Program& program) {
  Graph& graph = *program.graph;
  for (const InputRecipe& recipe : recipes) {
    if (IsJustABatch(recipe)) continue;
    Value* input = InputOf(recipe, graph);
    const Result<bool> is_channels_last = ConvertPixels(recipe, input, graph);
    RETURN_IF_ERROR(is_channels_last.status().At(recipe.pixels_place));
    if (*is_channels_last) LabelChannelsLast(input, program);
    if (recipe.fed_pixels == Pixels::kFeatureMap) continue;
    RecordImageInput(input, {.pixels = RecordedPixels(recipe.fed_pixels)}, program);
  }
  return OkStatus();
}

}  // namespace openatc
