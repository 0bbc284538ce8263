#include "tools/omtool/dump_folder.h"

#include <llvm/ADT/StringExtras.h>

#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/quote.h"
#include "base/result_folder.h"
#include "base/shell_quote.h"
#include "graph/data/scalar.h"
#include "io/formats.h"

namespace openatc::omtool {
namespace {

using Json = nlohmann::json;

constexpr char kIndex[] = "/index.json";
constexpr std::string_view kHowToDump =
    "make the folder with python -m openatc.dump, or with omtool run --dump";

// The number makes it unique, and the rest is only a hint for people.
std::string FileName(std::string_view prefix, size_t number, std::string_view name) {
  constexpr size_t kMaxHint = 80;
  std::string hint(name.substr(name.size() - std::min(name.size(), kMaxHint)));
  std::replace_if(hint.begin(), hint.end(), [](char c) { return !llvm::isAlnum(c); }, '_');
  return fmt::format("{}{:04}_{}.npy", prefix, number, hint);
}

// The name in the index, since JSON holds only Unicode.
std::string KeyOf(const std::string& name) { return IsUtf8(name) ? name : Quote(name); }

// Undoes the widening of a type that NumPy lacks.
Result<Tensor> Narrowed(const Tensor& tensor, DType dtype) {
  const bool was_widened = TypeSet{kTinyFloatTypes, kTinyIntegerTypes, DType::kBF16}.Has(dtype);
  if (!was_widened || tensor.dtype() == dtype || !kRealTypes.Has(tensor.dtype())) return tensor;
  ASSIGN_OR_RETURN(Tensor narrow, Tensor::Allocate(dtype, tensor.dims()));
  for (int64_t i = 0; i < tensor.size(); ++i) {
    WriteDouble(dtype, narrow.raw(), i, tensor.DoubleAt(i), /*saturate=*/false);
  }
  return narrow;
}

}  // namespace

Result<DumpFolder> DumpFolder::Create(const std::string& path) {
  RETURN_IF_ERROR(StartTensorDump(path));
  DumpFolder folder;
  folder.path_ = path;
  return folder;
}

Result<DumpFolder> DumpFolder::Open(const std::string& path) {
  const Result<std::string> text = ReadFile(path + kIndex);
  if (!text.ok()) return Invalid("{}", text.status().cause()).At(path + kIndex).Fix(kHowToDump);
  const auto read = [](const Json& list, Entries& entries) {
    for (const Json& item : list) {
      const Entry entry = {item.at("file"), item.value("step", 0.0)};
      if (entry.file.find('/') != std::string::npos) {
        return Invalid("{} is not a file in this folder", Quote(entry.file));
      }
      entries[item.at("name")] = entry;
    }
    return OkStatus();
  };
  DumpFolder folder;
  folder.path_ = path;
  Status status;
  try {
    const Json index = Json::parse(*text);
    status = read(index.value("inputs", Json::array()), folder.inputs_);
    if (status.ok()) status = read(index.at("tensors"), folder.tensors_);
  } catch (const Json::exception& exception) {
    status = Invalid("it is no index of a dump: {}", exception.what());
  }
  RETURN_IF_ERROR(status.At(path + kIndex).Fix(kHowToDump));
  return folder;
}

Status DumpFolder::Save(const TracedTensor& traced, std::string_view prefix,
                        Entries& entries) const {
  if (entries.contains(KeyOf(traced.name))) return OkStatus();
  const std::string file = FileName(prefix, entries.size(), traced.name);
  ASSIGN_OR_RETURN(const std::string bytes, FormatNpy(traced.tensor));
  RETURN_IF_ERROR(WriteResult(path_ + "/" + file, bytes));
  entries[KeyOf(traced.name)] = {file, traced.step};
  return OkStatus();
}

Status DumpFolder::AddInputs(const Graph& graph, ArrayRef<Datum> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (const TracedTensor& part : TensorsOf(graph.inputs()[i]->name, inputs[i])) {
      RETURN_IF_ERROR(Save(part, "input_", inputs_));
    }
  }
  return OkStatus();
}

Status DumpFolder::Add(const TracedTensor& traced) { return Save(traced, "", tensors_); }

Status DumpFolder::WriteIndex() const {
  const auto list = [](const Entries& entries) {
    Json items = Json::array();
    for (const auto& [name, entry] : entries) {
      items.push_back({{"name", name}, {"file", entry.file}});
      if (entry.step != 0) items.back()["step"] = entry.step;
    }
    return items;
  };
  const Json index = {{"inputs", list(inputs_)}, {"tensors", list(tensors_)}};
  return WriteResult(path_ + kIndex,
                     index.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
}

Result<Tensor> DumpFolder::Load(const Entry& entry, DType expected) const {
  const std::string path = path_ + "/" + entry.file;
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  const Result<Tensor> tensor = ParseNpy(bytes, expected);
  RETURN_IF_ERROR(tensor.status().At(path));
  return *tensor;
}

Result<Datum> DumpFolder::LoadInput(const std::string& name, DType dtype) const {
  if (const auto entry = inputs_.find(KeyOf(name)); entry != inputs_.end()) {
    ASSIGN_OR_RETURN(const Tensor tensor, Load(entry->second, dtype));
    ASSIGN_OR_RETURN(Tensor narrow, Narrowed(tensor, dtype));
    return Datum(std::move(narrow));
  }
  const auto length = inputs_.find(KeyOf(name + "[length]"));
  if (length == inputs_.end()) return Datum();
  ASSIGN_OR_RETURN(const Tensor count, Load(length->second, DType::kI64));
  const bool is_count = count.dtype() == DType::kI64 && count.size() == 1;
  std::vector<Datum> items;
  while (is_count && std::ssize(items) < count.IntAt(0)) {
    ASSIGN_OR_RETURN(Datum item, LoadInput(fmt::format("{}[{}]", name, items.size()), dtype));
    if (!item.is_tensor()) return Datum();
    items.push_back(std::move(item));
  }
  return is_count ? Datum::Sequence(std::move(items)) : Datum();
}

Status DumpFolder::FillInputs(const Graph& graph, std::vector<Datum>& inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *graph.inputs()[i];
    if (!inputs[i].is_none()) continue;
    ASSIGN_OR_RETURN(inputs[i], LoadInput(input.name, input.dtype()));
  }
  return OkStatus();
}

Result<TracedTensor> DumpFolder::Find(const std::string& name, DType expected) const {
  const auto entry = tensors_.find(KeyOf(name));
  if (entry == tensors_.end()) return TracedTensor();
  ASSIGN_OR_RETURN(Tensor tensor, Load(entry->second, expected));
  return TracedTensor{name, std::move(tensor), entry->second.step};
}

}  // namespace openatc::omtool
