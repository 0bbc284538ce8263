// What the input_parameters of a config file say of one input.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "om/program.h"

namespace openatc {

struct ConfigEntry;
struct ModelInput;

struct InputRecipe {
  enum class Pixels : uint8_t { kFeatureMap, kRgb, kBgr, kGray, kYuv444, kNv12 };

  std::string name;  // empty for the model's only input
  std::optional<Dims> dims;
  std::optional<int64_t> batch;
  Pixels model_pixels = Pixels::kFeatureMap;
  Pixels fed_pixels = Pixels::kFeatureMap;
  bool is_model_channels_last = false;
  bool is_fed_channels_last = false;
  bool is_video_range = false;
  // The model gets (x - mean) * scale. Each is empty, or has one number or one for each channel.
  std::vector<float> mean;
  std::vector<float> scale;

  // Of the keys that a later error is about.
  std::string name_place, shape_place, pixels_place, mean_place, scale_place;
};

ArrayRef<std::string_view> InputRecipeKeys();
// From the entries that have those keys.
Result<std::vector<InputRecipe>> ReadInputRecipes(ArrayRef<ConfigEntry> entries);

Status ApplyRecipeShapes(ArrayRef<InputRecipe> recipes, std::vector<ModelInput>& inputs);
// Puts mean and scale ahead of the inputs, which keep their types.
Status InsertNormalization(ArrayRef<InputRecipe> recipes, Graph& graph);
// Makes the inputs take what the application feeds.
Status InsertPixelConversion(ArrayRef<InputRecipe> recipes, Program& program);

}  // namespace openatc
