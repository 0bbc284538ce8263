// Runs models for on_arm.py. One process serves many, so that qemu translates the runtime once.
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "openatc/model.h"
#include "tests/aarch64/wire.h"

namespace openatc::wire {
namespace {

Value ReadTensor() {
  const auto dtype = static_cast<openatc_dtype>(ReadNumber());
  const auto dims = Read<int64_t>();
  if (dtype != OPENATC_STRING) {
    const auto bytes = Read<char>();
    return Value::Copy(dtype, dims, bytes.data(), bytes.size());
  }
  std::vector<std::string> strings(ReadNumber());
  for (std::string& text : strings) {
    const auto letters = Read<char>();
    text.assign(letters.begin(), letters.end());
  }
  return Value::Copy(strings, dims);
}

Value ReadValue() {
  const int64_t kind = ReadNumber();
  if (kind == OPENATC_NONE) return {};
  if (kind == OPENATC_TENSOR) return ReadTensor();
  std::vector<Value> items(ReadNumber());
  for (Value& item : items) item = ReadValue();
  return kind == OPENATC_MAP ? Value::Map(items[0], items[1]) : Value::Sequence(items);
}

void WriteValue(const Value& value) {
  WriteNumber(value.kind());
  if (value.kind() == OPENATC_NONE) return;
  if (value.kind() != OPENATC_TENSOR) {
    const std::vector<Value> items = value.items();
    WriteNumber(static_cast<int64_t>(items.size()));
    for (const Value& item : items) WriteValue(item);
    return;
  }
  WriteNumber(value.dtype());
  Write(value.dims());
  if (value.dtype() != OPENATC_STRING) return Write(value.raw_data(), value.bytes());
  WriteNumber(static_cast<int64_t>(value.size()));
  for (const std::string& text : value.ToStrings()) Write(text);
}

// The last model stays loaded, so that its random nodes draw on.
struct Loaded {
  std::vector<char> name;
  std::optional<Model> model;
};

// The answer is an error, or else an empty one and the outputs.
void Answer(Loaded& last) {
  const auto name = Read<char>();
  const auto file = Read<char>();
  LoadOptions options;
  options.threads = static_cast<int>(ReadNumber());
  std::vector<Value> inputs(ReadNumber());
  for (Value& input : inputs) input = ReadValue();
  try {
    if (!last.model || name != last.name)
      last = {name, Model::LoadFromMemory(file.data(), file.size(), options)};
    const auto outputs = last.model.value().Run(inputs);
    Write(std::string());
    for (const Value& output : outputs) WriteValue(output);
  } catch (const ModelError& error) {
    Write(std::string(error.what()));
  }
  EndAnswer();
}

}  // namespace
}  // namespace openatc::wire

int main() try {
  openatc::wire::Loaded last;
  while (true) openatc::wire::Answer(last);
} catch (const std::exception&) {
  return 1;
}
