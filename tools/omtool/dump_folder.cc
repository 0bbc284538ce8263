#include "tools/omtool/dump_folder.h"

#include <llvm/ADT/StringExtras.h>

#include <nlohmann/json.hpp>

#include "base/file.h"
#include "graph/quote.h"
#include "graph/scalar.h"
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
  RETURN_IF_ERROR(MakeDirectories(path));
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
  if (entries.contains(traced.name)) return OkStatus();
  const std::string file = FileName(prefix, entries.size(), traced.name);
  ASSIGN_OR_RETURN(const std::string bytes, FormatNpy(traced.tensor));
  RETURN_IF_ERROR(WriteFile(path_ + "/" + file, bytes));
  entries[traced.name] = {file, traced.step};
  return OkStatus();
}

Status DumpFolder::AddInputs(const Graph& graph, ArrayRef<Datum> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_tensor()) continue;
    RETURN_IF_ERROR(Save({graph.inputs()[i]->name, inputs[i].tensor()}, "input_", inputs_));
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
  return WriteFile(path_ + kIndex,
                   index.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
}

Result<Tensor> DumpFolder::Load(const Entry& entry, DType expected) const {
  const std::string path = path_ + "/" + entry.file;
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  const Result<Tensor> tensor = ParseNpy(bytes, expected);
  RETURN_IF_ERROR(tensor.status().At(path));
  return *tensor;
}

Status DumpFolder::FillInputs(const Graph& graph, std::vector<Datum>& inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *graph.inputs()[i];
    const auto entry = inputs_.find(input.name);
    if (!inputs[i].is_none() || entry == inputs_.end()) continue;
    ASSIGN_OR_RETURN(const Tensor tensor, Load(entry->second, input.dtype()));
    ASSIGN_OR_RETURN(inputs[i], Narrowed(tensor, input.dtype()));
  }
  return OkStatus();
}

Result<TracedTensor> DumpFolder::Find(const std::string& name, DType expected) const {
  const auto entry = tensors_.find(name);
  if (entry == tensors_.end()) return TracedTensor();
  ASSIGN_OR_RETURN(Tensor tensor, Load(entry->second, expected));
  return TracedTensor{name, std::move(tensor), entry->second.step};
}

}  // namespace openatc::omtool
