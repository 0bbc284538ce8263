#include "parser/onnx/signatures.h"

#include <llvm/ADT/StringExtras.h>

#include <map>
#include <string>
#include <vector>

#include "parser/onnx/importer.h"
#include "register/definition/op_def.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

// Only static initialisers write to it.
auto& Rows() {
  static std::map<std::pair<std::string_view, std::string_view>, OnnxImporter> by_name;
  return by_name;
}

SmallVector<llvm::StringRef> Words(llvm::StringRef text, llvm::StringRef separators = " ") {
  SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words, separators);
  return words;
}

std::vector<PortDef> ReadPorts(std::string_view text) {
  std::vector<PortDef> ports;
  for (llvm::StringRef word : Words(text)) {
    const Arity arity = word.consume_back("?")   ? Arity::kOptional
                        : word.consume_back("*") ? Arity::kDynamic
                                                 : Arity::kRequired;
    const auto [name, type] = word.split(':');
    ports.push_back({name.str(), arity, type.str()});
  }
  return ports;
}

Attribute ReadDefault(llvm::StringRef text) {
  if (text.front() == '\'') return text.trim('\'').str();
  if (text.contains('.')) {
    double value = 0;
    CHECK_THAT(!text.getAsDouble(value));
    return value;
  }
  std::vector<int64_t> values;
  for (const llvm::StringRef word : Words(text, "[,]")) {
    CHECK_THAT(llvm::to_integer(word, values.emplace_back()));
  }
  return text.front() == '[' ? Attribute(values) : Attribute(values[0]);
}

AttrDef ReadAttribute(llvm::StringRef word) {
  if (const auto [name, text] = word.split('='); !text.empty()) {
    const Attribute value = ReadDefault(text);
    return {.name = name.str(), .kind = value.kind(), .default_value = value};
  }
  AttrDef attr{.is_required = word.consume_back("!")};
  attr.name = word.split(':').first.str();
  while (NameOf(attr.kind) != std::string_view(word.split(':').second)) {
    CHECK_THAT(attr.kind != AttrKind::kListTensor);
    attr.kind = static_cast<AttrKind>(static_cast<int>(attr.kind) + 1);
  }
  return attr;
}

}  // namespace

void RegisterOnnxSignature(std::string_view domain, const OnnxImporter& row) {
  Rows()[{domain, row.type}] = row;
}

bool ApplyOnnxSignature(std::string_view domain, OpDef& def) {
  const auto found = Rows().find({domain, def.name});
  if (found == Rows().end()) return false;
  const OnnxImporter& row = found->second;
  if (!row.doc.empty()) def.doc = row.doc;
  const auto [built_in, rest] = llvm::StringRef(row.signature).split('(');
  const auto [ports, attrs] = rest.split(')');
  const auto [inputs, outputs] = ports.split("->");
  const OpDef base = built_in.empty() ? OpDef() : *FindBuiltIn(built_in);
  if (def.doc.empty()) def.doc = base.doc;
  def.inputs = ports.empty() ? base.inputs : ReadPorts(inputs);
  def.outputs = ports.empty() ? base.outputs : ReadPorts(outputs);
  def.attrs = base.attrs;
  for (llvm::StringRef word : Words(attrs)) {
    const bool is_dropped = word.consume_front("-");
    std::erase_if(def.attrs,
                  [&](const AttrDef& attr) { return attr.name == Words(word, ":=")[0]; });
    if (!is_dropped) def.attrs.push_back(ReadAttribute(word));
  }
  return true;
}

}  // namespace openatc
