#include "parser/caffe/literals.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "base/quote.h"
#include "parser/caffe/tokens.h"
#include "plugin/python/host.h"

namespace openatc::caffe {
namespace {

using Kind = Field::Kind;

constexpr int kMaxDepth = 32;

struct Literal {
  std::string json;
  std::vector<Field> scalars;  // in order, from any depth
  bool is_list = false;
  bool is_nested = false;
  bool has_none_or_dict = false;
};
using Entries = std::vector<std::pair<std::string, Literal>>;

// Bytes above ASCII stay, since they need not be UTF-8.
std::string JsonOf(std::string_view text) {
  std::string json = "\"";
  for (const unsigned char byte : text) {
    const bool is_plain = byte >= ' ' && byte != '"' && byte != '\\';
    json += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\u{:04x}", byte);
  }
  return json + '"';
}

// A fraction is the float32 that a C++ layer gets.
std::string JsonOf(const Field& value) {
  if (const std::optional<bool> truth = value.AsTruthWord()) return *truth ? "true" : "false";
  if (value.kind == Kind::kString) return JsonOf(value.text);
  if (value.kind == Kind::kInteger) return std::to_string(value.integer);
  const auto number = static_cast<float>(value.number);
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-Infinity" : "Infinity";
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string JsonOf(const Entries& entries) {
  std::vector<std::string> members;
  for (const auto& [name, value] : entries) members.push_back(JsonOf(name) + ":" + value.json);
  return "{" + llvm::join(members, ",") + "}";
}

Status ReadScalar(Tokens& tokens, Field& value) {
  tokens.Take("+");
  RETURN_IF_ERROR(tokens.TakeScalar(value));
  if (value.kind == Kind::kWord && (value.text.size() == 1 || !value.AsTruthWord())) {
    return Invalid("{} is not a number, a string in quotes, True, False or None", value.text);
  }
  // Protobuf would read it as octal.
  const llvm::StringRef digits = llvm::StringRef(value.text).ltrim('-');
  if (value.kind == Kind::kInteger && value.integer != 0 && digits[0] == '0' &&
      !digits.contains_insensitive('x')) {
    return Invalid("{} has a leading zero", value.text);
  }
  return OkStatus();
}

Result<Literal> ReadLiteral(Tokens& tokens, int depth);

// After the opening bracket.
Result<Literal> ReadList(Tokens& tokens, std::string_view closer, int depth) {
  Literal list{.is_list = true};
  std::vector<std::string> items;
  while (!tokens.Take(closer)) {
    ASSIGN_OR_RETURN(Literal item, ReadLiteral(tokens, depth + 1));
    if (closer == ")" && items.empty() && tokens.Take(closer)) return item;  // no tuple
    if (!tokens.Take(",") && !tokens.At(closer)) return tokens.Expected("a comma");
    items.push_back(item.json);
    llvm::append_range(list.scalars, item.scalars);
    list.is_nested |= item.is_list;
    list.has_none_or_dict |= item.has_none_or_dict;
  }
  list.json = "[" + llvm::join(items, ",") + "]";
  return list;
}

// After the opening brace, if there is one.
Result<Entries> ReadEntries(Tokens& tokens, bool has_braces, int depth) {
  Entries entries;
  while (has_braces ? !tokens.Take("}") : !tokens.at_end()) {
    Field name;
    if (!tokens.TakeScalar(name).ok()) return tokens.Expected("a name");
    if (name.is_number()) return Invalid("a name was expected, not `{}`", name.text);
    if (!tokens.Take(":")) return tokens.Expected("a colon after " + Quote(name.text));
    if (llvm::is_contained(llvm::make_first_range(entries), name.text)) {
      return Invalid("{} is given twice", Quote(name.text));
    }
    const Result<Literal> value = ReadLiteral(tokens, depth + 1);
    RETURN_IF_ERROR(value.status().At(Quote(name.text)));
    entries.emplace_back(name.text, *value);
    tokens.Take(",");
  }
  return entries;
}

Result<Literal> ReadLiteral(Tokens& tokens, int depth) {
  if (depth > kMaxDepth) return Invalid("it is nested more than {} deep", kMaxDepth);
  if (tokens.Take("[")) return ReadList(tokens, "]", depth);
  if (tokens.Take("(")) return ReadList(tokens, ")", depth);
  if (tokens.Take("None")) return Literal{.json = "null", .has_none_or_dict = true};
  if (tokens.Take("{")) {
    ASSIGN_OR_RETURN(const Entries entries, ReadEntries(tokens, /*has_braces=*/true, depth));
    return Literal{.json = JsonOf(entries), .has_none_or_dict = true};
  }
  Field value;
  RETURN_IF_ERROR(ReadScalar(tokens, value));
  return Literal{.json = JsonOf(value), .scalars = {value}};
}

Result<Attributes> ReadParams(Tokens& tokens) {
  const bool has_braces = tokens.Take("{");
  ASSIGN_OR_RETURN(const Entries entries, ReadEntries(tokens, has_braces, 0));
  if (!tokens.at_end() || !tokens.status().ok()) return tokens.Expected("the end");
  Attributes params;
  Entries for_python;
  for (const auto& [name, value] : entries) {
    const Result<Attribute> flat = AttributeOf(value.scalars, /*is_list=*/true);
    const bool fits = flat.ok() && !value.has_none_or_dict;
    if (fits) {
      params.Set(name, value.is_list ? *flat : *AttributeOf(value.scalars, /*is_list=*/false));
    } else if (value.json != "null") {
      // Were it left out, a C++ layer would take its default in silence.
      params.Set(name, value.json);
    }
    const bool has_truth =
        llvm::any_of(value.scalars, [](const Field& each) { return each.kind == Kind::kWord; });
    if (!fits || value.is_nested || has_truth) for_python.emplace_back(name, value);
  }
  if (!for_python.empty()) params.Set(kPythonLiteralsAttr, JsonOf(for_python));
  return params;
}

template <typename T>
Attribute OneOrAll(std::vector<T> values, bool is_list) {
  return is_list ? Attribute(std::move(values)) : Attribute(values[0]);
}

}  // namespace

Result<Attributes> ParseLiterals(std::string_view text) {
  Tokens tokens(text);
  Result<Attributes> params = ReadParams(tokens);
  RETURN_IF_ERROR(
      params.status().Fix(R"(write Python's literals, as in "'size': 10\n'mode': 'fast'")"));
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
