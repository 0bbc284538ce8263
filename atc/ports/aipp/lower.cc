#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "atc/ports/aipp/aipp.h"
#include "atc/ports/port_types.h"
#include "base/log.h"

namespace openatc {
namespace {

using Pixels = Aipp::Pixels;

constexpr int64_t kMaxImageSide = 1 << 16;

int64_t ChannelsOf(Pixels pixels) {
  if (pixels == Pixels::kGray) return 1;
  return pixels == Pixels::kXrgb ? 4 : 3;
}

// Fills in the sizes that were left at 0, and checks that the steps end at the model's size.
Status CompleteAxis(const Aipp& aipp, std::string_view side, Dim model, Aipp::Axis& axis) {
  const int64_t padding = axis.pad_before + axis.pad_after;
  if (!model.is_constant()) {
    if (!aipp.crops && !aipp.resizes && padding == 0 && axis.source == 0 &&
        aipp.pixels != Pixels::kYuv420Sp) {
      return OkStatus();
    }
    return Unsupported("the model's {} is free, which rules out YUV420SP_U8 and any size", side)
        .Fix("fix it with --input_shape, or drop src_image_size, crop, resize and padding");
  }
  const int64_t wanted = model.value() - padding;
  const auto or_wanted = [&](int64_t size) { return size != 0 ? size : wanted; };
  axis.source = or_wanted(axis.source);
  axis.crop_start = aipp.crops ? axis.crop_start : 0;
  axis.crop_size = aipp.crops ? or_wanted(axis.crop_size) : axis.source;
  axis.resized = aipp.resizes ? or_wanted(axis.resized) : axis.crop_size;
  if (wanted <= 0 || axis.resized != wanted) {
    return Invalid("the result has a {} of {}, but the model takes {}", side,
                   std::max<int64_t>(axis.resized, 1) + padding, model)
        .Fix("crop, resize or pad to the model's size, or change that with --input_shape");
  }
  if (axis.crop_start + axis.crop_size > axis.source) {
    return Invalid("the crop ends at {}, past the image's {} of {}",
                   axis.crop_start + axis.crop_size, side, axis.source)
        .Fix("correct src_image_size, load_start_pos or crop_size");
  }
  if (axis.source > kMaxImageSide || (aipp.pixels == Pixels::kYuv420Sp && axis.source % 2 != 0)) {
    return Invalid("the image has a {} of {}", side, axis.source)
        .Fix(fmt::format("keep it to {}, and even for YUV420SP_U8", kMaxImageSide));
  }
  return OkStatus();
}

Status CheckChannels(const Aipp& aipp, const Value& input, Dim channels) {
  const int64_t available = aipp.converts_colors ? 3 : ChannelsOf(aipp.pixels);
  if (!channels.is_constant() || channels.value() < 1 || channels.value() > available) {
    return Invalid("\"{}\" {} has {} channels, but the image gives {}", input.name, input.type,
                   channels, available)
        .Fix("correct input_format or, if the model is channels-last, pass --input_format=NHWC");
  }
  if (aipp.pixels == Pixels::kGray && aipp.converts_colors) {
    return Invalid("YUV400_U8 has no colours to convert").Fix("set csc_switch: false");
  }
  if (aipp.converts_colors && llvm::all_of(aipp.matrix, [](float x) { return x == 0; })) {
    return Invalid("csc_switch is on, but there is no matrix").Fix("give matrix_r0c0 and the rest");
  }
  return OkStatus();
}

Status RecordDynamicAipp(const Aipp& aipp, const Value* input, Program& program) {
  const Type& type = input->type;
  if (!type.is_tensor() || type.shape.rank() != 4 ||
      (type.dtype != DType::kF32 && type.dtype != DType::kF16)) {
    return Invalid("input \"{}\" is {}, not a batch of images in float32 or float16", input->name,
                   type)
        .Fix("name such an input in related_input_name, or use aipp_mode: static");
  }
  RecordImageInput(input, {.max_bytes = aipp.max_image_bytes}, program);
  return OkStatus();
}

class Lowering {
 public:
  Lowering(const Aipp& aipp, Builder& builder) : aipp_(aipp), b_(builder) {}

  Value* Run(Value* x, int64_t channels) {
    if (aipp_.pixels == Pixels::kYuv420Sp) x = InterleavePlanes(x);
    const auto& [h, w] = aipp_.axes;
    if (aipp_.crops) {
      x = Take(Take(x, 1, h.crop_start, h.crop_size), 2, w.crop_start, w.crop_size);
    }
    x = b_.Cast(PickChannels(x, aipp_.converts_colors ? 3 : channels), DType::kF32);
    if (aipp_.resizes) {
      x = b_.Op("Resize", {x, nullptr, nullptr, b_.Ints({h.resized, w.resized})},
                {{"mode", "linear"}, {"axes", Dims{1, 2}}});
    }
    if (aipp_.converts_colors) x = Take(ConvertColors(x), 3, 0, channels);
    x = b_.Op("Sub", {x, Floats(aipp_.offset, channels)});
    x = b_.Op("Mul", {x, Floats(aipp_.scale, channels)});
    const Dims pads = {0, h.pad_before, w.pad_before, 0, 0, h.pad_after, w.pad_after, 0};
    if (llvm::count(pads, 0) == pads.size()) return x;
    return b_.Op("Pad", {x, b_.Ints(pads), b_.Scalar(DType::kF32, aipp_.padding_value)});
  }

 private:
  Value* Floats(ArrayRef<float> values, int64_t count) {
    return b_.Constant(Tensor::Of<float>({count}, values.take_front(count)));
  }

  Value* Take(Value* x, int64_t axis, int64_t start, int64_t size) {
    return b_.Op("Slice", {x, b_.Ints({start}), b_.Ints({start + size}), b_.Ints({axis})});
  }

  // A plane of Y, and then one of UV pairs, each of which serves 2x2 pixels.
  Value* InterleavePlanes(Value* x) {
    const int64_t h = aipp_.axes[0].source;
    const int64_t w = aipp_.axes[1].source;
    Value* uv = b_.Op("Reshape", {Take(x, 1, h, h / 2), b_.Ints({0, h / 2, 1, w / 2, 1, 2})});
    uv = b_.Op("Expand", {uv, b_.Ints({1, 1, 2, 1, 2, 1})});
    uv = b_.Op("Reshape", {uv, b_.Ints({0, h, w, 2})});
    return b_.Op("Concat", {Take(x, 1, 0, h), uv}, {{"axis", 3}});
  }

  Value* PickChannels(Value* x, int64_t count) {
    Dims order(ChannelsOf(aipp_.pixels));
    std::iota(order.begin(), order.end(), 0);
    if (aipp_.moves_first_channel_last && aipp_.pixels == Pixels::kXrgb) order = {1, 2, 3, 0};
    if (aipp_.swaps_channels && aipp_.pixels != Pixels::kGray) {
      std::swap(order[aipp_.pixels == Pixels::kYuv420Sp ? 1 : 0], order[2]);
    }
    if (count == order.size() && llvm::is_sorted(order)) return x;
    return b_.Op("Gather", {x, b_.Ints(DimsRef(order).take_front(count))}, {{"axis", 3}});
  }

  Value* ConvertColors(Value* x) {
    x = b_.Op("Sub", {x, Floats(aipp_.input_bias, 3)});
    x = b_.Op("MatMul", {x, b_.Constant(Tensor::Of<float>({3, 3}, aipp_.matrix))});
    if (x != nullptr && x->producer() != nullptr) x->producer()->name = kColorMatrixNode;
    x = b_.Op("Round", {b_.Op("Add", {x, Floats(aipp_.output_bias, 3)})});
    return b_.Op("Clip", {x, b_.Scalar(DType::kF32, 0), b_.Scalar(DType::kF32, 255)});
  }

  const Aipp& aipp_;
  Builder& b_;
};

}  // namespace

Result<Value*> FindAippInput(const Aipp& aipp, const Graph& graph) {
  if (!aipp.input_name.empty()) return FindInput(graph, aipp.input_name);
  if (aipp.input_index < graph.inputs().size()) return graph.inputs()[aipp.input_index];
  return Invalid("related_input_rank is {}, but the model has {} inputs", aipp.input_index,
                 graph.inputs().size())
      .Fix("count the inputs from 0");
}

Status InsertAippFile(const std::string& path, Program& program) {
  ASSIGN_OR_RETURN(const std::vector<Aipp> list, ReadAippFile(path));
  std::set<const Value*> done;
  for (const Aipp& aipp : list) {
    const Result<Value*> input = FindAippInput(aipp, *program.graph);
    RETURN_IF_ERROR(input.status().At(aipp.place));
    if (!done.insert(*input).second) {
      return Invalid("input \"{}\" has an aipp_op already", (*input)->name)
          .At(aipp.place)
          .Fix("give each aipp_op its own related_input_rank");
    }
    if (aipp.max_image_bytes > 0) {
      RETURN_IF_ERROR(RecordDynamicAipp(aipp, *input, program).At(aipp.place));
      continue;
    }
    if (aipp.has_default_matrix) {
      Note(aipp.place + ": csc_switch has no matrix, so it converts BT.601's video range to RGB");
    }
    const bool is_channels_last = LabelChannelsLast(*input, program);
    RETURN_IF_ERROR(InsertAipp(aipp, *input, is_channels_last, *program.graph).At(aipp.place));
    if (aipp.pixels == Pixels::kYuv420Sp) {
      RecordImageInput(*input, {.pixels = ImageInput::Pixels::kNv12}, program);
    }
  }
  return OkStatus();
}

Status InsertAipp(const Aipp& aipp, Value* input, bool is_model_channels_last, Graph& graph) {
  const Type model = input->type;
  if (!model.is_tensor() || model.shape.rank() != 4) {
    return Invalid("input \"{}\" is {}, not a batch of images", input->name, model)
        .Fix("name an input of rank 4 in related_input_name");
  }
  Dim height = model.shape[is_model_channels_last ? 1 : 2];
  Dim width = model.shape[is_model_channels_last ? 2 : 3];
  const Dim channels = model.shape[is_model_channels_last ? 3 : 1];
  Aipp complete = aipp;
  RETURN_IF_ERROR(CheckChannels(aipp, *input, channels));
  RETURN_IF_ERROR(CompleteAxis(aipp, "height", height, complete.axes[0]));
  RETURN_IF_ERROR(CompleteAxis(aipp, "width", width, complete.axes[1]));
  if (height.is_constant()) height = complete.axes[0].source;
  if (width.is_constant()) width = complete.axes[1].source;
  const Shape image = aipp.pixels == Pixels::kYuv420Sp
                          ? Shape{model.shape[0], height.value() * 3 / 2, width, 1}
                          : Shape{model.shape[0], height, width, ChannelsOf(aipp.pixels)};
  return AdaptInput(graph, input, Type::OfTensor(DType::kU8, image), "AIPP", [&](Builder& b) {
    Value* x = Lowering(complete, b).Run(input, channels.value());
    if (!is_model_channels_last) x = b.Op("Transpose", {x}, {{"perm", Dims{0, 3, 1, 2}}});
    return b.Cast(x, model.dtype);
  });
}

}  // namespace openatc
