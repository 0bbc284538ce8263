// ONNX Runtime's Tokenizer, with which scikit-learn's text vectorisers are exported.
#include <llvm/Support/ConvertUTF.h>
#include <re2/re2.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/quote.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

using Tokens = std::vector<std::string_view>;

int64_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

// Past the end, the next place is one further still.
size_t AfterCharacter(std::string_view text, size_t place) {
  return place + (place < text.size() ? llvm::getNumBytesForUTF8(text[place]) : 1);
}

class Splitter {
 public:
  static Result<std::shared_ptr<void>> Make(const Node& node) {
    const Attributes& attrs = node.attrs;
    auto splitter = std::make_shared<Splitter>();
    splitter->shortest_ = attrs.Int("mincharnum");
    splitter->separates_ = attrs.Has("separators");
    const std::vector<std::string> patterns =
        splitter->separates_ ? std::vector<std::string>(attrs.Strings("separators"))
                             : std::vector{attrs.String("tokenexp")};
    if (patterns.empty() || splitter->separates_ != attrs.String("tokenexp").empty()) {
      return Invalid("it has both or neither of separators and tokenexp").Fix("give one of them");
    }
    const bool takes_characters =
        patterns == std::vector<std::string>{splitter->separates_ ? "" : "."};
    if (splitter->shortest_ < 1 || (takes_characters && splitter->shortest_ > 1)) {
      return Invalid("mincharnum is {}", splitter->shortest_)
          .Fix("make it positive, and 1 where each character is a token");
    }
    if (takes_characters) return splitter;
    RE2::Options options(RE2::Quiet);
    options.set_longest_match(true);
    for (const std::string& pattern : patterns) {
      const RE2& regex = splitter->patterns_.emplace_back(pattern, options);
      if (regex.ok()) continue;
      return Invalid("pattern {} is not valid: {}", Quote(pattern), regex.error())
          .Fix("use RE2's syntax");
    }
    return splitter;
  }

  Tokens Split(std::string_view text) const {
    if (patterns_.empty()) return Characters(text);
    if (!separates_) return Matches(patterns_[0], text);
    Tokens tokens{text};
    for (const RE2& separator : patterns_) {
      Tokens pieces;
      for (const std::string_view token : tokens) AppendPieces(separator, token, pieces);
      tokens = std::move(pieces);
    }
    return tokens;
  }

 private:
  struct Span {
    size_t start;
    size_t size;
  };

  static std::optional<Span> Find(const RE2& regex, std::string_view text, size_t from) {
    re2::StringPiece match;
    if (!regex.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &match, 1)) {
      return std::nullopt;
    }
    return Span{static_cast<size_t>(match.data() - text.data()), match.size()};
  }

  static Tokens Characters(std::string_view text) {
    Tokens tokens;
    for (size_t place = 0; place < text.size(); place += tokens.back().size()) {
      tokens.push_back(text.substr(place, AfterCharacter(text, place) - place));
    }
    return tokens;
  }

  bool Keep(std::string_view token, Tokens& tokens) const {
    if (CountCharacters(token) < shortest_) return false;
    tokens.push_back(token);
    return true;
  }

  // A longer match may start inside one that is too short.
  Tokens Matches(const RE2& regex, std::string_view text) const {
    Tokens tokens;
    for (size_t place = 0; place < text.size();) {
      const std::optional<Span> match = Find(regex, text, place);
      if (!match) break;
      place = Keep(text.substr(match->start, match->size), tokens)
                  ? match->start + match->size
                  : AfterCharacter(text, match->start);
    }
    return tokens;
  }

  // An empty match takes the character after it as the separator.
  void AppendPieces(const RE2& separator, std::string_view text, Tokens& pieces) const {
    for (size_t place = 0; place < text.size();) {
      const Span match = Find(separator, text, place).value_or(Span{text.size(), 0});
      Keep(text.substr(place, match.start - place), pieces);
      place = match.size > 0 ? match.start + match.size : AfterCharacter(text, match.start);
    }
  }

  std::deque<RE2> patterns_;  // none where each character is a token
  bool separates_ = false;
  int64_t shortest_ = 1;
};

Status InferTokenizer(InferContext& c) {
  RETURN_IF_ERROR(Splitter::Make(c.node()).status());
  const Shape& shape = c.shape(0);
  if (shape.rank() != 1 && shape.rank() != 2) {
    return Invalid("the input is {}", shape).Fix("give it the shape [C] or [N,C]");
  }
  return c.SetShape(0, shape.Append({Dim::Unknown()}));
}

Status RunTokenizer(RunContext& c) {
  std::vector<Tokens> rows;
  size_t width = 0;
  for (const std::string_view text : c.input(0).values<std::string_view>()) {
    const auto* bytes = reinterpret_cast<const llvm::UTF8*>(text.data());
    if (llvm::isLegalUTF8String(&bytes, bytes + text.size()) == 0) {
      return Invalid("string {} is not valid UTF-8", rows.size()).Fix("encode all text as UTF-8");
    }
    width = std::max(width, rows.emplace_back(c.state<Splitter>().Split(text)).size());
  }
  const bool marks = c.attrs().Bool("mark") && width > 0;
  if (marks) width += 2;
  Dims dims(c.input(0).dims().begin(), c.input(0).dims().end());
  dims.push_back(static_cast<int64_t>(width));
  ASSIGN_OR_RETURN(Tensor * tokens, c.AllocateOutput(0, dims));
  auto* next = tokens->data<std::string_view>();
  for (Tokens& row : rows) {
    if (marks) {
      row.insert(row.begin(), "\x02");
      row.emplace_back("\x03");
    }
    next = std::fill_n(std::ranges::copy(row, next).out, width - row.size(),
                       c.attrs().String("pad_value"));
  }
  return OkStatus();
}

REG_OP(Tokenizer)
    .Doc("Cuts each string into tokens by RE2 patterns, and pads the rows to one length.")
    .INPUT(X, "string")
    .OUTPUT(Y, "string")
    .REQUIRED_ATTR(mark, Int)
    .REQUIRED_ATTR(mincharnum, Int)
    .REQUIRED_ATTR(pad_value, String)
    .OPTIONAL_ATTR(separators, ListString)
    .ATTR(tokenexp, String, "")
    .SizesOutputs()
    .Infer(InferTokenizer)
    .State(Splitter::Make)
    .UnboundedWork()
    .Kernel(RunTokenizer);

}  // namespace
}  // namespace openatc
