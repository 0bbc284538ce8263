#include "tools/omtool/inputs.h"

#include <llvm/ADT/StringExtras.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <random>
#include <utility>

#include "base/file.h"
#include "base/log.h"
#include "base/quote.h"
#include "feeds/conversion.h"
#include "feeds/image_sample.h"
#include "graph/data/scalar.h"
#include "io/formats.h"
#include "runtime/input_check.h"

namespace openatc::omtool {
namespace {

std::string PlaceOf(const Value& input) { return "input " + Quote(input.name); }

int64_t SmallestSize(const Program& program, size_t input, int axis) {
  const Dim dim = program.graph->inputs()[input]->shape()[axis];
  if (dim.is_constant()) return dim.value();
  for (const Gears::Place& place : program.gears.dims) {
    if (place.input != input || place.axis != axis) continue;
    return std::ranges::min(program.gears.choices)[place.column];
  }
  for (const DimBound& bound : program.dim_bounds) {
    if (bound.name == dim.name()) return std::min(std::max<int64_t>(bound.min, 1), bound.max);
  }
  return 1;
}

// A sample without its batch axis, repeated for the smallest batch that the input takes.
Result<Tensor> AsBatch(const Tensor& sample, const Program& program, size_t index) {
  const int64_t count = SmallestSize(program, index, 0);
  ASSIGN_OR_RETURN(
      Tensor batch,
      Tensor::Allocate(sample.dtype(), Shape{count}.Append(Shape(sample.dims())).ToDims()));
  for (int64_t i = 0; i < count; ++i) {
    std::copy_n(sample.raw(), sample.bytes(), batch.raw() + (i * sample.bytes()));
  }
  if (batch.dtype() == DType::kString) batch.OwnStrings();
  return batch;
}

// What cannot be made to fit stays as it is, for the run to refuse.
Result<Tensor> Fit(Tensor sample, const Program& program, size_t index) {
  const Type& type = program.graph->inputs()[index]->type;
  if (!type.is_tensor()) return sample;
  if (Converts(sample.dtype(), type.dtype)) {
    ASSIGN_OR_RETURN(sample, ConvertArray(sample, type.dtype));
  }
  if (type.shape.rank() < 2) return sample;
  const bool is_fixed = type.shape[0].is_constant() || program.gears.kind == Gears::Kind::kBatch;
  if (is_fixed && sample.rank() == type.shape.rank() && sample.dim(0) == 1) {
    return AsBatch(sample.Reshaped(DimsRef(sample.dims()).drop_front()), program, index);
  }
  return sample.rank() + 1 == type.shape.rank() ? AsBatch(sample, program, index) : sample;
}

// A model that decodes images itself takes the bytes of the file.
bool IsDecodedHere(const std::string& path, const Type& type) {
  return IsImageName(path) && (type.dtype != DType::kU8 || type.shape.rank() > 2);
}

class InputReader {
 public:
  InputReader(const LoadedModel& model, const ImageOptions& images)
      : model_(model), ports_(model.graph().inputs()), images_(images), inputs_(ports_.size()) {}

  Result<std::vector<Datum>> Read(ArrayRef<std::string> words) && {
    std::vector<std::string> archives;
    std::vector<std::string> others;
    for (const std::string& word : words) {
      ASSIGN_OR_RETURN(const std::optional<int> index, NamedInput(word));
      if (index) {
        RETURN_IF_ERROR(AddFile(word.substr(ports_[*index]->name.size() + 1), *index));
      } else {
        (IsArchiveName(word) ? archives : others).push_back(word);
      }
    }
    const std::vector<bool> is_named = is_given_;
    for (const std::string& path : archives) RETURN_IF_ERROR(AddArchive(path, is_named).At(path));
    for (const std::string& path : others) {
      const size_t index = llvm::find(is_given_, false) - is_given_.begin();
      if (index == ports_.size()) {
        return Invalid("{} files were given, and no input is left for this one", words.size())
            .At(path)
            .Fix("give these: " + DescribeInputs(model_.graph()));
      }
      RETURN_IF_ERROR(AddFile(path, index));
    }
    if (images_.empty() || has_image_) return std::move(inputs_);
    return Invalid("--image_mean, _scale, _color and _resize apply to images, and there are none")
        .Fix("save the arrays as the model takes them, and drop those flags");
  }

 private:
  // Names and paths may both have "=" in them, so try each as the separator.
  Result<std::optional<int>> NamedInput(const std::string& word) const {
    Status unknown_name;
    for (size_t end = word.size(); end-- > 0;) {
      if (word[end] != '=') continue;
      const Result<int> index = model_.InputIndex(word.substr(0, end));
      if (index.ok()) return std::optional(*index);
      unknown_name = index.status();
    }
    if (!unknown_name.ok() && access(word.c_str(), F_OK) != 0) return unknown_name;
    return std::optional<int>();
  }

  Status Set(size_t index, Result<Datum> datum) {
    const std::string place = PlaceOf(*ports_[index]);
    if (is_given_[index]) return Invalid("it is given twice").At(place).Fix("give one file for it");
    RETURN_IF_ERROR(datum.status().At(place));
    is_given_[index] = true;
    inputs_[index] = *std::move(datum);
    return OkStatus();
  }

  Status AddFile(const std::string& path, size_t index) {
    if (IsArchiveName(path)) return Set(index, FromArchive(path, index)).At(path);
    ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
    const Type& type = ports_[index]->type;
    return Set(index, IsDecodedHere(path, type)
                          ? FromImage(file, index)
                          : ParseDataFile(llvm::StringRef(path).lower(), file, type))
        .At(path);
  }

  Result<Datum> FromImage(std::string_view file, size_t index) {
    has_image_ = true;
    const Program& program = model_.program();
    ASSIGN_OR_RETURN(Tensor image,
                     ImageAsSample(file, ImageTarget::Of(program, index), images_, "--image"));
    if (ports_[index]->shape().rank() == 3) {
      image = image.Reshaped(DimsRef(image.dims()).drop_front());
    }
    ASSIGN_OR_RETURN(image, Fit(image, program, index));
    return Datum(image);
  }

  Status Lacks(std::string_view what, ArrayRef<NpzArray> arrays) const {
    return Invalid("it has no array {}, only {}", what, ArrayNames(arrays))
        .Fix("name the arrays after the inputs: " + DescribeInputs(model_.graph()));
  }

  Result<Datum> FromArchive(const std::string& path, size_t index) const {
    ASSIGN_OR_RETURN(const std::vector<NpzArray> arrays, ReadNpz(path));
    const std::string& name = ports_[index]->name;
    const NpzArray* array =
        arrays.size() == 1 ? arrays.data() : FindArray(arrays, name, index, ports_.size());
    if (array == nullptr) return Lacks(Quote(name), arrays);
    return InputFromArray(model_.program(), index, *array);
  }

  // NAME=FILE wins over an archive's array.
  Status AddArchive(const std::string& path, const std::vector<bool>& is_named) {
    ASSIGN_OR_RETURN(const std::vector<NpzArray> arrays, ReadNpz(path));
    std::vector<std::string> unused;
    for (const NpzArray& array : arrays) unused.push_back(Quote(array.name));
    for (size_t i = 0; i < ports_.size(); ++i) {
      const NpzArray* array = FindArray(arrays, ports_[i]->name, i, ports_.size());
      if (array == nullptr) continue;
      std::erase(unused, Quote(array->name));
      if (!is_named[i]) RETURN_IF_ERROR(Set(i, InputFromArray(model_.program(), i, *array)));
    }
    if (unused.size() == arrays.size()) return Lacks("for an input", arrays);
    if (!unused.empty())
      Note(fmt::format("{}: no input is called {}", path, llvm::join(unused, ", ")));
    return OkStatus();
  }

  const LoadedModel& model_;
  const ArrayRef<Value*> ports_;
  const ImageOptions& images_;
  std::vector<Datum> inputs_;
  std::vector<bool> is_given_ = std::vector<bool>(ports_.size());  // an optional one may be empty
  bool has_image_ = false;
};

Result<std::vector<double>> ParseNumbers(const cli::Arguments& arguments, std::string_view flag) {
  const std::string text = arguments.Get(flag);
  SmallVector<llvm::StringRef> items;
  llvm::SplitString(text, items, ",; \t");
  if (items.empty() && !text.empty()) items.emplace_back(text);
  std::vector<double> numbers;
  for (const llvm::StringRef item : items) {
    const Result<double> number = ParseNumber(item);
    RETURN_IF_ERROR(number.status().At(fmt::format("--{}", flag)));
    numbers.push_back(*number);
  }
  return numbers;
}

template <typename T>
Result<std::optional<T>> ParseFlag(const cli::Arguments& arguments, std::string_view flag,
                                   Result<T> (*parse)(llvm::StringRef)) {
  if (!arguments.Has(flag)) return std::optional<T>();
  const Result<T> value = parse(arguments.Get(flag));
  RETURN_IF_ERROR(value.status().At(fmt::format("--{}", flag)));
  return std::optional(*value);
}

// Integers are 1, which suits a token, a mask and a length alike.
Result<Tensor> Generate(const Program& program, size_t index) {
  const Type& type = program.graph->inputs()[index]->type;
  if (!type.is_tensor() || !type.shape.has_rank() || !kRealTypes.Has(type.dtype)) {
    return Invalid("a value of {} cannot be made up", type).Fix("give a file for it: NAME=FILE");
  }
  Dims dims;
  for (int axis = 0; axis < type.shape.rank(); ++axis) {
    dims.push_back(SmallestSize(program, index, axis));
  }
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(type.dtype, dims));
  std::minstd_rand engine;
  std::uniform_real_distribution<double> uniform;
  const bool is_float = kFloatTypes.Has(type.dtype);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    WriteDouble(type.dtype, tensor.raw(), i, is_float ? uniform(engine) : 1);
  }
  return tensor;
}

}  // namespace

Result<InputFiles> InputFiles::Of(std::vector<std::string> words, const cli::Arguments& arguments) {
  InputFiles files = {std::move(words)};
  ASSIGN_OR_RETURN(files.images.fit, ParseFlag(arguments, "image_resize", ParseImageFit));
  ASSIGN_OR_RETURN(files.images.is_bgr, ParseFlag(arguments, "image_color", ParseIsBgr));
  ASSIGN_OR_RETURN(files.images.mean, ParseNumbers(arguments, "image_mean"));
  ASSIGN_OR_RETURN(files.images.scale, ParseNumbers(arguments, "image_scale"));
  return files;
}

Result<std::vector<Datum>> ReadInputs(const LoadedModel& model, const InputFiles& files) {
  return InputReader(model, files.images).Read(files.words);
}

Result<Datum> InputFromArray(const Program& program, size_t index, const NpzArray& array) {
  const Value& input = *program.graph->inputs()[index];
  ASSIGN_OR_RETURN(const Tensor stored, array.Parse(input.dtype()));
  ASSIGN_OR_RETURN(const Tensor fitted, Fit(stored, program, index));
  if (fitted.TypeText() != stored.TypeText()) {
    Note(fmt::format("{}: taking its {} as {}", PlaceOf(input), stored.TypeText(),
                     fitted.TypeText()));
  }
  return Datum(fitted);
}

Status GenerateMissingInputs(const Program& program, std::vector<Datum>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *program.graph->inputs()[i];
    if (!inputs[i].is_none() || input.type.is_optional) continue;
    const Result<Tensor> tensor = Generate(program, i);
    RETURN_IF_ERROR(tensor.status().At(PlaceOf(input)));
    inputs[i] = *tensor;
    Note(fmt::format("{} has no file, so it is a made-up {}", PlaceOf(input), tensor->TypeText()));
  }
  return OkStatus();
}

}  // namespace openatc::omtool
