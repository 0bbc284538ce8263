#include "atc/options/values.h"

#include <llvm/ADT/STLExtras.h>

#include "base/error_number.h"
#include "graph/types.h"

namespace openatc {
namespace {

using llvm::StringRef;

constexpr size_t kMinGears = 2;
constexpr size_t kMaxGears = 100;

constexpr std::string_view kShapeSyntax =
    "write it as in --input_shape=\"image:1,3,224,224;ids:1~8,-1\"";

Result<int64_t> ParseSize(StringRef text) {
  int64_t size = 0;
  if (!text.trim().getAsInteger(10, size) && size >= 0) return size;
  return Invalid("{} is not a size, a range, a name or -1", Quote(text)).Fix(kShapeSyntax);
}

Result<InputShape::Axis> ParseAxis(StringRef text) {
  using enum InputShape::Axis::Kind;
  if (text == "-1") return InputShape::Axis{kFree};
  if (!text.empty() && llvm::isAlpha(text[0]) &&
      llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_'; })) {
    return InputShape::Axis{.kind = kNamed, .name = text.str()};
  }
  const auto [first, last] = text.split('~');
  ASSIGN_OR_RETURN(const int64_t min, ParseSize(first));
  if (!text.contains('~')) return InputShape::Axis{kSize, min};
  ASSIGN_OR_RETURN(const int64_t max, last.trim() == "-1" ? DimBound::kNoLimit : ParseSize(last));
  return InputShape::Axis{kRange, min, max};
}

Result<std::vector<int64_t>> ParseGear(StringRef text) {
  std::vector<int64_t> sizes;
  for (const std::string& field : SplitList(text, ",")) {
    if (StringRef(field).getAsInteger(10, sizes.emplace_back()) || sizes.back() <= 0) {
      return Invalid("{} is not a positive size", Quote(field))
          .Fix("write batches as 1,2,4, and other gears as \"416,416;832,832\"");
    }
  }
  return sizes;
}

}  // namespace

std::vector<std::string> SplitList(StringRef text, StringRef separators) {
  SmallVector<StringRef> pieces;
  llvm::SplitString(text, pieces, separators);
  std::vector<std::string> items;
  for (const StringRef piece : pieces) {
    if (!piece.trim().empty()) items.push_back(piece.trim().str());
  }
  return items;
}

Result<bool> ParseTruth(StringRef text) {
  const std::string word = text.lower();
  if (word == "true" || word == "1" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "0" || word == "no" || word == "off") return false;
  return Invalid("{} is not a truth value", Quote(text)).Fix("use true or false");
}

Result<double> ParsePercentile(StringRef text) {
  const Result<double> number = ParseNumber(text);
  if (number.ok() && *number > 50 && *number <= 100) return *number;
  return Invalid("{} is not a percentage above 50", Quote(text)).Fix("write it as in 99.99");
}

Result<double> ParseCosine(StringRef text) {
  const Result<double> number = ParseNumber(text);
  if (number.ok() && *number > 0 && *number < 1) return *number;
  return Invalid("{} is not a number between 0 and 1", Quote(text))
      .Fix("give the least cosine with float32 that you accept, as in 0.999");
}

Result<Framework> ParseFramework(StringRef text) {
  const auto refuse = [](std::string_view framework, std::string_view tool) {
    return Unsupported("{} models are not read", framework)
        .Fix(fmt::format("export the model to ONNX with {}, and pass --framework=5", tool));
  };
  if (text == "5") return Framework::kOnnx;
  if (text == "0") return Framework::kCaffe;
  if (text == "1") return refuse("MindSpore", "mindspore.export(..., file_format=\"ONNX\")");
  if (text == "3") return refuse("TensorFlow", "tf2onnx");
  return Invalid("{} is not the number of a framework", Quote(text))
      .Fix("pass --framework=0 for Caffe, or --framework=5 for ONNX");
}

Result<Mode> ParseMode(StringRef text) {
  if (text == "5") {
    return Unsupported("CANN's graph dumps are not read").Fix("use --dump_passes to see graphs");
  }
  using enum Mode;
  return ParseWord<Mode>(text, {{"0", kCompile}, {"1", kJson}, {"3", kCheck}, {"6", kInfo}});
}

Result<int> ParseFormat(StringRef text) {
  return ParseWord<int>(text, {{"NCHW", ge::FORMAT_NCHW},
                               {"NHWC", ge::FORMAT_NHWC},
                               {"ND", ge::FORMAT_ND},
                               {"HWCN", ge::FORMAT_HWCN},
                               {"NCDHW", ge::FORMAT_NCDHW},
                               {"NDHWC", ge::FORMAT_NDHWC}});
}

Result<InputShape> ParseInputShape(StringRef text) {
  if (!text.contains(':')) return Invalid("{} has no colon", Quote(text)).Fix(kShapeSyntax);
  InputShape shape{.input = text.rsplit(':').first.trim().str()};
  StringRef dims = text.rsplit(':').second.trim();
  if (dims.startswith("[") && dims.endswith("]")) dims = dims.drop_front().drop_back().trim();
  if (dims.empty()) return shape;
  for (const StringRef dim : llvm::split(dims, ',')) {
    ASSIGN_OR_RETURN(shape.axes.emplace_back(), ParseAxis(dim.trim()));
  }
  return shape;
}

Result<OutputType> ParseOutputType(StringRef text) {
  const auto [output, type] = text.contains(':') ? text.rsplit(':') : std::pair(StringRef(), text);
  using enum DType;
  ASSIGN_OR_RETURN(
      const DType dtype,
      ParseWord<DType>(
          type.trim(),
          {{"FP32", kF32}, {"FP16", kF16}, {"UINT8", kU8}, {"INT8", kI8}, {"INT32", kI32}}));
  return OutputType{output.trim().str(), dtype};
}

Result<Gears> ParseGears(Gears::Kind kind, ArrayRef<std::string> choices) {
  if (choices.size() > kMaxGears) {
    return Numbered(ErrorNumber::kTooManyGears,
                    Invalid("there are more than {} choices", kMaxGears))
        .Fix("drop the flag: dims of -1 then take any size");
  }
  Gears gears{.kind = kind};
  for (const std::string& entry : choices) {
    ASSIGN_OR_RETURN(const std::vector<int64_t> choice, ParseGear(entry));
    if (llvm::is_contained(gears.choices, choice)) {
      return Invalid("the choice {} is given twice", entry).Fix("keep one of the two");
    }
    gears.choices.push_back(choice);
    const size_t width = kind == Gears::Kind::kImageSize ? 2 : gears.choices[0].size();
    if (choice.size() != width) {
      return Invalid("the choice {} has {} sizes, not {}", Quote(entry), choice.size(), width)
          .Fix("separate choices by semicolons, and their sizes by commas");
    }
  }
  if (choices.size() >= kMinGears) return gears;
  return Numbered(ErrorNumber::kTooFewGears, Invalid("there are fewer than {} choices", kMinGears))
      .Fix("add a choice, or give the one size in --input_shape");
}

Result<RangeMethod> ParseRangeMethod(StringRef text) {
  using enum RangeMethod;
  return ParseWord<RangeMethod>(text, {{"max", kMax}, {"percentile", kPercentile}, {"kl", kKl}});
}

}  // namespace openatc
