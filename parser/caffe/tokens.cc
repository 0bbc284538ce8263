#include "parser/caffe/tokens.h"

#include <algorithm>
#include <climits>

namespace openatc::caffe {

using google::protobuf::io::Tokenizer;

Tokens::Tokens(std::string_view text)
    : stream_(text.data(), static_cast<int>(std::min<size_t>(text.size(), INT_MAX))),
      tokenizer_(&stream_, this) {
  tokenizer_.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
  tokenizer_.set_allow_f_after_float(true);
  tokenizer_.Next();
}

bool Tokens::at_end() const { return tokenizer_.current().type == Tokenizer::TYPE_END; }
bool Tokens::at_string() const { return tokenizer_.current().type == Tokenizer::TYPE_STRING; }

bool Tokens::Take(std::string_view symbol) {
  if (!At(symbol)) return false;
  tokenizer_.Next();
  return true;
}

Status Tokens::TakeScalar(Field& field) {
  const bool is_negative = Take("-");
  RETURN_IF_ERROR(status_);
  const Tokenizer::Token& token = tokenizer_.current();
  field.text = (is_negative ? "-" : "") + token.text;
  if (token.type == Tokenizer::TYPE_INTEGER) {
    uint64_t size = 0;
    if (!Tokenizer::ParseInteger(token.text, INT64_MAX, &size)) return Expected("a smaller number");
    field.kind = Field::Kind::kInteger;
    field.integer = static_cast<int64_t>(size) * (is_negative ? -1 : 1);
    field.number = static_cast<double>(field.integer);
  } else if (token.type == Tokenizer::TYPE_FLOAT) {
    field.kind = Field::Kind::kFloat;
    field.number = Tokenizer::ParseFloat(token.text) * (is_negative ? -1 : 1);
  } else if (token.text == "inf" || token.text == "infinity" || token.text == "nan") {
    field.kind = Field::Kind::kFloat;
    field.number = std::stod(field.text);
  } else if (token.type == Tokenizer::TYPE_IDENTIFIER && !is_negative) {
    field.kind = Field::Kind::kWord;
  } else if (at_string() && !is_negative) {
    field.kind = Field::Kind::kString;
    Tokenizer::ParseString(token.text, &field.text);
  } else {
    return Expected("a value");
  }
  tokenizer_.Next();
  return OkStatus();
}

int Tokens::line() const { return 1 + (status_.ok() ? tokenizer_.current().line : error_line_); }

Status Tokens::Expected(std::string_view what) const {
  RETURN_IF_ERROR(status_);
  if (at_end()) return Invalid("the text ends where {} was expected", what);
  return Invalid("{} was expected, not `{}`", what, tokenizer_.current().text);
}

void Tokens::AddError(int line, int /*column*/, const std::string& message) {
  if (!status_.ok()) return;
  error_line_ = line;
  status_ = message.find("non ascii") == std::string::npos
                ? Invalid("{}", message)
                : Invalid("a character outside ASCII is not in a string");
}

}  // namespace openatc::caffe
