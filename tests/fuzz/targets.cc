#include "tests/fuzz/targets.h"

#include <llvm/ADT/StringExtras.h>
#include <onnx/defs/parser.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <new>
#include <utility>

#include "atc/cann/single_op.h"
#include "atc/compile.h"
#include "base/log.h"
#include "compat/itex/op_spec.h"
#include "feeds/npz.h"
#include "graph/data/allocator.h"
#include "graph/ir/compile_budget.h"
#include "graph/text/text.h"
#include "io/formats.h"
#include "register/definition/declared_outputs.h"
#include "register/definition/infer.h"
#include "tests/fuzz/exercise.h"

namespace openatc::fuzz {
namespace {

using llvm::StringRef;

// For the readers that take a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) : descriptor_(memfd_create("input", 0)) {
    CHECK_THAT(write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes));
  }
  ~MemoryFile() { close(descriptor_); }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  std::string path() const { return fmt::format("/proc/self/fd/{}", descriptor_); }

 private:
  int descriptor_;
};

// Large tensors would only make the search slow. There is no padding in which a stray read hides.
class SmallAllocator final : public ScopedAllocator {
 public:
  Result<std::shared_ptr<void>> Allocate(size_t bytes) override {
    void* memory = nullptr;
    if (bytes > kMaxBytes || posix_memalign(&memory, kTensorAlignment, bytes) != 0) {
      has_refused = true;
      return Error(Code::kOutOfMemory, "cannot allocate {} bytes", bytes).Fix("ask for less");
    }
    return std::shared_ptr<void>(memory, std::free);
  }

  bool has_refused = false;

 private:
  static constexpr size_t kMaxBytes = size_t{1} << 19;
};

// What the flags and the config files apply to.
CompileOptions SmallModel() {
  static const std::string kBytes = [] {
    onnx::ModelProto model;
    CHECK_THAT(onnx::OnnxParser::Parse(model, R"(<ir_version: 8, opset_import: ["": 17]>
      g (float[n,3,h,w] x, float[n,2] a, float[n,m] b) => (float[?] y, float[?] p, float[?] q) {
        t = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (x)
        y = Flatten(t)
        p = Abs(a)
        q = Concat <axis = 1> (p, b)
      })")
                   .IsOK());
    return model.SerializeAsString();
  }();
  return {.model_bytes = kBytes};
}

// The input's length chooses among the ways to compile.
CompileOptions VariedOptions(std::string_view input) {
  CompileOptions options;
  if (input.size() % 8 == 0) options.precision = Precision::kBf16;
  if (input.size() % 8 == 1) options.precision = Precision::kInt8;
  options.optimize = input.size() % 8 != 2;
  return options;
}

Status CompileAndRun(const CompileOptions& options) {
  ASSIGN_OR_RETURN(const Program program, BuildProgram(options));
  return SaveAndRun(program);
}

Status ReadOnnx(std::string_view input) {
  CompileOptions options = VariedOptions(input);
  options.model_bytes = input;
  return CompileAndRun(options);
}

// A prototxt, and after a zero byte its caffemodel.
Status ReadCaffe(std::string_view input) {
  const auto [text, weights] = StringRef(input).split('\0');
  const MemoryFile file(weights);
  CompileOptions options = VariedOptions(input);
  options.framework = Framework::kCaffe;
  options.model_bytes = text;
  if (!weights.empty()) options.weight = file.path();
  return CompileAndRun(options);
}

Status ReadText(std::string_view input) {
  const CompileBudget budget;
  Program program;
  ASSIGN_OR_RETURN(program.graph, ParseGraph(input));
  const std::string printed = PrintGraph(*program.graph, /*max_elements=*/256);
  if (!StringRef(printed).contains("{...}")) MustSucceed(ParseGraph(printed).status());
  RETURN_IF_ERROR(InferGraph(*program.graph));
  RETURN_IF_ERROR(RunPipeline(program, VariedOptions(input)));
  return SaveAndRun(program);
}

Status ReadNpy(std::string_view input) {
  const std::optional<Tensor> view = ViewNpy(input, nullptr);
  ASSIGN_OR_RETURN(const Tensor tensor,
                   ParseNpy(input, static_cast<DType>(input.size() % kNumDTypes)));
  CHECK_THAT(!view || view->SameAs(tensor));
  ASSIGN_OR_RETURN(const std::string saved, FormatNpy(tensor));
  ASSIGN_OR_RETURN(const Tensor again, ParseNpy(saved, DType::kUndefined));
  CHECK_THAT(again.dtype() != tensor.dtype() || again.SameAs(tensor));
  return OkStatus();
}

Status ReadArchive(std::string_view input) {
  ASSIGN_OR_RETURN(const std::vector<NpzArray> arrays, ReadNpz(MemoryFile(input).path()));
  for (const NpzArray& array : arrays) RETURN_IF_ERROR(ReadNpy(array.npy));
  return OkStatus();
}

// A .npy file, an archive of them, or else a .pb file, which is tried as each kind of value.
Status ReadTensorFile(std::string_view input) {
  if (input.starts_with("\x93")) return ReadNpy(input);
  if (input.starts_with("PK")) return ReadArchive(input);
  Type type = Type::OfTensor(input.size() % 2 ? DType::kF32 : DType::kString, Shape::Unranked());
  Status status = ParseOnnxData(input, type).status();
  for (const ValueKind kind : {ValueKind::kMap, ValueKind::kSequence, ValueKind::kMapSequence}) {
    type.kind = kind;
    type.is_optional = kind == ValueKind::kMapSequence;
    if (ParseOnnxData(input, type).ok()) status = OkStatus();
  }
  return status;
}

// Leaves out every option that names a file or a program, so that no input can reach one.
CompileOptions WithShapesOf(const CompileOptions& given) {
  CompileOptions options = SmallModel();
  options.input_recipes = given.input_recipes;
  options.gears = given.gears;
  options.input_format = given.input_format;
  options.input_shape = given.input_shape;
  options.input_shape_range = given.input_shape_range;
  options.shape_hint = given.shape_hint;
  options.input_fp16_nodes = given.input_fp16_nodes;
  options.out_nodes = given.out_nodes;
  options.output_type = given.output_type;
  return options;
}

// Lines of NAME=VALUE.
Status ReadFlags(std::string_view input) {
  CompileOptions given;
  for (const StringRef line : llvm::split(input, '\n')) {
    const auto [name, value] = line.split('=');
    if (!line.empty()) RETURN_IF_ERROR(SetFlag(given, name, value));
  }
  return CompileAndRun(WithShapesOf(given));
}

Status ReadAipp(std::string_view input) {
  const MemoryFile file(input);
  CompileOptions options = SmallModel();
  options.insert_op_conf = file.path();
  if (input.size() % 4 != 0) RETURN_IF_ERROR(SetFlag(options, "input_shape", "x:-1,3,4,6"));
  return CompileAndRun(options);
}

Status ReadYaml(std::string_view input) {
  const MemoryFile file(input);
  CompileOptions given;
  RETURN_IF_ERROR(SetFlags(given, {{"config", file.path()}}));
  return CompileAndRun(WithShapesOf(given));
}

Status ReadSingleOps(std::string_view input) {
  return ReadSingleOpFile(MemoryFile(input).path()).status();
}

// A line that starts with "<" is an input's spec, with ">" an output's, and with "=" a formula for
// a shape. Any other is an attribute's.
Status ReadSpecs(std::string_view input) try {
  const Type type = Type::OfTensor(DType::kF32, {Dim::Named("n"), 3, Dim::Unknown()});
  std::vector<std::string> inputs, outputs, attrs;
  for (StringRef line : llvm::split(input, '\n')) {
    if (line.consume_front("=")) {
      RETURN_IF_ERROR(EvaluateShape(line, {&type, nullptr}).status());
    } else {
      auto& list = line.consume_front("<") ? inputs : line.consume_front(">") ? outputs : attrs;
      list.push_back(line.str());
    }
  }
  itex::ParseOpSpec(inputs, outputs, attrs);
  return OkStatus();
} catch (const itex::SpecError& error) {
  return Invalid("{}", error.what());
}

constexpr Target kTargets[] = {
    {"onnx", ReadOnnx, MutateOnnx},
    {"om", LoadAndRun, MutateOfflineModel},
    {"caffe", ReadCaffe, MutateCaffe},
    {"text", ReadText, MutateText},
    {"tensor", ReadTensorFile, MutateTensorFile},
    {"flags", ReadFlags, MutateText},
    {"aipp", ReadAipp, MutateText},
    {"yaml", ReadYaml, MutateText},
    {"singleop", ReadSingleOps, MutateText},
    {"spec", ReadSpecs, MutateText},
};

}  // namespace

ArrayRef<Target> Targets() { return kTargets; }

Status Try(const Target& target, std::string_view input) {
  const MessageCapture silence([](Severity, std::string_view) {});
  SmallAllocator allocator;
  try {
    const Status status = target.read(input);
    if (status.code() == Code::kInternal) MustSucceed(status);
    return status;
  } catch (const std::bad_alloc&) {
    // This is how a copy of a tensor that is in memory already meets the allowance.
    if (!allocator.has_refused) throw;
    return Error(Code::kOutOfMemory, "a copy is too large");
  }
}

}  // namespace openatc::fuzz
