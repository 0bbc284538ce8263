// Runs the files in cases/. A line "// CASE: name" starts a case, which holds a graph and:
//
//   // RUN: pass, pass       the passes to run, in order; "strict_math" sets that option
//   // CHECK: text           a later line of the result contains this
//   // CHECK-NEXT: text      the next line does
//   // CHECK-NOT: text       no line of the result does
//   // REFUSES: text         a pattern gave this reason for leaving the graph alone
//   // DIMS: n=2, m=5        sizes for named dims, which are otherwise 3; each such line is one run
//
// The graph also runs before and after the passes, and the results have to agree. Float inputs are
// random in [-2, 2), and all others are 0 or 1.
#include <gtest/gtest.h>
#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <random>

#include "base/file.h"
#include "graph/data/scalar.h"
#include "graph/text/text.h"
#include "passes/pass.h"
#include "passes/survey.h"
#include "register/definition/infer.h"
#include "runtime/loaded_model.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

using llvm::StringRef;

SmallVector<StringRef> Split(StringRef text, StringRef separator) {
  SmallVector<StringRef> parts;
  text.split(parts, separator, -1, /*KeepEmpty=*/false);
  for (StringRef& part : parts) part = part.trim();
  return parts;
}

std::vector<Datum> MakeInputs(const Graph& graph, StringRef sizes) {
  std::map<std::string, int64_t> size_of;
  for (const StringRef entry : Split(sizes, ",")) {
    size_of[entry.split('=').first.str()] = std::stoll(entry.split('=').second.str());
  }
  std::mt19937 random(7);
  std::vector<Datum> inputs;
  for (const Value* input : graph.inputs()) {
    Dims dims;
    for (const Dim dim : input->shape()) {
      dims.push_back(dim.is_constant()
                         ? dim.value()
                         : size_of.try_emplace(std::string(dim.name()), 3).first->second);
    }
    Tensor tensor = OrThrow(Tensor::Allocate(input->dtype(), dims));
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const double unit = static_cast<double>(random()) * 0x1p-32;
      WriteDouble(tensor.dtype(), tensor.raw(), i,
                  kFloatTypes.Has(tensor.dtype()) ? 4 * unit - 2 : std::round(unit));
    }
    inputs.emplace_back(tensor);
  }
  return inputs;
}

void ExpectClose(const Tensor& actual, const Tensor& expected) {
  ASSERT_EQ(actual.TypeText(), expected.TypeText());
  if (!kFloatTypes.Has(expected.dtype())) {
    EXPECT_TRUE(actual.SameAs(expected));
    return;
  }
  double largest = 0;
  for (const double value : expected.ToDoubles()) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double got = actual.DoubleAt(i);
    const double wanted = expected.DoubleAt(i);
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    ASSERT_NEAR(got, wanted, 1e-4 * largest) << "element " << i;
  }
}

class PassCase : public testing::Test {
 public:
  explicit PassCase(std::string text) : text_(std::move(text)) {
    for (const StringRef line : Split(text_, "\n")) {
      const auto [name, argument] = line.split(':');
      if (name.substr(0, 3) == "// " && name.upper() == name) {
        directives_.emplace_back(name.drop_front(3), argument.trim());
      }
    }
  }

  void TestBody() override {
    std::unique_ptr<Graph> after = Parse();
    std::string trace;
    PassOptions options{.trace = [&](std::string_view line) { (trace += line) += '\n'; }};
    ASSERT_EQ(Arguments("RUN").size(), 1);
    const SmallVector<StringRef> passes = Split(Arguments("RUN")[0], ",");
    options.strict_math = llvm::is_contained(passes, "strict_math");
    GraphSurvey survey(*after);
    for (const StringRef pass : passes) {
      if (pass == "strict_math") continue;
      ASSERT_OK(RunPass(pass, *after, survey, options));
    }
    const std::string result = PrintGraph(*after, /*max_elements=*/16);
    SCOPED_TRACE("the result:\n" + result + "the patterns:\n" + trace);
    CheckText(result, trace);
    CompareRuns(Parse(), std::move(after));
  }

 private:
  std::unique_ptr<Graph> Parse() const {
    std::unique_ptr<Graph> graph = OrThrow(ParseGraph(text_));
    OrThrow(InferGraph(*graph));
    return graph;
  }

  std::vector<StringRef> Arguments(StringRef name) const {
    std::vector<StringRef> arguments;
    for (const auto& directive : directives_) {
      if (directive.first == name) arguments.push_back(directive.second);
    }
    return arguments;
  }

  void CheckText(StringRef result, StringRef trace) const {
    const SmallVector<StringRef> lines = Split(result, "\n");
    size_t next = 0;
    int checks = 0;
    for (const auto& [name, text] : directives_) {
      if (name == "RUN" || name == "DIMS") continue;
      ++checks;
      if (name == "CHECK-NOT") {
        EXPECT_FALSE(result.contains(text)) << "found: " << text.str();
      } else if (name == "REFUSES") {
        EXPECT_TRUE(trace.contains(text)) << "no such refusal: " << text.str();
      } else {
        ASSERT_TRUE(name == "CHECK" || name == "CHECK-NEXT") << "unknown directive " << name.str();
        while (name == "CHECK" && next < lines.size() && !lines[next].contains(text)) ++next;
        ASSERT_TRUE(next < lines.size() && lines[next++].contains(text))
            << "missing: " << text.str();
      }
    }
    EXPECT_GT(checks, 0);
  }

  void CompareRuns(std::unique_ptr<Graph> before, std::unique_ptr<Graph> after) const {
    const auto reference = OrThrow(LoadedModel::Create({std::move(before)}, 1));
    const auto rewritten = OrThrow(LoadedModel::Create({std::move(after)}, 2));
    std::vector<StringRef> runs = Arguments("DIMS");
    if (runs.empty()) runs.emplace_back();
    for (const StringRef sizes : runs) {
      const std::vector<Datum> inputs = MakeInputs(reference->graph(), sizes);
      const std::vector<Datum> expected = OrThrow(reference->Run(inputs));
      const std::vector<Datum> actual = OrThrow(rewritten->Run(inputs));
      ASSERT_EQ(actual.size(), expected.size());
      for (size_t i = 0; i < actual.size(); ++i)
        ExpectClose(actual[i].tensor(), expected[i].tensor());
    }
  }

  std::string text_;
  std::vector<std::pair<StringRef, StringRef>> directives_;
};

// The test programs are built somewhere below the checkout.
std::filesystem::path CasesFolder() {
  std::filesystem::path root = std::filesystem::canonical("/proc/self/exe");
  while (root.has_relative_path() && !exists(root / "tests/passes/cases"))
    root = root.parent_path();
  return root / "tests/passes/cases";
}

bool RegisterCases() {
  for (const auto& file : std::filesystem::directory_iterator(CasesFolder())) {
    const std::string content = "\n" + OrThrow(ReadFile(file.path()));
    SmallVector<StringRef> cases;
    StringRef(content).split(cases, "\n// CASE:");
    CHECK_THAT(cases.size() > 1);
    for (const StringRef entry : llvm::drop_begin(cases)) {
      const auto [name, text] = entry.split('\n');
      testing::RegisterTest(file.path().stem().c_str(), name.trim().str().c_str(), nullptr, nullptr,
                            file.path().c_str(), 1,
                            [body = text.str()]() -> testing::Test* { return new PassCase(body); });
    }
  }
  return true;
}

[[maybe_unused]] const bool kRegistered = RegisterCases();

}  // namespace
}  // namespace openatc
