#include "graph/ir/limits.h"

namespace openatc {

Status TooManyNodes() {
  return Unsupported("the model is over the limit of {} nodes, with its functions and subgraphs",
                     kMaxNodes)
      .Fix("write its repetition as a Loop, or split the model");
}

Status RankTooHigh(int64_t rank) {
  return Unsupported("a tensor of rank {} is over the limit of {} axes", rank, kMaxRank)
      .Fix("merge some of its axes, or check the values that its shape is computed from");
}

Status NestedTooDeeply() {
  return Unsupported("functions and subgraphs nest more than the limit of {} deep", kMaxNesting)
      .Fix("flatten the model, or write its repetition as a Loop");
}

}  // namespace openatc
