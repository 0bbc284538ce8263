// Uses the installed C++ interface as an application does. Its arguments are a model that subtracts
// b[3] from a[N,3], and one whose outputs are its inputs: strings, a sequence and a map.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <iterator>

#include "openatc/model.h"

#define EXPECT(...) Expect((__VA_ARGS__), #__VA_ARGS__)

namespace {

using openatc::Model;
using openatc::Value;
using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;
using Strings = std::vector<std::string>;

void Expect(bool holds, const char* condition) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", condition);
  std::exit(1);
}

bool FailsWith(const char* text, const std::function<void()>& action) {
  try {
    action();
  } catch (const openatc::ModelError& error) {
    return std::strstr(error.what(), text) != nullptr;
  }
  return false;
}

void CheckSubtracts(const Model& model) {
  const Floats a = {10, 20, 30, 40, 50, 60};
  const Value b = Value::Copy(Floats{1, 2, 3}, {3});
  const Value y = model.Run({Value::Borrow(a, {2, 3}), b}).at(0);
  EXPECT(y.dims() == Ints{2, 3});
  EXPECT(y.ToVector<float>() == Floats{9, 18, 27, 39, 48, 57});
  EXPECT(model.RunNamed({{"b", b}, {"a", Value::Copy(Floats{}, {0, 3})}}).at(0).size() == 0);

  EXPECT(FailsWith("input \"c\"", [&] { model.RunNamed({{"c", b}}); }));
  EXPECT(FailsWith("input \"a\"", [&] { model.Run({}); }));
  EXPECT(FailsWith("got 3", [&] { model.Run({b, b, b}); }));
  EXPECT(FailsWith("takes 36 bytes", [&] { Value::Borrow(a, {3, 3}); }));
  EXPECT(FailsWith("element type", [&] { y.data<double>(); }));
}

void CheckLoading(const char* path) {
  openatc::LoadOptions options;
  options.threads = 2;
  const Model model = Model::Load(path, options);
  const openatc_port a = model.inputs().at(0);
  EXPECT(std::string(a.name) == "a" && a.dtype == OPENATC_F32);
  EXPECT(Ints(a.dims, a.dims + a.rank) == Ints{-1, 3});
  EXPECT(std::string(model.outputs().at(0).type) == "f32[N,3]");
  CheckSubtracts(model);

  std::ifstream file(path, std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  options.borrow = 1;
  CheckSubtracts(Model::LoadFromMemory(bytes.data(), bytes.size(), options));
  const Model copied = Model::LoadFromMemory(bytes.data(), bytes.size());
  EXPECT(FailsWith("cut short", [&] { Model::LoadFromMemory(bytes.data(), bytes.size() - 1); }));
  bytes.assign(bytes.size(), 'x');
  CheckSubtracts(copied);
  EXPECT(FailsWith("NOT_FOUND", [] { Model::Load("missing.om"); }));
  EXPECT(FailsWith("null", [] { Model::LoadFromMemory(nullptr, 1); }));
}

void CheckContainers(const char* path) {
  const Value words = Value::Copy(Strings{"one", ""}, {2});
  const Value numbers = Value::Copy(Floats{1, 2}, {2});
  const std::vector<Value> outputs =
      Model::Load(path).Run({words, Value::Sequence({numbers}), Value::Map(words, numbers)});
  EXPECT(outputs.at(0).ToStrings() == Strings{"one", ""});
  EXPECT(outputs.at(1).items().at(0).ToVector<float>() == Floats{1, 2});
  EXPECT(outputs.at(2).kind() == OPENATC_MAP);
  EXPECT(outputs.at(2).items().at(0).ToStrings() == Strings{"one", ""});
  EXPECT(FailsWith("not a tensor", [&] { outputs.at(1).dims(); }));
  EXPECT(FailsWith("one length", [&] { Value::Map(words, Value::Copy(Floats{1}, {1})); }));
  EXPECT(FailsWith("item 0", [] { Value::Sequence({Value()}); }));
}

// With y as the next a, the model counts down.
void CheckStream(const char* path) {
  const Value b = Value::Copy(Floats{1, 2, 3}, {3});
  const openatc::RunOptions wants_y = openatc::RunOptions().Outputs({"y"});
  openatc::Stream stream(Model::Load(path), {{"a", "y"}});
  EXPECT(stream.inputs().size() == 1 && stream.outputs().empty());
  EXPECT(stream.RunNamed({{"a", Value::Copy(Floats{10, 10, 10}, {1, 3})}, {"b", b}}).empty());
  openatc::Stream copy = stream;
  EXPECT(stream.Run({b}, wants_y).at(0).ToVector<float>() == Floats{8, 6, 4});
  EXPECT(stream.length() == 2 && copy.length() == 1);

  const openatc::CancelToken token;
  token.Cancel();
  EXPECT(FailsWith("CANCELLED", [&] { copy.Run({b}, openatc::RunOptions().Cancel(token)); }));
  EXPECT(FailsWith("takes 1 inputs", [&] { copy.Run({b, b}); }));
  EXPECT(copy.RunNamed({{"b", b}}, wants_y).at(0).ToVector<float>() == Floats{8, 6, 4});
  EXPECT(FailsWith("cut back", [&] { stream.Truncate(1); }));
  EXPECT(FailsWith("not a length", [&] { stream.Reserve(-1); }));
  stream.Reset();
  EXPECT(stream.length() == 0);
  EXPECT(FailsWith("no \"past\" input", [&] { openatc::Stream{Model::Load(path)}; }));
  EXPECT(FailsWith("output \"z\"",
                   [&] { Model::Load(path).Run({b, b}, openatc::RunOptions().Outputs({"z"})); }));
}

void CheckDescription(const char* path) {
  const Model model = Model::Load(path);
  EXPECT(model.metadata() == std::map<std::string, std::string>{{"names", std::string("a\0b", 3)}});
  EXPECT(std::strcmp(model.description().producer_name.data, "maker") == 0);
  EXPECT(std::strcmp(model.description().graph_name.data, "g") == 0);
  EXPECT(model.description().doc_string.size == 0);
  EXPECT(openatc_model_metadata(model.handle(), "names")->size == 3);
  EXPECT(openatc_model_metadata(model.handle(), "name") == nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  EXPECT(argc == 3);
  CheckLoading(argv[1]);
  CheckStream(argv[1]);
  CheckDescription(argv[1]);
  CheckContainers(argv[2]);
  std::puts("ok");
}
