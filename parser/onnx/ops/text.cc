// Operators on strings and tokens.
#include <unordered_map>

#include "parser/onnx/ops/ml.h"

namespace openatc {
namespace {

Status StringConcat(ImportContext& c) {
  const auto stretched = [&](int index, int other) {
    if (c.input(index)->shape() == c.input(other)->shape()) return c.input(index);
    return c.Op("Expand", {c.input(index), c.Op("Shape", {c.input(other)})});
  };
  return c.Emit("StringConcat", {stretched(0, 1), stretched(1, 0)});
}

// Numbers each word as FindKeys does: by its last place in the pool.
Dims NumberWords(const Tensor& pool) {
  std::unordered_map<std::string_view, int64_t> last;
  for (int64_t i = 0; i < pool.size(); ++i) last[pool.data<std::string_view>()[i]] = i;
  Dims numbers;
  for (const std::string_view word : pool.values<std::string_view>()) numbers.push_back(last[word]);
  return numbers;
}

Status TfIdfVectorizer(ImportContext& c) {
  ASSIGN_OR_RETURN(const int mode, TakeChoice(c, "mode", {"TF", "IDF", "TFIDF"}));
  ASSIGN_OR_RETURN(const Tensor pool, TakeRequiredList(c, {"pool_strings", "pool_int64s"}));
  const Tensor weights = TakeList(c, {"weights"});
  const bool is_text = pool.dtype() == DType::kString;
  if (!is_text && pool.dtype() != DType::kI64)
    return Invalid("the pool is {}", pool.TypeText()).Fix("give strings or integers");
  c.attrs.Set("pool", is_text ? NumberWords(pool) : pool.ToInts());
  Value* tokens =
      is_text ? c.Op("FindKeys", {c.input(0)}, {{"keys", pool}}) : c.Cast(c.input(0), DType::kI64);
  const Dims columns = c.TakeInts("ngram_indexes").value_or(Dims());
  c.attrs.Set("ngram_indexes", columns);
  Value* y = c.Op("NgramCounts", {tokens}, std::exchange(c.attrs, {}));
  if (mode == 1) y = c.Op("Sign", {y});
  if (mode == 0 || !weights.defined()) return c.Return(y);
  // The weights are in the pool's order, not in that of the columns.
  Value* ones = c.Op("Expand", {c.Scalar(DType::kF32, 1), c.Op("Shape", {y}, {{"start", -1}})});
  return c.Return(
      c.Op("Mul", {y, c.Op("ScatterElements", {ones, c.Ints(columns), c.Constant(weights)})}));
}

const OnnxImporters kRows({
    {"RegexFullMatch", 20, Direct, "RegexFullMatch() pattern:String"},
    {"StringConcat", 20, StringConcat},
    {"StringNormalizer", 10, Direct},
    {"StringSplit", 20, Direct},
    {"TfIdfVectorizer", 9, TfIdfVectorizer,
     "(X:T -> Y:f32) max_gram_length:Int! max_skip_count:Int! min_gram_length:Int! mode:String! "
     "ngram_counts:ListInt! ngram_indexes:ListInt! pool_int64s:ListInt pool_strings:ListString "
     "weights:ListFloat",
     "Counts the listed n-grams among the tokens, and weights the counts."},
});

const OnnxImporters kMicrosoftRows({{"Tokenizer", 1, Direct, "Tokenizer()"}}, "com.microsoft");

}  // namespace
}  // namespace openatc
