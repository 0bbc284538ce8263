#include "compat/itex/op_spec.h"

#include <algorithm>
#include <charconv>
#include <set>
#include <utility>

#include "tensorflow/c/tf_datatype.h"

namespace itex {
namespace {

struct TypeName {
  openatc_dtype dtype;
  std::string_view in_spec;
  std::string_view as_value;
};

#define ROW(name, number, onnx, spec, size) {OPENATC_##onnx, #spec, "DT_" #name},
constexpr TypeName kTypes[] = {OPENATC_TF_FOR_EACH_TYPE(ROW)};
#undef ROW

// A set may list these, but no kernel here can be given one.
constexpr std::string_view kForeignTypes[] = {"string",  "resource", "variant",
                                              "qint8",   "quint8",   "qint16",
                                              "quint16", "qint32",   "quantizedtype"};

constexpr uint64_t Bit(int64_t dtype) { return dtype > 0 && dtype < 64 ? uint64_t{1} << dtype : 0; }

constexpr uint64_t kAllTypes = [] {
  uint64_t all = 0;
  for (const TypeName& type : kTypes) all |= Bit(type.dtype);
  return all;
}();

openatc_dtype TypeNamed(std::string_view name) {
  if (name == "float16") return OPENATC_F16;
  if (name == "float32") return OPENATC_F32;
  if (name == "float64") return OPENATC_F64;
  const auto* type = std::ranges::find(kTypes, name, &TypeName::in_spec);
  return type == std::end(kTypes) ? OPENATC_UNDEFINED : type->dtype;
}

uint64_t FamilyNamed(std::string_view name) {
  constexpr uint64_t kNumbers = kAllTypes & ~Bit(OPENATC_BOOL);
  if (name == "numbertype" || name == "numerictype") return kNumbers;
  if (name != "realnumbertype" && name != "realnumerictype") return 0;
  return kNumbers & ~Bit(OPENATC_C64) & ~Bit(OPENATC_C128);
}

void Append(std::string& list, std::string_view item) {
  list.append(list.empty() ? "" : ", ").append(item);
}

std::string ListTypes(uint64_t types, std::string_view TypeName::* spelling = &TypeName::in_spec) {
  std::string list;
  for (const TypeName& type : kTypes) {
    if ((types & Bit(type.dtype)) != 0) Append(list, type.*spelling);
  }
  return list;
}

std::string Quoted(std::string_view text) { return '"' + std::string(text) + '"'; }

// Space may stand between any two tokens.
class Scanner {
 public:
  Scanner(std::string_view role, std::string_view spec) : role_(role), spec_(spec), rest_(spec) {}

  [[noreturn]] void Fail(const std::string& cause) const {
    throw SpecError("the " + std::string(role_) + " " + Quoted(spec_) + ": " + cause);
  }
  [[noreturn]] void Expected(const std::string& what) {
    SkipSpace();
    Fail("expected " + what + (rest_.empty() ? ", at its end" : ", at " + Quoted(rest_)));
  }

  bool Take(std::string_view token) {
    SkipSpace();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void Need(std::string_view token) {
    if (!Take(token)) Expected(Quoted(token));
  }
  void NeedEnd(const std::string& alternatives) {
    SkipSpace();
    if (!rest_.empty()) Expected(alternatives + "nothing more");
  }

  std::string Word(const std::string& what) {
    SkipSpace();
    const auto is_letter = [](char c) { return (c | 32) >= 'a' && (c | 32) <= 'z'; };
    const auto is_part = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; };
    const std::string word(rest_.begin(), std::ranges::find_if_not(rest_, is_part));
    if (word.empty() || !(is_letter(word[0]) || word[0] == '_')) Expected(what);
    rest_.remove_prefix(word.size());
    return word;
  }

  template <typename T>
  T Number(const std::string& what) {
    SkipSpace();
    T value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) Expected(what);
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  bool AtText() {
    SkipSpace();
    return rest_.starts_with('\'') || rest_.starts_with('"');
  }
  std::string Text() {
    if (!AtText()) Expected("a string in quotes");
    const char quote = Next();
    std::string text;
    for (char c = Next(); c != quote; c = Next()) text += c == '\\' ? Unescape(Next()) : c;
    return text;
  }

 private:
  void SkipSpace() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }
  char Next() {
    if (rest_.empty()) Fail("a string has no closing quote");
    return std::exchange(rest_, rest_.substr(1)).front();
  }
  char Unescape(char c) const {
    const size_t index = std::string_view("nrt\\'\"").find(c);
    if (index == std::string_view::npos) Fail(R"(a string may escape only \n, \r, \t, \\, \', \")");
    return "\n\r\t\\'\""[index];
  }

  std::string_view role_;
  std::string_view spec_;
  std::string_view rest_;
};

// After the "{".
void ReadChoices(Scanner& in, AttrSpec& attr) {
  attr.kind = in.AtText() ? OPENATC_ATTR_STRING : OPENATC_ATTR_DTYPE;
  const std::string known = ListTypes(kAllTypes) + ", numbertype, realnumbertype";
  bool is_closed = false;
  while (!is_closed) {
    if (attr.kind == OPENATC_ATTR_STRING) {
      attr.allowed_strings.push_back(in.Text());
    } else {
      const std::string name = in.Word("a type (" + known + ")");
      const uint64_t types = Bit(TypeNamed(name)) | FamilyNamed(name);
      if (types == 0 && std::ranges::count(kForeignTypes, name) == 0) {
        in.Fail(Quoted(name) + " is no type; there are " + known);
      }
      attr.allowed_types |= types;
    }
    const bool has_comma = in.Take(",");
    is_closed = in.Take("}");
    if (!has_comma && !is_closed) in.Expected(R"("," or "}")");
  }
  if (attr.kind == OPENATC_ATTR_DTYPE && attr.allowed_types == 0) {
    in.Fail("a kernel can be given none of these types; there are " + known);
  }
}

// Returns whether it is a shape.
bool ReadKind(Scanner& in, AttrSpec& attr) {
  if (in.Take("{")) {
    ReadChoices(in, attr);
    return false;
  }
  const std::string known =
      "int, float, bool, string, type, numbertype, realnumbertype, {types}, {'strings'}" +
      std::string(attr.is_list ? "" : ", list(any of these), shape");
  const std::string word = in.Word("a kind (" + known + ")");
  if (!attr.is_list && (word == "list" || word == "shape")) {
    attr.is_list = true;
    if (word == "shape") return true;
    in.Need("(");
    ReadKind(in, attr);
    in.Need(")");
  } else if (word == "float") {
    attr.kind = OPENATC_ATTR_FLOAT;
  } else if (word == "bool") {
    attr.kind = OPENATC_ATTR_BOOL;
  } else if (word == "string") {
    attr.kind = OPENATC_ATTR_STRING;
  } else if (word == "type" || FamilyNamed(word) != 0) {
    attr.kind = OPENATC_ATTR_DTYPE;
    attr.allowed_types = word == "type" ? kAllTypes : FamilyNamed(word);
  } else if (word != "int") {
    in.Fail(Quoted(word) + " is no kind of attribute here; there are " + known);
  }
  return false;
}

void ReadValue(Scanner& in, openatc_attr_kind kind, AttrValues& values) {
  if (kind == OPENATC_ATTR_INT) {
    values.ints.push_back(in.Number<int64_t>("a whole number of 64 bits"));
  } else if (kind == OPENATC_ATTR_FLOAT) {
    values.floats.push_back(in.Number<float>("a number in float's range"));
    in.Take("f");
  } else if (kind == OPENATC_ATTR_STRING) {
    values.strings.push_back(in.Text());
  } else if (kind == OPENATC_ATTR_BOOL) {
    const bool is_true = in.Take("true") || in.Take("True");
    if (!is_true && !in.Take("false") && !in.Take("False")) in.Expected("true or false");
    values.ints.push_back(is_true ? 1 : 0);
  } else {
    const std::string known = ListTypes(kAllTypes, &TypeName::as_value);
    const std::string word = in.Word("a type (" + known + ")");
    const auto* type = std::ranges::find(kTypes, word, &TypeName::as_value);
    if (type == std::end(kTypes)) in.Fail(Quoted(word) + " is no type; there are " + known);
    values.ints.push_back(type->dtype);
  }
}

// "{ dim { size: 2 } dim { size: 3 } }"
AttrValues ReadShape(Scanner& in) {
  AttrValues shape;
  in.Need("{");
  while (!in.Take("}")) {
    if (!in.Take("dim")) in.Expected(R"("dim { size: N }" or "}")");
    in.Take(":");
    for (const char* token : {"{", "size", ":"}) in.Need(token);
    ReadValue(in, OPENATC_ATTR_INT, shape);
    in.Need("}");
    in.Take(",");
  }
  return shape;
}

AttrValues ReadValues(Scanner& in, const AttrSpec& attr) {
  AttrValues values;
  if (attr.is_list) in.Need("[");
  if (attr.is_list && in.Take("]")) return values;
  do {
    ReadValue(in, attr.kind, values);
  } while (attr.is_list && in.Take(","));
  if (attr.is_list && !in.Take("]")) in.Expected(R"("," or "]")");
  return values;
}

std::string ReadName(Scanner& in, std::set<std::string>& taken) {
  std::string name = in.Word("a name");
  if (!taken.insert(name).second) in.Fail("the name " + name + " is taken already");
  in.Need(":");
  return name;
}

AttrSpec ParseAttr(std::string_view text, std::set<std::string>& taken) {
  Scanner in("attribute", text);
  AttrSpec attr{.name = ReadName(in, taken)};
  const bool is_shape = ReadKind(in, attr);
  if (in.Take(">=")) {
    if (!attr.is_list && attr.kind != OPENATC_ATTR_INT) in.Fail("only an int or a list has a >=");
    attr.minimum = in.Number<int64_t>("a whole number of 64 bits");
  }
  if (in.Take("=")) {
    attr.default_values = is_shape ? ReadShape(in) : ReadValues(in, attr);
    const std::string fault = attr.Fault(*attr.default_values);
    if (!fault.empty()) in.Fail("by default, " + fault);
  }
  in.NeedEnd(attr.default_values ? "" : R"(">= minimum", "= default" or )");
  return attr;
}

template <typename Predicate>
std::string ListAttrs(const OpSpec& op, Predicate fits) {
  std::string list;
  for (const AttrSpec& attr : op.attrs) {
    if (fits(attr)) Append(list, attr.name);
  }
  return list.empty() ? "none" : list;
}

PortSpec ParsePort(std::string_view role, std::string_view text, const OpSpec& op,
                   std::set<std::string>& taken) {
  Scanner in(role, text);
  PortSpec port{.name = ReadName(in, taken)};
  std::string type = in.Word(R"(a type, a type attribute, or "N * type")");
  if (type == "Ref" && in.Take("(")) in.Fail("a model has no references; write the bare type");
  if (in.Take("*")) {
    const auto counts = [](const AttrSpec& a) { return a.kind == OPENATC_ATTR_INT && !a.is_list; };
    port.count_attr = std::exchange(type, in.Word("a type or a type attribute"));
    const AttrSpec* count = op.FindAttr(port.count_attr);
    if (count == nullptr || !counts(*count)) {
      in.Fail(port.count_attr + " is no int attribute; those are: " + ListAttrs(op, counts));
    }
  }
  in.NeedEnd("");
  port.dtype = TypeNamed(type);
  if (port.dtype != OPENATC_UNDEFINED) return port;
  const auto fits = [&](const AttrSpec& attr) {
    return attr.kind == OPENATC_ATTR_DTYPE && (!attr.is_list || port.count_attr.empty());
  };
  const AttrSpec* attr = op.FindAttr(type);
  if (attr == nullptr || !fits(*attr)) {
    in.Fail(Quoted(type) + " is neither a type (" + ListTypes(kAllTypes) +
            ") nor a type attribute (" + ListAttrs(op, fits) + ")");
  }
  port.type_attr = type;
  return port;
}

}  // namespace

std::string AttrSpec::Fault(const AttrValues& values) const {
  const int64_t measure = is_list || values.ints.empty() ? values.size() : values.ints[0];
  if (minimum && measure < *minimum) {
    return (is_list ? "the length of " : "") + name + " is " + std::to_string(measure) +
           ", and must be at least " + std::to_string(*minimum);
  }
  for (const std::string& text : values.strings) {
    if (allowed_strings.empty() || std::ranges::count(allowed_strings, text) > 0) continue;
    std::string known;
    for (const std::string& allowed : allowed_strings) Append(known, Quoted(allowed));
    return name + " is " + Quoted(text) + ", and must be one of " + known;
  }
  for (const int64_t type : values.ints) {
    if (kind != OPENATC_ATTR_DTYPE || (allowed_types & Bit(type)) != 0) continue;
    const std::string found = ListTypes(Bit(type));
    return name + " is " + (found.empty() ? "ONNX's type " + std::to_string(type) : found) +
           ", and must be one of " + ListTypes(allowed_types);
  }
  return "";
}

const AttrSpec* OpSpec::FindAttr(std::string_view name) const {
  const auto found = std::ranges::find(attrs, name, &AttrSpec::name);
  return found == attrs.end() ? nullptr : &*found;
}

OpSpec ParseOpSpec(const std::vector<std::string>& inputs, const std::vector<std::string>& outputs,
                   const std::vector<std::string>& attrs) {
  OpSpec op;
  std::set<std::string> taken;
  for (const std::string& text : attrs) op.attrs.push_back(ParseAttr(text, taken));
  for (const std::string& text : inputs) op.inputs.push_back(ParsePort("input", text, op, taken));
  for (const std::string& text : outputs) {
    op.outputs.push_back(ParsePort("output", text, op, taken));
  }
  return op;
}

}  // namespace itex
