#include "atc/calibrate/calibration_data.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "atc/ports/aipp/aipp.h"
#include "base/file.h"
#include "base/progress.h"
#include "base/quote.h"
#include "feeds/image_sample.h"
#include "feeds/npz.h"
#include "io/formats.h"
#include "runtime/input_check.h"
#include "runtime/loaded_model.h"

namespace openatc {
namespace {

// Sizes that networks are trained on. Most divide by 32 or more, as repeated halving needs.
constexpr int64_t kUsualImageSides[] = {224, 256, 320, 384, 512, 640, 299, 257, 513, 128, 32, 28};
constexpr std::string_view kRemedyForAnySize =
    "an image keeps its size where the model's height or width is free; give "
    "--calibration_resize=HEIGHTxWIDTH, with a size that the model takes";

Status WithRemedy(const Status& failure, std::string_view remedy) {
  return Status(failure.code(), std::string(failure.cause())).At(failure.place()).Fix(remedy);
}

std::string PlaceOf(const FileGroup& group) { return llvm::join(group, ", "); }

Result<std::vector<Datum>> ReadArchive(const std::string& path, const Graph& graph) {
  ASSIGN_OR_RETURN(const std::vector<NpzArray> arrays, ReadNpz(path));
  std::vector<Datum> inputs;
  for (const Value* input : graph.inputs()) {
    const NpzArray* array = FindArray(arrays, input->name, inputs.size(), graph.inputs().size());
    if (array != nullptr) {
      ASSIGN_OR_RETURN(inputs.emplace_back(), array->Parse(input->dtype()));
    } else if (input->type.is_optional) {
      inputs.emplace_back();
    } else {
      return Invalid("it has no array {}, only {}", Quote(input->name), ArrayNames(arrays))
          .Fix("name the arrays after the inputs: " + DescribeInputs(graph));
    }
  }
  return inputs;
}

ImageOptions ImageOptionsOf(const CompileOptions& options) {
  return {options.calibration_resize, options.calibration_is_bgr, options.calibration_mean,
          options.calibration_scale};
}

// What the config file says of the input, if anything.
InputRecipe RecipeOf(const Value& input, const CompileOptions& options) {
  for (const InputRecipe& recipe : options.input_recipes) {
    if (recipe.name.empty() || recipe.name == input.name) return recipe;
  }
  return {};
}

// The program does not record yet what the config file and AIPP say of its inputs.
Result<ImageTarget> TargetOf(const Program& program, size_t index, const CompileOptions& options) {
  using enum InputRecipe::Pixels;
  ImageTarget target = ImageTarget::Of(program, index);
  const InputRecipe recipe = RecipeOf(*target.input, options);
  target.is_channels_last |= recipe.is_model_channels_last;
  target.is_bgr = recipe.model_pixels == kBgr;
  target.is_yuv = recipe.model_pixels == kYuv444;
  target.scales_pixels =
      !recipe.mean.empty() || !recipe.scale.empty() || recipe.fed_pixels != kFeatureMap;
  if (options.insert_op_conf.empty()) return target;
  ASSIGN_OR_RETURN(const std::vector<Aipp> list, ReadAippFile(options.insert_op_conf));
  for (const Aipp& aipp : list) {
    ASSIGN_OR_RETURN(const Value* input, FindAippInput(aipp, *program.graph));
    target.is_yuv |= input == target.input && aipp.pixels == Aipp::Pixels::kYuv420Sp;
  }
  return target;
}

// Arrays of raw pixels would reach the model as they are, whatever these flags say.
Status CheckImageFlags(ArrayRef<FileGroup> groups, const CompileOptions& options) {
  for (const FileGroup& group : groups) {
    if (ImageOptionsOf(options).empty() || llvm::any_of(group, IsImageName)) return OkStatus();
  }
  return Invalid(
             "--calibration_mean, _scale, _color and _resize apply to image files, and there are "
             "none")
      .At("--calibration_data")
      .Fix("save the arrays as the model takes them, and drop those flags");
}

}  // namespace

Result<CalibrationData> CalibrationData::Open(const Program& program,
                                              const CompileOptions& options) {
  CalibrationData data(program, options);
  ASSIGN_OR_RETURN(data.groups_, FindDataFiles(options.calibration_data, *program.graph));
  RETURN_IF_ERROR(CheckImageFlags(data.groups_, options));
  ProgressBar progress("Checking the data", std::ssize(data.groups_));
  for (const FileGroup& group : data.groups_) {
    ASSIGN_OR_RETURN(const Batches batches, data.Read(group));
    for (int64_t i = 0; i < batches.size(); ++i) {
      Result<std::vector<Datum>> inputs = batches.Take(i);
      RETURN_IF_ERROR(inputs.status().At(PlaceOf(group)));
      if (i > 0 || !data.HasImageOfFreeSize(group)) continue;
      std::string shapes;
      for (Datum& input : *inputs) {
        shapes += input.TypeText();
        if (input.is_tensor())
          input = Tensor::View(input.tensor().dtype(), input.tensor().dims(), nullptr);
      }
      data.image_runs_.try_emplace(shapes, data.runs_of_group_.size(), *std::move(inputs));
    }
    data.runs_of_group_.push_back(batches.size());
    data.runs_ += batches.size();
    data.samples_ += batches.samples();
    progress.Advance();
  }
  return data;
}

bool CalibrationData::HasImageOfFreeSize(const FileGroup& group) const {
  for (size_t i = 0; i < group.size(); ++i) {
    if (!IsImageName(group[i])) continue;
    const Shape& shape = program_->graph->inputs()[i]->shape();
    if (!shape.DropFront(shape.rank() - 3).is_static()) return true;
  }
  return false;
}

Status CalibrationData::CheckImageSizes(const LoadedModel& model) const {
  for (const auto& [shapes, run] : image_runs_) {
    const Status status = model.OutputShapes(run.second).status();
    if (status.ok()) continue;
    const FileGroup& group = groups_[run.first];
    return WithRemedy(status, RemedyForSize(model, group)).At(PlaceOf(group));
  }
  return OkStatus();
}

std::string CalibrationData::RemedyForSize(const LoadedModel& model, const FileGroup& group) const {
  for (const int64_t side : kUsualImageSides) {
    const Result<Batches> batches = Read(group, ImageFit{.height = side, .width = side});
    const Result<std::vector<Datum>> inputs = batches.ok() ? batches->Take(0) : batches.status();
    if (!inputs.ok() || !model.OutputShapes(*inputs).ok()) continue;
    return fmt::format("{}, such as --calibration_resize={}x{}", kRemedyForAnySize, side, side);
  }
  return std::string(kRemedyForAnySize);
}

Result<Datum> CalibrationData::ReadArray(const std::string& path, size_t input,
                                         std::optional<ImageFit> fit) const {
  const Type& type = program_->graph->inputs()[input]->type;
  ASSIGN_OR_RETURN(MappedFile mapped, MappedFile::Open(path));
  const auto file = std::make_shared<MappedFile>(std::move(mapped));
  if (file->size() == 0) {
    return Invalid("the file is empty").At(path).Fix("remove the file, or fill it");
  }
  if (IsImageName(path)) {
    ASSIGN_OR_RETURN(const ImageTarget target, TargetOf(*program_, input, *options_));
    ImageOptions image_options = ImageOptionsOf(*options_);
    if (fit) image_options.fit = fit;
    const Result<Tensor> image =
        ImageAsSample(file->bytes(), target, image_options, "--calibration");
    RETURN_IF_ERROR(image.status().At(path));
    return Datum(*image);
  }
  // One file may hold all the samples, and be larger than the memory.
  if (std::optional<Tensor> view = ViewNpy(file->bytes(), file)) return Datum(*std::move(view));
  Result<Datum> datum = ParseDataFile(llvm::StringRef(path).lower(), file->bytes(), type);
  RETURN_IF_ERROR(datum.status().At(path));
  return datum;
}

Result<Batches> CalibrationData::Read(const FileGroup& group, std::optional<ImageFit> fit) const {
  std::vector<Datum> arrays;
  if (group.size() == 1 && IsArchiveName(group[0])) {
    Result<std::vector<Datum>> archived = ReadArchive(group[0], *program_->graph);
    RETURN_IF_ERROR(archived.status().At(group[0]));
    arrays = *std::move(archived);
  } else {
    for (size_t i = 0; i < group.size(); ++i) {
      ASSIGN_OR_RETURN(arrays.emplace_back(), ReadArray(group[i], i, fit));
    }
  }
  Result<Batches> batches = Batches::Cut(std::move(arrays), *program_);
  if (batches.ok()) return batches;
  const Status failure = batches.status().At(PlaceOf(group));
  return HasImageOfFreeSize(group) ? WithRemedy(failure, kRemedyForAnySize) : failure;
}

Status CalibrationData::ForEach(const std::string& label, int64_t limit, Visitor visit) const {
  const int64_t count = std::min(limit, runs_);
  ProgressBar progress(label, count);
  int64_t visited = 0;
  int64_t first = 0;
  for (size_t i = 0; i < groups_.size(); first += runs_of_group_[i++]) {
    const auto next = [&] { return (visited * runs_ / count) - first; };
    if (next() >= runs_of_group_[i]) continue;
    const std::string place = PlaceOf(groups_[i]);
    ASSIGN_OR_RETURN(const Batches batches, Read(groups_[i]));
    for (; next() < runs_of_group_[i]; ++visited) {
      const Result<std::vector<Datum>> inputs = batches.Take(next());
      RETURN_IF_ERROR(
          (inputs.ok() ? visit({*inputs, batches.samples_per_run(), place}) : inputs.status())
              .At(place));
      progress.Advance();
    }
  }
  return OkStatus();
}

}  // namespace openatc
