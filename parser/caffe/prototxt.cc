#include "parser/caffe/prototxt.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <utility>

#include "base/quote.h"
#include "base/text_file.h"
#include "parser/caffe/tokens.h"

namespace openatc::caffe {
namespace {

using Kind = Field::Kind;

constexpr int kMaxDepth = 100;

class TextParser {
 public:
  explicit TextParser(std::string_view text) : tokens_(text) {}

  Status ReadFields(Field& message, std::string_view closer, int depth) {
    if (depth > kMaxDepth) return Invalid("braces nest more than {} deep", kMaxDepth);
    while (closer.empty() ? !tokens_.at_end() : !tokens_.Take(closer)) {
      if (tokens_.at_end() && tokens_.status().ok()) return Unclosed(message);
      RETURN_IF_ERROR(ReadField(message, depth));
      if (!tokens_.Take(",")) tokens_.Take(";");
    }
    return tokens_.status();
  }

  int line() const { return blamed_line_ != 0 ? blamed_line_ : tokens_.line(); }

 private:
  Status Unclosed(const Field& message) {
    blamed_line_ = message.line;
    return Invalid("the brace after {} is never closed", message.name).Fix("add the missing }");
  }

  Status ReadField(Field& message, int depth) {
    Field name;
    const int line = tokens_.line();
    if (tokens_.At("}")) return Invalid("this brace closes nothing").Fix("remove it, or add a {");
    if (tokens_.at_string() || !tokens_.TakeScalar(name).ok()) {
      return tokens_.Expected("the name of a field");
    }
    const bool has_colon = tokens_.Take(":");
    if (name.kind != Kind::kWord) {
      blamed_line_ = line;
      return Invalid("the name of a field was expected, not `{}`", name.text);
    }
    if (!has_colon && !tokens_.At("{") && !tokens_.At("<") && !tokens_.At("[")) {
      return tokens_.Expected(fmt::format("a colon or a brace after {}", name.text));
    }
    const auto read_value = [&] {
      return ReadValue(message.fields.emplace_back(Field{.name = name.text, .line = line}), depth);
    };
    if (!tokens_.Take("[")) return read_value();
    while (!tokens_.Take("]")) {
      RETURN_IF_ERROR(read_value());
      if (!tokens_.Take(",") && !tokens_.At("]")) return tokens_.Expected("a comma or ]");
    }
    return OkStatus();
  }

  Status ReadValue(Field& field, int depth) {
    if (tokens_.Take("{")) return ReadFields(field, "}", depth + 1);
    if (tokens_.Take("<")) return ReadFields(field, ">", depth + 1);
    RETURN_IF_ERROR(tokens_.TakeScalar(field));
    while (field.kind == Kind::kString && tokens_.at_string()) {
      Field more;
      RETURN_IF_ERROR(tokens_.TakeScalar(more));
      field.text += more.text;
    }
    return OkStatus();
  }

  Tokens tokens_;
  int blamed_line_ = 0;
};

}  // namespace

std::optional<bool> Field::AsTruthWord() const {
  if (kind != Kind::kWord) return std::nullopt;
  if (text == "true" || text == "True" || text == "t") return true;
  if (text == "false" || text == "False" || text == "f") return false;
  return std::nullopt;
}

Result<Field> ParsePrototxt(std::string_view text, const std::string& path) {
  TextParser parser(text);
  Field net{.name = "the network", .line = 1};
  const Status status = parser.ReadFields(net, /*closer=*/"", /*depth=*/0);
  if (status.ok()) return net;
  return MentionNonAscii(status, text, parser.line())
      .At(fmt::format("{}:{}", path, parser.line()))
      .Fix(R"(write fields as in: layer { name: "conv1" convolution_param { pad: 1 } })");
}

const Message& Message::Knowing(std::string_view known) const {
  if (message_ == nullptr) return *this;
  SmallVector<llvm::StringRef, 24> names;
  llvm::SplitString(known, names);
  for (const Field& field : message_->fields) {
    if (llvm::is_contained(names, field.name)) continue;
    const std::string lower = llvm::StringRef(field.name).lower();
    const auto distance = [&](llvm::StringRef name) { return name.edit_distance(lower); };
    const llvm::StringRef closest = names.empty() ? "" : std::ranges::min(names, {}, distance);
    if (closest.empty() || distance(closest) > (lower.size() > 4 ? 2 : 1)) {
      findings_->unknown.push_back(&field);
    } else {
      FailAt(&field, Invalid("{} has no field {}", message_->name, field.name)
                         .Fix(fmt::format("did you mean {}?", closest.str())));
    }
  }
  return *this;
}

std::vector<const Field*> Message::All(std::string_view name) const {
  std::vector<const Field*> found;
  if (message_ == nullptr) return found;
  for (const Field& field : message_->fields) {
    if (field.name == name) found.push_back(&field);
  }
  return found;
}

int64_t Message::Int(std::string_view name, std::optional<int64_t> fallback) const {
  const Field* field = One(name, !fallback);
  return field != nullptr && ExpectInt(*field) ? field->integer : fallback.value_or(1);
}

int64_t Message::Positive(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t value = Int(name, fallback);
  if (value < 1) FailAt(One(name, false), Invalid("{} is {}", name, value).Fix("give 1 or more"));
  return std::max<int64_t>(value, 1);
}

double Message::Float(std::string_view name, std::optional<double> fallback) const {
  const Field* field = One(name, !fallback);
  const bool is_there = field != nullptr && Expect(*field, field->is_number(), "a number");
  return is_there ? field->number : fallback.value_or(1);
}

bool Message::Bool(std::string_view name, bool fallback) const {
  const Field* field = One(name, /*is_required=*/false);
  if (field == nullptr) return fallback;
  const bool is_bit = field->kind == Kind::kInteger && (field->text == "0" || field->text == "1");
  Expect(*field, is_bit || field->AsTruthWord(), "true or false");
  return field->AsTruthWord().value_or(field->integer != 0);
}

std::string Message::String(std::string_view name, const char* fallback) const {
  const Field* field = One(name, fallback == nullptr);
  if (field == nullptr) return fallback == nullptr ? "" : fallback;
  Expect(*field, field->kind == Kind::kString, "text in quotes");
  return field->text;
}

int Message::Enum(std::string_view name, ArrayRef<std::string_view> values, int fallback,
                  int first_number) const {
  const Field* field = One(name, /*is_required=*/false);
  if (field == nullptr) return fallback;
  std::string choices;
  for (int i = 0; i < values.size(); ++i) {
    if (field->text == values[i] || field->text == std::to_string(first_number + i)) return i;
    choices += fmt::format("{}{}", i == 0 ? "" : " or ", values[i]);
  }
  Expect(*field, false, choices);
  return fallback;
}

Message Message::Child(std::string_view name) const {
  const Field* field = One(name, /*is_required=*/false);
  if (field != nullptr) Expect(*field, field->kind == Kind::kMessage, "fields in braces");
  return {field, *findings_};
}

Dims Message::Ints(std::string_view name) const {
  Dims values;
  for (const Field* field : All(name)) values.push_back(ExpectInt(*field) ? field->integer : 1);
  return values;
}

std::vector<float> Message::Floats(std::string_view name) const {
  std::vector<float> values;
  for (const Field* field : All(name)) {
    Expect(*field, field->is_number(), "a number");
    values.push_back(static_cast<float>(field->number));
  }
  return values;
}

std::vector<std::string> Message::Strings(std::string_view name) const {
  std::vector<std::string> values;
  for (const Field* field : All(name)) {
    Expect(*field, field->kind == Kind::kString, "text in quotes");
    values.push_back(field->text);
  }
  return values;
}

std::vector<Message> Message::Children(std::string_view name) const {
  std::vector<Message> children;
  for (const Field* field : All(name)) {
    Expect(*field, field->kind == Kind::kMessage, "fields in braces");
    children.emplace_back(field, *findings_);
  }
  return children;
}

Status Message::Fail(std::string_view name, const Status& failure) const {
  FailAt(Has(name) ? All(name)[0] : message_, failure);
  return failure;
}

void Message::FailAt(const Field* field, const Status& failure) const {
  if (!findings_->failure.ok()) return;
  findings_->failure = failure;
  if (field != nullptr) findings_->line = field->line;
}

const Field* Message::One(std::string_view name, bool is_required) const {
  const std::vector<const Field*> found = All(name);
  if (found.empty() && is_required) {
    FailAt(message_, Invalid("the field {} is missing", name).Fix("add it"));
  }
  if (found.size() > 1) {
    FailAt(found[1], Invalid("line {} gives {} too", found[0]->line, name).Fix("keep one"));
  }
  return found.empty() ? nullptr : found[0];
}

bool Message::Expect(const Field& field, bool is_right, std::string_view what) const {
  if (is_right) return true;
  const std::string written = field.kind == Kind::kString ? Quote(field.text) : field.text;
  FailAt(&field, Invalid("{} is {}", field.name, field.kind == Kind::kMessage ? "{...}" : written)
                     .Fix(fmt::format("give it {}", what)));
  return false;
}

bool Message::ExpectInt(const Field& field) const {
  const bool fits = field.integer >= INT32_MIN && field.integer <= INT32_MAX;
  return Expect(field, field.kind == Kind::kInteger && fits, "a whole number of up to 32 bits");
}

}  // namespace openatc::caffe
