// From the keys of input_parameters to a recipe for each input.
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <cmath>
#include <utility>

#include "atc/options/config/input_recipe.h"
#include "atc/options/config/yaml.h"
#include "atc/options/values.h"

namespace openatc {
namespace {

using llvm::StringRef;
using Pixels = InputRecipe::Pixels;

constexpr std::string_view kKeys[] = {
    "input_name",    "input_shape",     "input_batch",        "input_type_train",
    "input_type_rt", "input_layout_rt", "input_layout_train", "norm_type",
    "mean_value",    "scale_value",     "std_value",          "input_space_and_range",
};
constexpr std::pair<StringRef, Pixels> kPixelNames[] = {{"featuremap", Pixels::kFeatureMap},
                                                        {"rgb", Pixels::kRgb},
                                                        {"bgr", Pixels::kBgr},
                                                        {"gray", Pixels::kGray},
                                                        {"yuv444", Pixels::kYuv444},
                                                        {"nv12", Pixels::kNv12}};

// One input's part of a key's value.
struct Field {
  explicit operator bool() const { return !text.empty(); }

  std::string text;
  std::string place;
};

// Semicolons divide the inputs.
std::vector<std::string> PartsOf(const ConfigEntry& entry) {
  const bool lists_one_input =
      !entry.is_nested && (entry.key == "input_shape" || entry.key.ends_with("_value"));
  const std::string text = llvm::join(entry.items, lists_one_input ? "," : ";");
  std::vector<std::string> parts;
  for (const StringRef part : llvm::split(text, ';')) {
    parts.push_back(part.trim() == "None" ? "" : part.trim().str());
  }
  return parts;
}

template <typename T>
Result<T> Choose(const Field& field, ArrayRef<std::pair<StringRef, T>> words) {
  const Result<T> meaning = ParseWord(field.text, words);
  RETURN_IF_ERROR(meaning.status().At(field.place));
  return *meaning;
}

Result<Dims> ReadSizes(const Field& field) {
  SmallVector<StringRef> words;
  llvm::SplitString(field.text, words, "xX, ");
  Dims sizes(words.size());
  for (size_t i = 0; i < words.size(); ++i) {
    if (!words[i].getAsInteger(10, sizes[i]) && sizes[i] > 0) continue;
    return Invalid("\"{}\" is not a size", words[i].str())
        .At(field.place)
        .Fix("write a shape as 1x3x224x224, or as image:-1,3,224,224 to leave dims free");
  }
  return sizes;
}

Result<std::vector<float>> ReadNumbers(const Field& field) {
  SmallVector<StringRef> words;
  llvm::SplitString(field.text, words, ", ");
  const size_t commas = StringRef(field.text).count(',');
  if (commas > 0 && words.size() > commas + 1) {
    return Invalid("it has both commas and spaces between numbers, so a comma may be a decimal one")
        .At(field.place)
        .Fix("write decimals with a point, as in 103.9 116.8 123.7");
  }
  std::vector<float> numbers(words.size());
  for (size_t i = 0; i < words.size(); ++i) {
    if (llvm::to_float(words[i], numbers[i]) && std::isfinite(numbers[i])) continue;
    return Invalid("\"{}\" is not a number", words[i].str())
        .At(field.place)
        .Fix("give one number, or one for each channel, as in 103.9 116.8 123.7");
  }
  return numbers;
}

bool CanConvert(const InputRecipe& recipe) {
  const Pixels from = recipe.fed_pixels;
  const Pixels to = recipe.model_pixels;
  const bool is_from_yuv = from == Pixels::kNv12 || from == Pixels::kYuv444;
  if (to == Pixels::kRgb || to == Pixels::kBgr) {
    return is_from_yuv || from == Pixels::kRgb || from == Pixels::kBgr;
  }
  return !recipe.is_video_range && (from == to || (is_from_yuv && to != Pixels::kFeatureMap));
}

class RecipeReader {
 public:
  RecipeReader(ArrayRef<ConfigEntry> entries, size_t input) : entries_(entries), input_(input) {}

  Result<InputRecipe> Read() {
    recipe_.name = Get("input_name").text;
    recipe_.name_place = recipe_.name.empty() ? entries_[0].place : Get("input_name").place;
    RETURN_IF_ERROR(ReadShape());
    RETURN_IF_ERROR(ReadPixels());
    RETURN_IF_ERROR(ReadNormalization());
    return std::move(recipe_);
  }

 private:
  // A single value serves every input.
  Field Get(std::string_view key) const {
    for (const ConfigEntry& entry : entries_) {
      if (entry.key != key) continue;
      const std::vector<std::string> parts = PartsOf(entry);
      return {parts[parts.size() == 1 ? 0 : input_], entry.place};
    }
    return {};
  }

  Status ReadShape() {
    if (const Field batch = Get("input_batch")) {
      recipe_.shape_place = batch.place;
      if (StringRef(batch.text).getAsInteger(10, recipe_.batch.emplace()) || recipe_.batch < 1) {
        return Invalid("\"{}\" is not a size", batch.text).At(batch.place).Fix("give 1 or more");
      }
    }
    if (const Field shape = Get("input_shape")) {
      recipe_.shape_place = shape.place;
      ASSIGN_OR_RETURN(recipe_.dims, ReadSizes(shape));
    }
    return OkStatus();
  }

  Result<bool> IsChannelsLast(std::string_view key, bool fallback) const {
    if (!Get(key)) return fallback;
    return Choose<bool>(Get(key), {{"NCHW", false}, {"NHWC", true}});
  }

  Status ReadPixels() {
    ASSIGN_OR_RETURN(recipe_.is_model_channels_last, IsChannelsLast("input_layout_train", false));
    ASSIGN_OR_RETURN(recipe_.is_fed_channels_last,
                     IsChannelsLast("input_layout_rt", recipe_.is_model_channels_last));
    const Field model = Get("input_type_train");
    const Field fed = Get("input_type_rt");
    recipe_.pixels_place = fed ? fed.place : Get("input_layout_rt").place;
    if (model) {
      ASSIGN_OR_RETURN(recipe_.model_pixels, Choose(model, ArrayRef(kPixelNames).drop_back()));
    }
    if (fed) {
      ASSIGN_OR_RETURN(recipe_.fed_pixels, Choose<Pixels>(fed, kPixelNames));
    }
    if (const Field range = Get("input_space_and_range")) {
      ASSIGN_OR_RETURN(recipe_.is_video_range,
                       Choose<bool>(range, {{"regular", false}, {"bt601_video", true}}));
      if (recipe_.is_video_range && recipe_.fed_pixels != Pixels::kNv12) {
        return Invalid("only nv12 has a video range").At(range.place).Fix("use regular");
      }
    }
    if (recipe_.fed_pixels == Pixels::kFeatureMap || CanConvert(recipe_)) return OkStatus();
    return Unsupported("{}{} cannot be converted to {}", recipe_.is_video_range ? "video " : "",
                       fed.text, model ? model.text : "an input without input_type_train")
        .At(fed.place)
        .Fix("set input_type_train to what the model takes, and feed it that type");
  }

  Status ReadNormalization() {
    const Field mean = Get("mean_value");
    const Field deviation = Get("std_value");
    const Field scale = deviation ? deviation : Get("scale_value");
    if (deviation && Get("scale_value")) {
      return Invalid("scale_value is given too").At(deviation.place).Fix("keep one of the two");
    }
    if (const Field type = Get("norm_type")) {
      struct Steps {
        bool has_mean;
        bool has_scale;
      };
      ASSIGN_OR_RETURN(const Steps steps,
                       Choose<Steps>(type, {{"no_preprocess", {false, false}},
                                            {"data_mean", {true, false}},
                                            {"data_scale", {false, true}},
                                            {"data_mean_and_scale", {true, true}}}));
      RETURN_IF_ERROR(CheckStep(type, steps.has_mean, mean, "mean_value"));
      RETURN_IF_ERROR(CheckStep(type, steps.has_scale, scale, "scale_value"));
    }
    ASSIGN_OR_RETURN(recipe_.mean, ReadNumbers(mean));
    ASSIGN_OR_RETURN(recipe_.scale, ReadNumbers(scale));
    recipe_.mean_place = mean.place;
    recipe_.scale_place = scale.place;
    if (!deviation) return OkStatus();
    for (float& number : recipe_.scale) {
      if (number == 0) return Invalid("a deviation is 0").At(scale.place).Fix("correct it");
      number = 1 / number;
    }
    return OkStatus();
  }

  static Status CheckStep(const Field& type, bool is_asked, const Field& value, StringRef key) {
    if (is_asked == static_cast<bool>(value)) return OkStatus();
    if (is_asked) {
      return Invalid("{} needs a {}", type.text, key.str()).At(type.place).Fix("add that key");
    }
    return Invalid("norm_type is {}, which would ignore this value", type.text)
        .At(value.place)
        .Fix("change norm_type, or remove the value");
  }

  ArrayRef<ConfigEntry> entries_;
  size_t input_;
  InputRecipe recipe_;
};

}  // namespace

ArrayRef<std::string_view> InputRecipeKeys() { return kKeys; }

Result<std::vector<InputRecipe>> ReadInputRecipes(ArrayRef<ConfigEntry> entries) {
  std::vector<std::string> names = {""};
  for (const ConfigEntry& entry : entries) {
    if (entry.key != "input_name") continue;
    names = PartsOf(entry);
    if (names.size() > 1 && names.back().empty()) names.pop_back();
    for (const std::string& name : names) {
      if (llvm::count(names, name) == 1) continue;
      return Invalid("\"{}\" comes twice", name).At(entry.place).Fix("name each input once");
    }
  }
  for (const ConfigEntry& entry : entries) {
    const std::vector<std::string> parts = PartsOf(entry);
    const bool ends_with_semicolon = parts.size() == names.size() + 1 && parts.back().empty();
    if (parts.size() == 1 || parts.size() == names.size() || ends_with_semicolon) continue;
    return Invalid("it has {} values, but input_name has {}", parts.size(),
                   names[0].empty() ? 0 : names.size())
        .At(entry.place)
        .Fix("name every input in input_name, and give each a value, with semicolons between");
  }
  std::vector<InputRecipe> recipes;
  for (size_t i = 0; i < names.size() && !entries.empty(); ++i) {
    ASSIGN_OR_RETURN(recipes.emplace_back(), RecipeReader(entries, i).Read());
  }
  return recipes;
}

}  // namespace openatc
