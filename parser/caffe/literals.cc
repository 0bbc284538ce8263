#include "parser/caffe/literals.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <string>
#include <utility>
#include <vector>

#include "graph/quote.h"
#include "parser/caffe/tokens.h"

namespace openatc::caffe {
namespace {

using Kind = Field::Kind;

Status ReadLiteral(Tokens& tokens, Field& value) {
  tokens.Take("+");
  RETURN_IF_ERROR(tokens.TakeScalar(value));
  if (value.kind == Kind::kWord && (value.text.size() == 1 || !value.AsTruthWord())) {
    return Invalid("{} is not a number, a string in quotes, True or False", value.text);
  }
  // Protobuf would read it as octal.
  const llvm::StringRef digits = llvm::StringRef(value.text).ltrim('-');
  if (value.kind == Kind::kInteger && value.integer != 0 && digits[0] == '0' &&
      !digits.contains_insensitive('x')) {
    return Invalid("{} has a leading zero", value.text);
  }
  return OkStatus();
}

Result<Attribute> ReadValue(Tokens& tokens) {
  const bool is_tuple = tokens.Take("(");
  std::vector<Field> values;
  if (!is_tuple && !tokens.Take("[")) {
    RETURN_IF_ERROR(ReadLiteral(tokens, values.emplace_back()));
    return AttributeOf(values, /*is_list=*/false);
  }
  const std::string_view closer = is_tuple ? ")" : "]";
  bool has_comma = false;
  while (!tokens.Take(closer)) {
    RETURN_IF_ERROR(ReadLiteral(tokens, values.emplace_back()));
    if (!tokens.At(",") && !tokens.At(closer)) return tokens.Expected("a comma");
    has_comma |= tokens.Take(",");
  }
  return AttributeOf(values, /*is_list=*/!is_tuple || has_comma || values.empty());
}

Result<Attributes> ReadEntries(Tokens& tokens) {
  Attributes params;
  const bool has_braces = tokens.Take("{");
  while (has_braces ? !tokens.Take("}") : !tokens.at_end()) {
    Field name;
    if (!tokens.TakeScalar(name).ok()) return tokens.Expected("a name");
    if (name.is_number()) return Invalid("a name was expected, not `{}`", name.text);
    if (!tokens.Take(":")) return tokens.Expected("a colon after " + Quote(name.text));
    if (params.Has(name.text)) return Invalid("{} is given twice", Quote(name.text));
    const Result<Attribute> value = ReadValue(tokens);
    RETURN_IF_ERROR(value.status().At(Quote(name.text)));
    params.Set(name.text, *value);
    tokens.Take(",");
  }
  if (!tokens.at_end() || !tokens.status().ok()) return tokens.Expected("the end");
  return params;
}

template <typename T>
Attribute OneOrAll(std::vector<T> values, bool is_list) {
  return is_list ? Attribute(std::move(values)) : Attribute(values[0]);
}

}  // namespace

Result<Attributes> ParseLiterals(std::string_view text) {
  Tokens tokens(text);
  Result<Attributes> params = ReadEntries(tokens);
  RETURN_IF_ERROR(params.status().Fix(
      R"(write numbers, strings, truth values or flat lists, as in "'size': 10\n'mode': 'fast'")"));
  return params;
}

Result<Attribute> AttributeOf(ArrayRef<Field> values, bool is_list) {
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::vector<std::string> texts;
  for (const Field& value : values) {
    if (const std::optional<bool> truth = value.AsTruthWord()) {
      integers.push_back(*truth ? 1 : 0);
      floats.push_back(*truth ? 1 : 0);
    } else if (value.is_number()) {
      if (value.kind == Kind::kInteger) integers.push_back(value.integer);
      floats.push_back(static_cast<float>(value.number));
    } else {
      texts.push_back(value.text);
    }
  }
  if (integers.size() == values.size()) return OneOrAll(std::move(integers), is_list);
  if (floats.size() == values.size()) return OneOrAll(std::move(floats), is_list);
  if (texts.size() == values.size()) return OneOrAll(std::move(texts), is_list);
  return Invalid("the list mixes numbers and text").Fix("give it values of one kind");
}

}  // namespace openatc::caffe
