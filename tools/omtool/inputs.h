// A model's inputs, from the command line.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "feeds/image_options.h"
#include "feeds/npz.h"
#include "graph/data/datum.h"
#include "runtime/loaded_model.h"
#include "tools/cli/command_line.h"

namespace openatc::omtool {

inline constexpr cli::Flag kImageFlags[] = {
    {"image_resize", "HOW", "stretch (the default), crop, a shorter side to crop from, or HxW",
     false, "stretch crop"},
    {"image_color", "ORDER", "of an image's channels: rgb (the default) or bgr", false, "rgb bgr"},
    {"image_mean", "X,...", "subtracted from pixels of 0 to 255; one, or one for each channel"},
    {"image_scale", "X,...", "then multiplies them, as in 1/255"},
};

struct InputFiles {
  // With the kImageFlags among `arguments`.
  static Result<InputFiles> Of(std::vector<std::string> words, const cli::Arguments& arguments);

  bool empty() const { return words.empty(); }

  // Each is NAME=FILE, an archive of arrays, or a FILE for the next input that has none.
  std::vector<std::string> words;
  ImageOptions images;
};

// Inputs that get no file stay empty.
Result<std::vector<Datum>> ReadInputs(const LoadedModel& model, const InputFiles& files);

// An array of an archive as the input of this index. Like a sample for calibration, it may lack the
// batch axis and have a wider type.
Result<Datum> InputFromArray(const Program& program, size_t index, const NpzArray& array);

// Makes up the required inputs that are empty, with a note for each.
Status GenerateMissingInputs(const Program& program, std::vector<Datum>& inputs);

}  // namespace openatc::omtool
