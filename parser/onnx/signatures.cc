#include "parser/onnx/signatures.h"

#include <llvm/ADT/StringExtras.h>

#include <string>
#include <vector>

#include "parser/onnx/signature_table.h"

namespace openatc {
namespace {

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

bool ApplyOnnxSignature(std::string_view domain, OpDef& def) {
  for (const OnnxSignature& row : OnnxSignatures(domain)) {
    if (row.name != def.name) continue;
    if (!row.doc.empty()) def.doc = row.doc;
    def.inputs = ReadPorts(row.inputs);
    def.outputs = ReadPorts(row.outputs);
    def.attrs.clear();
    for (const llvm::StringRef word : Words(row.attrs)) def.attrs.push_back(ReadAttribute(word));
    return true;
  }
  return false;
}

}  // namespace openatc
