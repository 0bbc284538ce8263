#include "om/model_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <random>
#include <string>

#include "graph/ir/limits.h"
#include "graph/text/text.h"
#include "om/checksum.h"
#include "om/container.h"

namespace openatc {
namespace {

using ::testing::HasSubstr;

constexpr size_t kHeaderSize = 128;
constexpr size_t kVersionOffset = 8;

Value* AddNode(Graph& graph, std::string_view op, ArrayRef<Value*> inputs, const Type& type) {
  Value* output = graph.AddNode(OpSet::kBuiltin, op, inputs, 1)->output();
  output->type = type;
  return output;
}

// Has one of everything that a file can hold.
Program RichProgram() {
  const Dim batch = Dim::Named("batch size");
  const Type vector = Type::OfTensor(DType::kF32, {batch * 2 + 1, Dim::Unknown(), 3});
  Type sequence = Type::OfSequence(DType::kI4);
  sequence.is_optional = true;
  Type shape = Type::OfTensor(DType::kI64, {2});
  shape.elements = {batch, -1};

  auto body = std::make_unique<Graph>();
  body->AddOutput("same", body->AddInput("item", sequence));

  Program program{.graph = std::make_unique<Graph>(),
                  .custom_ops = {{"Mine", "(x) -> (y)", "pkg/libmine.so"}},
                  .dim_bounds = {{"batch size", 1, 8}},
                  .strict_math = true};
  Graph& graph = *program.graph;
  graph.name = "not utf-8 \xff";
  Value* x = graph.AddInput("x:0", vector);
  Value* words = graph.AddConstant(Tensor::OfStrings({3}, {"a", "", "long word"}), "words");
  Value* empty = graph.AddConstant(*Tensor::Zeros(DType::kBool, {0, 2}));
  Value* y = AddNode(graph, "Everything", {x, nullptr, words, empty}, shape);
  Node& node = *y->producer();
  node.name = "first";
  node.origin = "Everything, opset 1";
  node.attrs = {{"int", -5},
                {"float", -0.0},
                {"short", "abc"},
                {"long", std::string(100, '\0')},
                {"tensor", Tensor::OfInts({1, 2})},
                {"ints", Dims{}},
                {"floats", std::vector<float>{1.5, 2}},
                {"strings", std::vector<std::string>{"p", ""}},
                {"tensors", std::vector<Tensor>{Tensor::Scalar(DType::kF16, 3)}}};
  node.subgraphs.push_back({"body", std::move(body)});
  graph.AddOutput("y", y);
  graph.AddOutput("again", y);
  graph.AddOutput("constant", words);
  return program;
}

Program ProgramOfConstants(const std::vector<Tensor>& tensors) {
  Program program{.graph = std::make_unique<Graph>()};
  for (const Tensor& tensor : tensors) {
    program.graph->AddOutput("y", program.graph->AddConstant(tensor));
  }
  return program;
}

std::string ErrorOf(std::string_view file) {
  return ReadProgramFromMemory(file).status().ToString();
}

TEST(ModelFile, KeepsEverything) {
  const Program written = RichProgram();
  const std::string file = *SerializeProgram(written);
  const Result<Program> read = ReadProgramFromMemory(file);
  ASSERT_TRUE(read.ok()) << read.status().ToString();

  EXPECT_EQ(PrintGraph(*read->graph), PrintGraph(*written.graph));
  const Node& node = read->graph->nodes().front();
  EXPECT_TRUE(node.attrs.SameAs(written.graph->nodes().front().attrs));
  EXPECT_EQ(node.Describe(), written.graph->nodes().front().Describe());
  EXPECT_EQ(node.output()->type.elements, written.graph->outputs()[0]->type.elements);
  EXPECT_EQ(read->custom_ops.at(0).package, "pkg/libmine.so");
  EXPECT_EQ(read->dim_bounds.at(0).max, 8);
  EXPECT_TRUE(read->strict_math);
  EXPECT_EQ(*SerializeProgram(*read), file);
  EXPECT_EQ(*SerializeProgram(RichProgram()), file);
}

TEST(ModelFile, StoresEqualBytesOnce) {
  constexpr int64_t kSize = 10000;
  Program program = ProgramOfConstants(
      {*Tensor::Zeros(DType::kU8, {kSize}), *Tensor::Zeros(DType::kF32, {kSize / 4})});
  for (int i = 0; i < 3; ++i) {
    Value* output = AddNode(*program.graph, "Op", {}, Type::OfTensor(DType::kF32, {}));
    output->producer()->attrs.Set("state", std::string(kSize, 's'));
  }
  EXPECT_LT(SerializeProgram(program)->size(), 2 * kSize + 1000);
}

TEST(ModelFile, ConstantsAreAlignedViewsThatOutliveTheProgramAndTheFile) {
  const std::string path = ::testing::TempDir() + fmt::format("openatc-{}.om", getpid());
  const Tensor second = Tensor::OfInts({4, 5});
  ASSERT_TRUE(WriteProgram(ProgramOfConstants({Tensor::OfInts({1}), second}), path).ok());
  Result<Program> program = ReadProgram(path);
  ASSERT_TRUE(program.ok());
  std::remove(path.c_str());
  const Tensor read = *program->graph->outputs()[1]->constant();
  program->graph.reset();
  // A mapping starts at a page, so this is the tensor's place in the file.
  EXPECT_EQ(reinterpret_cast<uintptr_t>(read.raw()) % getpagesize(),
            kHeaderSize + kTensorAlignment);
  EXPECT_TRUE(read.SameAs(second));
}

TEST(ModelFile, RefusesEveryCutAndEveryAlteredByte) {
  const std::string file = *SerializeProgram(RichProgram());
  for (size_t size = 1; size < file.size(); ++size) {
    ASSERT_THAT(ErrorOf(file.substr(0, size)), HasSubstr("cut short")) << size;
  }
  EXPECT_THAT(ErrorOf(file + "x"), HasSubstr("extended"));
  for (size_t at = 0; at < file.size(); ++at) {
    std::string altered = file;
    altered[at] ^= 0x10;
    const bool is_past_version = at >= kVersionOffset + sizeof(kFormatVersion);
    ASSERT_THAT(ErrorOf(altered), HasSubstr(is_past_version ? "altered" : "error")) << at;
  }
}

TEST(ModelFile, SkipsOnlyTheChecksumOfTheWeights) {
  std::string file = *SerializeProgram(ProgramOfConstants({Tensor::OfInts({1})}));
  file[kHeaderSize] = 7;
  const Result<Program> program = ReadProgramFromMemory(file, {.verify_checksums = false});
  ASSERT_TRUE(program.ok());
  EXPECT_EQ(program->graph->outputs()[0]->constant()->IntAt(0), 7);
  file.back() ^= 1;
  EXPECT_FALSE(ReadProgramFromMemory(file, {.verify_checksums = false}).ok());
}

TEST(ModelFile, SaysWhatAnotherFileIs) {
  EXPECT_THAT(ErrorOf(""), HasSubstr("empty"));
  EXPECT_THAT(ErrorOf("IMOD\1"), HasSubstr("CANN"));
  EXPECT_THAT(ErrorOf("\x08\x0a\x12\x07pytorch"), HasSubstr("ONNX model"));
  EXPECT_THAT(ErrorOf("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("git lfs pull"));
  EXPECT_THAT(ErrorOf("<html>"), HasSubstr("not an OpenATC offline model"));
  std::string newer = *SerializeProgram(RichProgram());
  newer[kVersionOffset] = 99;
  EXPECT_THAT(ErrorOf(newer), HasSubstr("format version 99"));
}

TEST(ModelFile, SurvivesProgramsThatAreMalformedUnderGoodChecksums) {
  const std::string file = *SerializeProgram(RichProgram());
  const Sections sections = *OpenContainer(file, {});
  std::mt19937 random(1);
  int accepted = 0;
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string program(sections.program);
    for (int i = 0; i <= round % 3; ++i) program[random() % program.size()] ^= 1 << random() % 8;
    const Result<Program> read = ReadProgramFromMemory(
        MakeHeader({sections.data}, program).append(sections.data).append(program));
    ++(read.ok() ? accepted : refused);
    // Writing reads every byte of every tensor.
    if (read.ok()) {
      ASSERT_TRUE(SerializeProgram(*read).ok());
    } else {
      ASSERT_EQ(read.status().code(), Code::kCorruptFile);
    }
  }
  EXPECT_GT(accepted, 100);
  EXPECT_GT(refused, 100);
}

TEST(ModelFile, RefusesMoreAxesThanTheLimit) {
  Program program{.graph = std::make_unique<Graph>()};
  program.graph->AddInput("x", Type::OfTensor(DType::kF32, Shape::OfRank(kMaxRank + 1)));
  const Result<Program> read = ReadProgramFromMemory(*SerializeProgram(program), {});
  EXPECT_THAT(read.status().cause(), testing::HasSubstr("limit of 64 axes"));
}

TEST(ModelFile, ReadsTheDeepestNestingThatItWrites) {
  Program program = RichProgram();
  const auto nest = [&] {
    auto outer = std::make_unique<Graph>();
    outer->AddNode(OpSet::kBuiltin, "If", {}, 0)
        ->subgraphs.push_back({"g", std::move(program.graph)});
    program.graph = std::move(outer);
  };
  for (int depth = 1; depth < kMaxNesting; ++depth) nest();
  const Result<std::string> file = SerializeProgram(program);
  ASSERT_TRUE(file.ok());
  EXPECT_TRUE(ReadProgramFromMemory(*file).ok());
  nest();
  EXPECT_EQ(SerializeProgram(program).status().code(), Code::kUnsupported);
}

TEST(Checksum, DoesNotDependOnPiecesOrThreads) {
  std::string section(17 * kChecksumBlockSize + 5, '\0');
  for (size_t i = 0; i < section.size(); i += 1001) section[i] = static_cast<char>(i);
  const std::string_view view = section;
  const uint64_t checksum = SectionChecksum(view, 1);
  EXPECT_EQ(SectionChecksum(view, 2), checksum);
  for (const size_t cut : {size_t{0}, size_t{1}, kChecksumBlockSize, 3 * kChecksumBlockSize - 1}) {
    EXPECT_EQ(SectionChecksum(Pieces{view.substr(0, cut), view.substr(cut)}), checksum);
  }
  section.back() = 1;
  EXPECT_NE(SectionChecksum(view, 2), checksum);
}

// The published value for the empty input.
TEST(Checksum, IsXxh3) { EXPECT_EQ(Hash(""), 0x2D06800538D394C2U); }

}  // namespace
}  // namespace openatc
