// opptool test: checks one operator's memory accesses, shapes, saved form, claims and values.
#include <algorithm>
#include <utility>

#include "base/command_files.h"
#include "io/output_files.h"
#include "om/model_file.h"
#include "register/definition/node_form.h"
#include "runtime/loaded_model.h"
#include "tools/cli/elements.h"
#include "tools/opptool/claim_checks.h"
#include "tools/opptool/difference.h"
#include "tools/opptool/guarded_run.h"

namespace openatc::opptool {
namespace {

struct Reference {
  std::string file;
  std::string function = "reference";
};

Reference ReferenceOf(const Arguments& arguments) {
  const std::string text = arguments.Get("reference");
  const size_t colon = text.rfind(".py:");
  if (colon == std::string::npos) return {text};
  return {text.substr(0, colon + 3), text.substr(colon + 4)};
}

bool AreSame(const GuardedRun& a, const GuardedRun& b) {
  return std::ranges::equal(a.outputs, b.outputs, [](auto& x, auto& y) { return x.SameAs(y); });
}

// An element that is still the filler, whichever that is, was never written.
Status CheckAllWritten(int output, const Tensor& first, const Tensor& second) {
  if (first.dims() != second.dims()) return OkStatus();
  const size_t width = SizeOf(first.dtype());
  const auto is_filled = [&](const Tensor& tensor, int64_t i, uint8_t filler) {
    return llvm::count(ArrayRef(tensor.raw<uint8_t>() + i * width, width), filler) == width;
  };
  int64_t count = 0;
  int64_t earliest = 0;
  for (int64_t i = 0; i < first.size(); ++i) {
    if (is_filled(first, i, kFiller) && is_filled(second, i, kOtherFiller) && count++ == 0)
      earliest = i;
  }
  if (count == 0) return OkStatus();
  return Error(Code::kPlugin,
               "{} of the {} elements of output {} were not written, the first at {}", count,
               first.size(), output, PositionText(first.dims(), earliest))
      .Fix("write every element: outputs start out uninitialised");
}

class Tester {
 public:
  Tester(const Arguments& arguments, const PythonFiles& python, const Trial& trial)
      : arguments_(arguments), python_(python), trial_(trial) {}

  Status Run() {
    ASSIGN_OR_RETURN(comparison_, Comparison::Of(arguments_));
    ASSIGN_OR_RETURN(run_, RunGuarded(trial_, python_.resolver(), kFiller));
    fmt::print("{}\n", Heading(trial_, run_.outputs));
    RETURN_IF_ERROR(Save());
    // The other checks run in ordinary memory, which this kernel would damage.
    RETURN_IF_ERROR(Report("memory", CheckMemory()));
    std::vector<Status> outcomes = {Report("shapes", CheckShapes())};
    if (is_repeatable_) {
      outcomes.push_back(Report("round trip", CheckRoundTrip()));
    } else {
      Skip("round trip", "the results differ from run to run");
    }
    ReportClaims("", outcomes);
    if (arguments_.Has("device")) {
      const std::string device = arguments_.Get("device");
      outcomes.push_back(Report("device", CheckSavedModel(device)));
      // A kernel that is missing or wrong would fail each claim, and be given the wrong remedy.
      if (outcomes.back().ok() && device != "cpu") ReportClaims(device, outcomes);
    }
    if (arguments_.Has("expect")) outcomes.push_back(Report("values", CheckValues(ReadExpected())));
    if (arguments_.Has("reference"))
      outcomes.push_back(Report("reference", CheckValues(CallReference())));
    if (!arguments_.Has("expect") && !arguments_.Has("reference"))
      Skip("values", "give --expect or --reference");
    for (const Status& outcome : outcomes) RETURN_IF_ERROR(outcome);
    return OkStatus();
  }

 private:
  static void Skip(std::string_view check, std::string_view reason) {
    fmt::print("  skip  {:<11} {}\n", check, reason);
  }

  Status Report(std::string_view check, const Result<std::string>& outcome) const {
    const std::string_view cause = outcome.status().cause();
    fmt::print("  {:<5} {:<11} {}\n", outcome.ok() ? "ok" : "FAIL", check,
               outcome.ok() ? *outcome : cause.substr(0, cause.find('\n')));
    return outcome.status().At(check).At(trial_.name);
  }

  void ReportClaims(const std::string& device, std::vector<Status>& outcomes) const {
    for (const auto& [claim, text, is_skipped] :
         CheckClaims(run_, is_repeatable_, comparison_, python_.resolver(), device)) {
      const std::string check =
          device.empty() ? std::string(claim) : fmt::format("{} on {}", claim, device);
      if (is_skipped) {
        Skip(check, *text);
      } else {
        outcomes.push_back(Report(check, text));
      }
    }
  }

  Status Save() const {
    if (!arguments_.Has("output")) return OkStatus();
    for (const std::string& path : arguments_.All("expect")) CommandFiles::AddInput(path);
    std::vector<OutputFile> files;
    files.reserve(run_.outputs.size());
    for (const Tensor& output : run_.outputs)
      files.push_back({std::to_string(files.size()), output});
    return SaveOutputs(arguments_.Get("output"), files);
  }

  Result<std::string> CheckMemory() {
    RETURN_IF_ERROR(run_.stray_write);
    ASSIGN_OR_RETURN(const GuardedRun other, RunGuarded(trial_, python_.resolver(), kOtherFiller));
    RETURN_IF_ERROR(other.stray_write);
    for (int i = 0; i < run_.outputs.size(); ++i) {
      RETURN_IF_ERROR(CheckAllWritten(i, run_.outputs[i], other.outputs[i]));
    }
    if (!AreSame(run_, other)) {
      ASSIGN_OR_RETURN(const GuardedRun again, RunGuarded(trial_, python_.resolver(), kFiller));
      if (AreSame(run_, again)) {
        return Error(Code::kPlugin, "the results depend on memory that the kernel has not written")
            .Fix("clear outputs and workspaces before adding to them, and read only within inputs");
      }
      is_repeatable_ = false;
    }
    return "every element is written, and nothing outside a tensor";
  }

  // The run has held the kernel to the rule for real sizes. The compiler also asks with free dims.
  Result<std::string> CheckShapes() const {
    std::string text = "the outputs are as the rule says";
    for (const Node& node : run_.program.graph->nodes()) {
      std::vector<Type> types(node.num_inputs());
      std::vector<Operand> operands(node.num_inputs());
      for (int i = 0; i < node.num_inputs(); ++i) {
        if (node.input(i) == nullptr) continue;
        operands[i] = {&(types[i] = node.input(i)->type), node.input(i)->constant()};
        for (int axis = 0; operands[i].data == nullptr && axis < types[i].shape.rank(); ++axis) {
          types[i].shape.Set(axis, Dim::Unknown());
        }
        types[i].elements.reset();
      }
      InferContext rule(node, operands);
      const bool takes_free_dims = RunRules(*node.def, rule).ok();
      if (!takes_free_dims) text += "; it refuses free dims";
      for (int i = 0; i < node.num_outputs(); ++i) {
        const Type& fixed = node.output(i)->type;
        if (!fixed.shape.is_static())
          text += fmt::format("; output {} is {} until the run", i, fixed);
        const Tensor& made = run_.values.at(node.output(i));
        if (!takes_free_dims || !ProvablyDiffer(rule.output(i).shape, Shape(made.dims()))) continue;
        return Error(Code::kPlugin,
                     "for free dims the rule gives output {} as {}, and the kernel made {}", i,
                     rule.output(i), made.TypeText())
            .Fix("a free dim is -1: keep the rank, and give -1 for each size that depends on one");
      }
    }
    return text;
  }

  Result<std::string> CheckRoundTrip() const {
    // Expected values show what Serialize loses. Without any, only the compiled object can.
    const auto is_serialized = [](const Node& node) {
      return node.attrs.Has(kSerializedAttr) &&
             llvm::any_of(node.def->kernels, std::mem_fn(&KernelDef::compiles_on_load));
    };
    if (!arguments_.Has("expect") && !arguments_.Has("reference") &&
        llvm::any_of(run_.program.graph->nodes(), is_serialized) &&
        RunsAsCompiled(trial_, python_.resolver())) {
      ASSIGN_OR_RETURN(const GuardedRun compiled,
                       RunGuarded(trial_, python_.resolver(), kFiller, Object::kAsCompiled));
      Comparison comparison = comparison_;
      comparison.actual_name = "loaded";
      comparison.expected_name = "before saving";
      RETURN_IF_ERROR(
          comparison.Run(run_.outputs, compiled.outputs)
              .status()
              .Fix("make Deserialize restore all that Compile works out; or, if the class is "
                   "right only after Deserialize, give --expect or --reference"));
    }
    return CheckSavedModel("");
  }

  Result<std::string> CheckSavedModel(const std::string& device) const {
    CompileOptions options{.strict_math = true, .optimize = false};
    if (!device.empty()) RETURN_IF_ERROR(SetFlag(options, "device", device));
    ASSIGN_OR_RETURN(Program program, trial_.make_program(python_.resolver()));
    RETURN_IF_ERROR(RunPipeline(program, options));
    size_t stored = 0;
    bool is_placed = device.empty() || device == "cpu";
    for (const Node& node : program.graph->nodes()) {
      if (const Attribute* bytes = node.attrs.Find(kSerializedAttr))
        stored += bytes->AsTensor().bytes();
      is_placed |= node.device == device;
    }
    if (!is_placed)
      return Invalid("it has no kernel for these types on {}", device).Fix("see opptool doc");
    ASSIGN_OR_RETURN(const std::string file, SerializeProgram(program));
    ASSIGN_OR_RETURN(Program saved, ReadProgramFromMemory(file));
    ASSIGN_OR_RETURN(const auto model,
                     LoadedModel::Create(std::move(saved), /*threads=*/0,
                                         /*trust_embedded_code=*/false, python_.resolver()));
    const std::vector<Datum> inputs(trial_.inputs.begin(), trial_.inputs.end());
    ASSIGN_OR_RETURN(const std::vector<Datum> results, model->Run(inputs));
    std::vector<Tensor> outputs;
    outputs.reserve(results.size());
    for (const Datum& result : results) outputs.push_back(result.tensor());

    Comparison comparison = comparison_;
    comparison.actual_name = device.empty() ? "loaded" : std::string_view(device);
    comparison.expected_name = device.empty() ? "on one thread" : "cpu";
    const Result<std::string> outcome = comparison.Run(outputs, run_.outputs);
    RETURN_IF_ERROR(outcome.status().Fix(
        !device.empty() ? "make the two kernels agree, or widen --rtol and --atol"
                        : "keep threads from sharing data"));
    return fmt::format("{} from a saved model, with {} serialised bytes", *outcome, stored);
  }

  Result<std::vector<Tensor>> ReadExpected() const {
    std::vector<Tensor> expected;
    for (const std::string& path : arguments_.All("expect")) {
      const Tensor& like = run_.outputs[std::min(expected.size(), run_.outputs.size() - 1)];
      ASSIGN_OR_RETURN(expected.emplace_back(), ReadTensor(path, Type::Of(like)));
    }
    return expected;
  }

  Result<std::vector<Tensor>> CallReference() const {
    std::vector<const Tensor*> inputs;
    inputs.reserve(trial_.operands.size());
    for (const Tensor& operand : trial_.operands)
      inputs.push_back(operand.defined() ? &operand : nullptr);
    return python_.CallFunction(ReferenceOf(arguments_).function, inputs, trial_.attrs);
  }

  Result<std::string> CheckValues(const Result<std::vector<Tensor>>& expected) const {
    RETURN_IF_ERROR(expected.status());
    Comparison comparison = comparison_;
    comparison.allows_other_width = true;
    const Result<std::string> outcome = comparison.Run(run_.outputs, *expected);
    RETURN_IF_ERROR(
        outcome.status().Fix("correct the kernel or the expectation, or widen --rtol and --atol"));
    return *outcome;
  }

  const Arguments& arguments_;
  const PythonFiles& python_;
  const Trial& trial_;
  Comparison comparison_;
  GuardedRun run_;
  bool is_repeatable_ = true;
};

Status Test(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Environment environment,
                   LoadOperators(arguments, ReferenceOf(arguments).file));
  std::vector<Trial> trials;
  if (environment.options.model.empty()) {
    ASSIGN_OR_RETURN(trials.emplace_back(), TrialOfCall(arguments, environment.options.resolver));
  } else {
    // Only the first, since the way to a later one would run it unguarded.
    int seen = 0;
    const auto is_first = [&](const Node&) { return seen++ == 0; };
    ASSIGN_OR_RETURN(trials, TrialsOfModel(arguments, environment.options, is_first));
  }
  return Tester(arguments, *environment.python, trials[0]).Run();
}

}  // namespace

Command TestCommand() {
  Command command = {
      "test",
      {"OPERATOR [INPUT]... [FLAGS]", "--model=FILE [--node=NAME] [[NAME=]FILE]... [FLAGS]"},
      "Runs one operator, and checks its memory accesses, shapes, saved form, claims and values.",
      {{"expect", "FILE", "an expected output, as .npy, .pb or raw; one for each, in order", true},
       {"reference", "FILE.py[:NAME]",
        "a function of the inputs and attributes; by default `reference`"},
       {"device", "NAME", "also compare this device's kernel with the CPU's, and try its claims"},
       {"output", "DIR", "save the outputs as output_0.npy, ..."}},
      {"Scale 'f32[2,3]' --attr alpha=2 --reference=scale.py",
       "Resample x.npy none 'i64[2]=4,6' --expect=y.npy --package=build/package",
       "--model=net.onnx --node=stem/scale image.npy"},
      Test,
      kInputHelp};
  llvm::append_range(command.flags, TrialFlags());
  return command;
}

}  // namespace openatc::opptool
