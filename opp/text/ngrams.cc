// Counts n-grams of token numbers. The importer turns strings into numbers, and counts into TF-IDF.
#include <algorithm>
#include <map>
#include <utility>

#include "register/definition/reg_op.h"

namespace openatc {
namespace {

// The pool's n-grams, as a trie whose root is node 0.
struct NgramTrie {
  std::map<std::pair<int64_t, int64_t>, int64_t> children;  // (node, token) to node
  std::vector<int64_t> columns = {-1};                      // by node; -1 where no n-gram ends
};

Status Malformed() {
  return Invalid("ngram_counts and ngram_indexes do not describe the pool")
      .Fix("give where each length's n-grams start in the pool, and one index for each n-gram");
}

Result<std::shared_ptr<void>> BuildTrie(const Node& node) {
  const DimsRef pool = node.attrs.Ints("pool");
  const DimsRef starts = node.attrs.Ints("ngram_counts");
  DimsRef columns = node.attrs.Ints("ngram_indexes");
  const auto pool_size = static_cast<int64_t>(pool.size());
  auto trie = std::make_shared<NgramTrie>();
  for (int64_t n = 1; n <= static_cast<int64_t>(starts.size()); ++n) {
    const int64_t begin = starts[n - 1];
    const int64_t end = n < static_cast<int64_t>(starts.size()) ? starts[n] : pool_size;
    if (begin < 0 || begin > end || end > pool_size || (end - begin) % n != 0) return Malformed();
    for (int64_t start = begin; start < end; start += n) {
      if (columns.empty() || columns.front() < 0) return Malformed();
      int64_t at = 0;
      for (const int64_t token : pool.slice(start, n)) {
        const auto [child, is_new] = trie->children.try_emplace({at, token}, trie->columns.size());
        if (is_new) trie->columns.push_back(-1);
        at = child->second;
      }
      trie->columns[at] = columns.front();
      columns = columns.drop_front();
    }
  }
  return trie;
}

Status InferCounts(InferContext& c) {
  const DimsRef columns = c.attrs().Ints("ngram_indexes");
  if (columns.empty()) return Malformed();
  if (c.shape(0).rank() != 1 && c.shape(0).rank() != 2) {
    return Invalid("the input is {}", c.shape(0)).Fix("give it the shape [C] or [N,C]");
  }
  return c.SetShape(0, c.shape(0).DropBack(1).Append(
                           {Dim(*std::max_element(columns.begin(), columns.end())) + 1}));
}

void CountRow(const NgramTrie& trie, const Attributes& attrs, DimsRef tokens, float* counts) {
  const auto size = static_cast<int64_t>(tokens.size());
  const int64_t shortest = attrs.Int("min_gram_length");
  const int64_t longest = attrs.Int("max_gram_length");
  for (int64_t skip = 0; skip <= std::min(attrs.Int("max_skip_count"), size); ++skip) {
    for (int64_t start = 0; start < size; ++start) {
      int64_t at = 0;
      for (int64_t n = 1, i = start; n <= longest && i < size; ++n, i += skip + 1) {
        const auto child = trie.children.find({at, tokens[i]});
        if (child == trie.children.end()) break;
        at = child->second;
        // A single token is the same at every skip.
        if (n >= shortest && (n > 1 || skip == 0) && trie.columns[at] >= 0)
          ++counts[trie.columns[at]];
      }
    }
  }
}

Status RunCounts(RunContext& c) {
  const int64_t length = c.input(0).dim(-1);
  const int64_t width = c.output(0).dim(-1);
  std::fill_n(c.output<float>(0), c.output(0).size(), 0.0F);
  c.ParallelFor(c.output(0).size() / width, 100 * length, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      CountRow(c.state<NgramTrie>(), c.attrs(),
               c.input(0).values<int64_t>().slice(row * length, length),
               c.output<float>(0) + row * width);
    }
  });
  return OkStatus();
}

REG_OP(NgramCounts)
    .Doc("How often each of the listed n-grams occurs among the tokens.")
    .INPUT(tokens, "i64")
    .OUTPUT(counts, "f32")
    .REQUIRED_ATTR(pool, ListInt)
    .REQUIRED_ATTR(ngram_counts, ListInt)
    .REQUIRED_ATTR(ngram_indexes, ListInt)
    .REQUIRED_ATTR(min_gram_length, Int)
    .REQUIRED_ATTR(max_gram_length, Int)
    .REQUIRED_ATTR(max_skip_count, Int)
    .Infer(InferCounts)
    .State(BuildTrie)
    .UnboundedWork()
    .Kernel(RunCounts);

}  // namespace
}  // namespace openatc
