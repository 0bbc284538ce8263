// PlaceTokens: where the tokens of one step stand in their sequences. All the layers of a decoder
// share one of these.
//
// `last` has the position of each sequence's last token after the step. `sizes` has the number of
// queries in the step, and that of new keys: the same, or 0 for a layer that reads another's cache.
// `counts` says how many of each sequence's queries are not padding. Without it, only a first
// prompt can be padded.
//
// It gives each sequence's length, the position of its first query, the end of the rows that
// AppendToCache fills, and the position of every query.
#include <algorithm>

#include "opp/recurrent/expect_shape.h"
#include "register/definition/reg_op.h"

namespace openatc {
namespace {

enum Input : uint8_t { kLast, kSizes, kCounts };
enum Output : uint8_t { kLengths, kStarts, kEnds, kPositions };

Status InferPlaceTokens(InferContext& c) {
  const Dim batch = c.shape(kLast).NumElements();
  RETURN_IF_ERROR(ExpectShape(c, kCounts, {batch}, "query_seqlens"));
  RETURN_IF_ERROR(ExpectShape(c, kSizes, {2}, "the list of sizes"));
  const auto sizes = c.ints(kSizes);
  const Dim queries = sizes ? sizes->front() : Dim::Unknown();
  const Dim keys = sizes ? sizes->back() : Dim::Unknown();
  if (ProvablyDiffer(keys, queries) && (c.has_input(kCounts) || ProvablyDiffer(keys, 0))) {
    return Invalid("there are {} queries and {} new keys", queries, keys)
        .Fix("give a key and a value for each query");
  }
  for (const int output : {kLengths, kStarts, kEnds}) RETURN_IF_ERROR(c.SetShape(output, {batch}));
  return c.SetShape(kPositions, {batch, queries});
}

Status RunPlaceTokens(RunContext& c) {
  const int64_t queries = c.output(kPositions).dim(1);
  const auto* counts = c.input<int32_t>(kCounts);
  for (int64_t i = 0; i < c.input(kLast).size(); ++i) {
    const int64_t length = int64_t{c.input<int32_t>(kLast)[i]} + 1;
    const int64_t count = counts != nullptr ? counts[i] : std::min(queries, length);
    if (length < 1) {
      return Invalid("a sequence of {} tokens does not fit the step", length)
          .Fix("give each sequence a token, and seqlens_k as its length less 1");
    }
    if (count < 0 || count > std::min(queries, length)) {
      return Invalid("query_seqlens has {} for a step of {} tokens in a sequence of {}", count,
                     queries, length)
          .Fix("give the number of the step's tokens that are not padding");
    }
    const int64_t start = length - count;
    c.output<int64_t>(kLengths)[i] = length;
    c.output<int64_t>(kStarts)[i] = start;
    c.output<int64_t>(kEnds)[i] = counts != nullptr ? start + queries : length;
    // Padding stays at the last position, so that it cannot pass the end of a table.
    int64_t* positions = c.output<int64_t>(kPositions) + (i * queries);
    for (int64_t j = 0; j < queries; ++j) positions[j] = std::min(start + j, length - 1);
  }
  return OkStatus();
}

REG_OP(PlaceTokens)
    .Doc("Finds where the tokens of a decoder's step stand in their sequences.")
    .INPUT(last, "i32")
    .INPUT(sizes, "i64")
    .OPTIONAL_INPUT(counts, "i32")
    .OUTPUT(lengths, "i64")
    .OUTPUT(starts, "i64")
    .OUTPUT(ends, "i64")
    .OUTPUT(positions, "i64")
    .Infer(InferPlaceTokens)
    .Kernel(RunPlaceTokens);

}  // namespace
}  // namespace openatc
