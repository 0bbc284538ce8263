// From the text of a flag's value, or of one item of its list, to what it means.
#pragma once

#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringRef.h>

#include <string>
#include <utility>
#include <vector>

#include "atc/options/options.h"
#include "base/quote.h"
#include "base/status.h"

namespace openatc {

// Trimmed, and without empty ones.
std::vector<std::string> SplitList(llvm::StringRef text, llvm::StringRef separators);

// The meaning of one of a few words, in any case.
template <typename T>
Result<T> ParseWord(llvm::StringRef text, ArrayRef<std::pair<llvm::StringRef, T>> words) {
  for (const auto& [word, meaning] : words) {
    if (word.equals_insensitive(text)) return meaning;
  }
  return Invalid("{} is not one of its values", Quote(text))
      .Fix(fmt::format("use {} or {}", llvm::join(llvm::make_first_range(words.drop_back()), ", "),
                       words.back().first.str()));
}

Result<bool> ParseTruth(llvm::StringRef text);
Result<double> ParsePercentile(llvm::StringRef text);
Result<double> ParseCosine(llvm::StringRef text);

// The error for another framework than Caffe and ONNX gives the way to ONNX.
Result<Framework> ParseFramework(llvm::StringRef text);
Result<Mode> ParseMode(llvm::StringRef text);
// The ge::Format of "NCHW" and the other plain layouts.
Result<int> ParseFormat(llvm::StringRef text);
// "NAME:DIMS", in which the name may have colons of its own, and the dims may be in brackets.
Result<InputShape> ParseInputShape(llvm::StringRef text);
// "FP16" or "node:0:FP16".
Result<OutputType> ParseOutputType(llvm::StringRef text);
// The kind and the choices.
Result<Gears> ParseGears(Gears::Kind kind, ArrayRef<std::string> choices);

Result<RangeMethod> ParseRangeMethod(llvm::StringRef text);

}  // namespace openatc
