#include "tests/fuzz/exercise.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "atc/cann/reports.h"
#include "atc/summary.h"
#include "graph/data/scalar.h"
#include "graph/text/text.h"
#include "om/model_file.h"
#include "runtime/loaded_model.h"
#include "runtime/model_info.h"

namespace openatc::fuzz {
namespace {

// Small whole numbers are also likely indices, axes and sizes.
Result<Tensor> MakeTensor(DType dtype, const Shape& shape, int64_t free_size) {
  Dims dims;
  for (const Dim dim : shape) dims.push_back(dim.is_constant() ? dim.value() : free_size);
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(dtype, dims));
  for (int64_t i = 0; kRealTypes.Has(dtype) && i < std::min<int64_t>(tensor.size(), 256); ++i) {
    WriteDouble(dtype, tensor.raw(), i, static_cast<double>((i + 1) % 3));
  }
  return tensor;
}

Result<Datum> MakeInput(const Type& type, int64_t free_size) {
  const bool is_map = type.kind == ValueKind::kMap || type.kind == ValueKind::kMapSequence;
  if (type.dtype == DType::kUndefined || (is_map && type.key_dtype == DType::kUndefined)) {
    return Datum();
  }
  ASSIGN_OR_RETURN(Datum item, MakeTensor(type.dtype, is_map ? Shape{2} : type.shape, free_size));
  if (is_map) {
    ASSIGN_OR_RETURN(const Tensor keys, MakeTensor(type.key_dtype, {2}, free_size));
    item = Datum::Map(keys, item.tensor());
  }
  const bool is_sequence = type.kind != ValueKind::kTensor && type.kind != ValueKind::kMap;
  return is_sequence ? Datum::Sequence({item, item}) : item;
}

// A Loop that never ends is a valid model.
bool HasLoop(const Graph& graph) {
  return llvm::any_of(graph.nodes(), [](const Node& node) {
    return node.Is("Loop") ||
           llvm::any_of(node.subgraphs, [](const Subgraph& sub) { return HasLoop(*sub.graph); });
  });
}

Status Run(Program program, int64_t free_size) {
  ASSIGN_OR_RETURN(const auto model, LoadedModel::Create(std::move(program), /*threads=*/1));
  std::vector<Datum> inputs;
  for (const Value* input : model->graph().inputs()) {
    ASSIGN_OR_RETURN(inputs.emplace_back(), MakeInput(input->type, free_size));
  }
  if (HasLoop(model->graph())) return model->OutputShapes(inputs).status();
  return model->Run(inputs).status();
}

int64_t FreeSizeFor(std::string_view file) {
  constexpr int64_t kSizes[] = {4, 3, 2, 4, 1, 5, 0};
  return kSizes[file.size() % std::size(kSizes)];
}

}  // namespace

void MustSucceed(const Status& status) {
  if (status.ok() || status.code() == Code::kOutOfMemory) return;
  fmt::print(stderr, "ERROR: a fault of our own: {}\n{}\n", status.cause(), status.ToString());
  std::abort();
}

Status LoadAndRun(std::string_view file) {
  ASSIGN_OR_RETURN(Program program, ReadProgramFromMemory(file, {.threads = 1}));
  // These would take most of the time, if every input went through them.
  if (file.size() % 4 == 0) {
    const ModelInfo info(program);
    Summarize(program, {});
    ProgramJson(program);
    PrintGraph(*program.graph, /*max_elements=*/4);
  }
  return Run(std::move(program), FreeSizeFor(file));
}

Status SaveAndRun(const Program& program) {
  ASSIGN_OR_RETURN(const std::string file, SerializeProgram(program));
  Result<Program> saved = ReadProgramFromMemory(file, {.threads = 1});
  MustSucceed(saved.status());
  RETURN_IF_ERROR(saved.status());
  return Run(*std::move(saved), FreeSizeFor(file));
}

}  // namespace openatc::fuzz
