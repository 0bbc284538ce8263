#include "tools/opptool/guarded_run.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "plugin/plugin_activity.h"
#include "register/nodes/evaluate.h"
#include "register/nodes/kernel_choice.h"
#include "tools/opptool/guarded_memory.h"

namespace openatc::opptool {
namespace {

std::string OutputLabel(int index, std::string_view type) {
  return fmt::format("output {} ({})", index, type);
}

Status RunNode(Node& node, Object object, GuardedMemory& memory, GuardedRun& run) {
  if (object == Object::kDeserialized ||
      llvm::none_of(node.def->kernels, std::mem_fn(&KernelDef::compiles_on_load))) {
    RETURN_IF_ERROR(CompileNode(node));
  } else if (node.def->verify) {
    RETURN_IF_ERROR(node.def->verify(node));
  }
  std::vector<Tensor> inputs(node.num_inputs());
  std::vector<Type> types(node.num_inputs());
  std::vector<Operand> operands(node.num_inputs());
  for (int i = 0; i < node.num_inputs(); ++i) {
    if (node.input(i) == nullptr) continue;
    const Tensor& given = run.values.at(node.input(i));
    ASSIGN_OR_RETURN(inputs[i],
                     memory.Protect(given, fmt::format("input {} ({})", i, given.TypeText())));
    types[i] = Type::Of(given);
    operands[i] = {&types[i], &inputs[i]};
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    const Type& type = node.output(i)->type;
    if (!type.is_tensor())
      return Unsupported("it makes {}", type).Fix("test only operators on tensors");
    if (!type.shape.is_static()) continue;
    memory.Announce(Product(type.shape.ToDims()) * SizeOf(type.dtype),
                    OutputLabel(i, type.ToString()));
  }
  ASSIGN_OR_RETURN(const std::vector<Datum> results, Evaluate(node, operands));
  for (int i = 0; i < node.num_outputs(); ++i) {
    const Tensor& result = run.values[node.output(i)] = results[i].tensor();
    memory.Label(result, OutputLabel(i, result.TypeText()));
  }
  return OkStatus();
}

}  // namespace

Result<GuardedRun> RunGuarded(const Trial& trial, const Resolver& resolver, uint8_t filler,
                              Object object) {
  GuardedRun run;
  ASSIGN_OR_RETURN(run.program, trial.make_program(resolver));
  Graph& graph = *run.program.graph;
  for (size_t i = 0; i < trial.inputs.size(); ++i) run.values[graph.inputs()[i]] = trial.inputs[i];
  for (const Value* constant : graph.constants()) {
    if (constant->constant() != nullptr) run.values[constant] = *constant->constant();
  }
  for (Node& node : graph.nodes()) {
    const PluginActivity activity(node);
    GuardedMemory memory(filler);
    RETURN_IF_ERROR(RunNode(node, object, memory, run).At(node.Describe()));
    if (run.stray_write.ok()) run.stray_write = memory.CheckSlack();
  }
  for (const Value* output : graph.outputs()) run.outputs.push_back(run.values.at(output));
  return run;
}

bool RunsAsCompiled(const Trial& trial, const Resolver& resolver) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    const int nowhere = open("/dev/null", O_WRONLY);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    _exit(RunGuarded(trial, resolver, kFiller, Object::kAsCompiled).ok() ? 0 : 1);
  }
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace openatc::opptool
