#include "tools/omtool/expected.h"

#include <llvm/ADT/StringExtras.h>

#include <array>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "base/file.h"
#include "base/log.h"
#include "base/quote.h"
#include "base/suggest.h"
#include "feeds/npz.h"
#include "io/formats.h"
#include "tools/omtool/inputs.h"

namespace openatc::omtool {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// As omtool run and ONNX's test data name them. `stem` is such as "output_0".
std::optional<std::string> FileIn(const fs::path& folder, const std::string& stem) {
  for (const char* suffix : {".npy", ".pb"}) {
    if (Exists(folder / (stem + suffix))) return folder / (stem + suffix);
  }
  return std::nullopt;
}

Result<Datum> ReadValue(const std::string& path, const Type& type) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  Result<Datum> datum = ParseDataFile(llvm::StringRef(path).lower(), file, type);
  RETURN_IF_ERROR(datum.status().At(path));
  return datum;
}

// Empty if the folder lacks it. A sequence may have a file for each item.
Result<Datum> ReadFromFolder(const fs::path& folder, const std::string& stem, const Type& type) {
  if (const auto path = FileIn(folder, stem)) return ReadValue(*path, type);
  std::vector<Datum> items;
  while (const auto path = FileIn(folder, fmt::format("{}_{}", stem, items.size()))) {
    ASSIGN_OR_RETURN(items.emplace_back(),
                     ReadValue(*path, Type::OfTensor(type.dtype, type.shape)));
  }
  return items.empty() ? Datum() : Datum::Sequence(std::move(items));
}

class ExpectedReader {
 public:
  ExpectedReader(const Program& program, std::vector<Datum>& inputs)
      : program_(program), graph_(*program.graph), inputs_(inputs) {
    for (int i = 0; i < std::ssize(graph_.outputs()); ++i) {
      outputs_.push_back(graph_.output_name(i));
      types_.emplace(graph_.output_name(i), graph_.outputs()[i]->type);
    }
    for (const Node& node : graph_.nodes()) {
      for (const Value* value : node.outputs()) {
        if (value->source.name.empty()) continue;
        // Its own shape may be in another order, and its bytes may stand for floats.
        types_.emplace(value->source.name, Type::OfTensor(value->dtype(), Shape::Unranked()));
      }
    }
    for (const Value* input : graph_.inputs()) {
      if (!llvm::is_contained(outputs_, input->name)) types_.erase(input->name);
    }
  }

  Result<std::map<std::string, Tensor>> Read(ArrayRef<std::string> words) && {
    std::vector<std::string> unnamed;
    for (const std::string& word : words) {
      ASSIGN_OR_RETURN(const std::optional<std::string> name, NameIn(word));
      if (name) {
        RETURN_IF_ERROR(AddFile(word.substr(name->size() + 1), *name));
      } else if (IsFolder(word)) {
        RETURN_IF_ERROR(AddFolder(word));
      } else if (IsArchiveName(word)) {
        RETURN_IF_ERROR(AddArchive(word).At(word));
      } else {
        unnamed.push_back(word);
      }
    }
    for (const std::string& path : unnamed) {
      const auto next = llvm::find_if(outputs_, [&](auto& name) { return !given_.contains(name); });
      if (next == outputs_.end()) {
        return Invalid("no output is left for this file")
            .At(path)
            .Fix("give one file for each of these: " + NameList(outputs_));
      }
      RETURN_IF_ERROR(AddFile(path, *next));
    }
    return std::move(tensors_);
  }

 private:
  // Names and paths may both have "=" in them, so try each as the separator.
  Result<std::optional<std::string>> NameIn(const std::string& word) const {
    for (size_t end = word.size(); end-- > 0;) {
      if (word[end] == '=' && types_.contains(word.substr(0, end))) {
        return std::optional(word.substr(0, end));
      }
    }
    if (word.find('=') == std::string::npos || Exists(word)) return std::optional<std::string>();
    const std::string name = word.substr(0, word.find('='));
    const auto known = llvm::make_first_range(types_);
    const std::optional<std::string> nearest = NearestName(name, {known.begin(), known.end()});
    return Invalid("the compiled model has no output or intermediate tensor {}", Quote(name))
        .Fix(fmt::format(
            "{}its outputs are {}; atc --optimize=false keeps the tensors that it fuses",
            nearest ? fmt::format("did you mean {}? ", Quote(*nearest)) : "", NameList(outputs_)));
  }

  Status Add(const std::string& name, const Datum& datum) {
    if (!given_.insert(name).second) {
      return Invalid("{} is given twice", Quote(name)).Fix("give one file for it");
    }
    for (const TracedTensor& part : TensorsOf(name, datum)) tensors_[part.name] = part.tensor;
    return OkStatus();
  }

  Status AddArray(const NpzArray& array, const std::string& name) {
    ASSIGN_OR_RETURN(const Tensor tensor, array.Parse(types_.at(name).dtype));
    return Add(name, tensor);
  }

  Status AddFile(const std::string& path, const std::string& name) {
    if (IsArchiveName(path)) return AddFromArchive(path, name).At(path);
    ASSIGN_OR_RETURN(const Datum datum, ReadValue(path, types_.at(name)));
    return Add(name, datum).At(path);
  }

  Status Lacks(std::string_view what, ArrayRef<NpzArray> arrays) const {
    return Invalid("it has no array {}, only {}", what, ArrayNames(arrays))
        .Fix("name the arrays after the outputs: " + NameList(outputs_));
  }

  Status AddFromArchive(const std::string& path, const std::string& name) {
    ASSIGN_OR_RETURN(const std::vector<NpzArray> arrays, ReadNpz(path));
    const NpzArray* array = FindArray(arrays, name, /*index=*/0, /*ports=*/1);
    return array != nullptr ? AddArray(*array, name) : Lacks(Quote(name), arrays);
  }

  Status AddArchive(const std::string& path) {
    ASSIGN_OR_RETURN(const std::vector<NpzArray> arrays, ReadNpz(path));
    const size_t before = given_.size();
    std::vector<NpzArray> rest;
    for (const NpzArray& array : arrays) {
      const auto is_meant = [&](const Value* input) { return input->name == array.name; };
      const size_t input = llvm::find_if(graph_.inputs(), is_meant) - graph_.inputs().begin();
      if (input < inputs_.size() && inputs_[input].is_none()) {
        ASSIGN_OR_RETURN(inputs_[input], InputFromArray(program_, input, array));
      }
      if (types_.contains(array.name)) {
        RETURN_IF_ERROR(AddArray(array, array.name));
      } else if (input == inputs_.size()) {
        rest.push_back(array);
      }
    }
    size_t by_position = 0;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const NpzArray* array = FindArray(rest, outputs_[i], i, outputs_.size());
      if (array == nullptr || given_.contains(outputs_[i])) continue;
      RETURN_IF_ERROR(AddArray(*array, outputs_[i]));
      ++by_position;
    }
    if (given_.size() == before) return Lacks("for an output", arrays);
    if (by_position < rest.size()) {
      Warn(fmt::format("{}: the compiled model has no tensor {}", path, ArrayNames(rest)));
    }
    return OkStatus();
  }

  Status AddFolder(const std::string& folder) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!inputs_[i].is_none()) continue;
      ASSIGN_OR_RETURN(
          inputs_[i], ReadFromFolder(folder, fmt::format("input_{}", i), graph_.inputs()[i]->type));
    }
    const size_t before = given_.size();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      ASSIGN_OR_RETURN(const Datum datum, ReadFromFolder(folder, fmt::format("output_{}", i),
                                                         graph_.outputs()[i]->type));
      // A model may list one output twice.
      const bool is_repeated = llvm::is_contained(ArrayRef(outputs_).take_front(i), outputs_[i]);
      if (!datum.is_none() && !is_repeated) RETURN_IF_ERROR(Add(outputs_[i], datum).At(folder));
    }
    if (given_.size() > before) return OkStatus();
    return Invalid("the folder has no output_0.npy or output_0.pb, and no index.json of a dump")
        .At(folder)
        .Fix("name each file with --expect, or make the folder with python -m openatc.dump");
  }

  const Program& program_;
  const Graph& graph_;
  std::vector<Datum>& inputs_;
  std::vector<std::string> outputs_;
  std::map<std::string, Type> types_;  // of all that can be compared
  std::set<std::string> given_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

bool NamesExpectedValues(const std::string& word) {
  if (IsFolder(word)) return !Exists(fs::path(word) / "index.json");
  const std::string suffix = llvm::StringRef(fs::path(word).extension().native()).lower();
  return llvm::is_contained(std::array{".npy", ".npz", ".pb", ".bin", ".raw"}, suffix);
}

Result<std::map<std::string, Tensor>> ReadExpected(const Program& program,
                                                   ArrayRef<std::string> words,
                                                   std::vector<Datum>& inputs) {
  return ExpectedReader(program, inputs).Read(words);
}

}  // namespace openatc::omtool
