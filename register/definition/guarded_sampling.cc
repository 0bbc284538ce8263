#include "register/definition/guarded_sampling.h"

#include <llvm/ADT/StringExtras.h>

#include <chrono>
#include <optional>

#include "base/log.h"
#include "base/scratch_process.h"
#include "register/definition/op_def.h"
#include "register/definition/shape_sampling.h"

namespace openatc {
namespace {

// A sound rule needs milliseconds for all its samples.
constexpr std::chrono::seconds kTimeLimit{3};
// Each takes a new process. An assertion on a window costs about five for each dim.
constexpr size_t kMaxCrashes = 200;
// More floats than this are weights, and not scales or bounds that a rule might look at unasked.
constexpr int64_t kMaxParameterFloats = 64;

// The child writes a mark before each call of the rule, and then each shape on a line of its own.
constexpr char kCallMark = '.';
constexpr char kBeginMark = '<';
constexpr char kEndMark = '>';

// Free dims are spelled by their places, so that their names make no difference.
std::string DescribeInputs(const Node& node, ArrayRef<int> consulted) {
  SmallVector<const Type*> types;
  for (const Value* input : node.inputs()) types.push_back(input ? &input->type : nullptr);
  std::string text = std::to_string(node.num_outputs());
  for (int i = 0; i < node.num_inputs(); ++i) {
    text += ';';
    if (types[i] == nullptr) continue;
    text += fmt::format("{} {}", static_cast<int>(types[i]->dtype), types[i]->shape.rank());
    for (int axis = 0; axis < types[i]->shape.rank(); ++axis) {
      text += ' ' + FormulaOfDim(types, i, axis);
    }
    const Tensor* data = node.input(i)->constant();
    if (data == nullptr) continue;
    const bool is_weight = kFloatTypes.Has(data->dtype()) && data->size() > kMaxParameterFloats &&
                           !llvm::is_contained(consulted, i);
    const std::string_view bytes(data->raw<char>(), is_weight ? 0 : data->bytes());
    text += fmt::format(" ={}", std::hash<std::string_view>()(bytes));
  }
  return text;
}

void SampleInChild(const Node& node, const std::set<size_t>& fatal_calls, SendToParent send) {
  size_t call = 0;
  const std::vector<std::string> shapes = SampleShapeRule(node, [&] {
    send({&kCallMark, 1});
    return !fatal_calls.contains(call++);
  });
  std::string text(1, kBeginMark);
  for (const std::string& shape : shapes) text += shape + '\n';
  send(text + kEndMark);
}

std::vector<std::string> ReadShapes(llvm::StringRef sent) {
  std::vector<std::string> shapes;
  for (sent = sent.split(kBeginMark).second.drop_back(); !sent.empty();) {
    const auto [line, rest] = sent.split('\n');
    shapes.push_back(line.str());
    sent = rest;
  }
  return shapes;
}

}  // namespace

std::vector<std::string> GuardedSampler::Sample(const Node& node, ArrayRef<int> consulted) {
  std::vector<Known>& alike = known_[{node.def, DescribeInputs(node, consulted)}];
  for (const Known& known : alike) {
    if (known.attrs.SameAs(node.attrs)) return known.shapes;
  }
  // A Python rule fails by an exception, and its interpreter would not serve a copy of the process.
  const bool is_python = node.def->declare_outputs != nullptr;
  alike.push_back(
      {node.attrs, is_python ? SampleShapeRule(node, [] { return true; }) : SampleApart(node)});
  return alike.back().shapes;
}

// Each child repeats the calls of the last, but counts the one that killed it as a refusal.
std::vector<std::string> GuardedSampler::SampleApart(const Node& node) {
  if (given_up_.contains(node.def)) return {};
  std::set<size_t> fatal_calls;
  while (fatal_calls.size() < kMaxCrashes) {
    const std::optional<std::string> sent = RunInScratchProcess(
        [&](SendToParent send) { SampleInChild(node, fatal_calls, send); }, kTimeLimit);
    if (!sent || sent->empty()) break;
    if (sent->ends_with(kEndMark)) return ReadShapes(*sent);
    if (!fatal_calls.insert(sent->size() - 1).second) break;
  }
  given_up_.insert(node.def);
  Note(
      fmt::format("the shape rule of {} could not be tried on sample sizes, so the dims of its "
                  "outputs are found when the model runs",
                  node.op()));
  return {};
}

}  // namespace openatc
