#include "opp/ml/forest.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "register/definition/reg_op.h"

namespace openatc {
namespace {

Status Malformed(std::string_view cause) {
  return Invalid("the trees are malformed: {}", cause).Fix("export the model again");
}

// Views of a node's attributes, in which every index has been checked.
struct Forest {
  ArrayRef<TreeNode> nodes;
  ArrayRef<double> numbers;
  ArrayRef<int32_t> targets;
  DimsRef roots;
  int64_t num_targets;
  int64_t num_features = 0;
  TreeAggregate aggregate;

  static bool IsLeaf(const TreeNode& node) {
    return node.test == static_cast<int32_t>(TreeTest::kLeaf);
  }

  bool Passes(const TreeNode& node, double x) const {
    const double* number = numbers.data() + node.first;
    if (node.test == static_cast<int32_t>(TreeTest::kLessEqual)) [[likely]]
      return x <= *number;
    switch (static_cast<TreeTest>(node.test)) {
      case TreeTest::kLess:
        return x < *number;
      case TreeTest::kGreaterEqual:
        return x >= *number;
      case TreeTest::kGreater:
        return x > *number;
      case TreeTest::kEqual:
        return x == *number;
      case TreeTest::kNotEqual:
        return x != *number;
      default:
        return std::find(number, number + node.count, x) != number + node.count;
    }
  }

  // Takes several rows down a tree in step, and chooses children without branching: a mispredicted
  // test would cost more than all the rest.
  template <typename T>
  void Descend(const T* features, int64_t width, MutableArrayRef<const TreeNode*> places) const {
    for (bool has_moved = true; has_moved;) {
      has_moved = false;
      const T* row = features;
      for (const TreeNode*& node : places) {
        if (!IsLeaf(*node)) {
          const double x = row[node->feature];
          const int32_t children[] = {node->if_false, node->if_true};
          node = &nodes[std::isnan(x) ? node->if_nan : children[Passes(*node, x)]];
          has_moved = true;
        }
        row += width;
      }
    }
  }

  // For the extremes, `totals` starts as NaN.
  void Accumulate(const TreeNode& leaf, double* totals) const {
    for (int32_t i = leaf.first; i < leaf.first + leaf.count; ++i) {
      double& total = totals[targets[i]];
      if (aggregate <= TreeAggregate::kSum) {
        total += numbers[i];
      } else {
        total = aggregate == TreeAggregate::kMin ? std::fmin(total, numbers[i])
                                                 : std::fmax(total, numbers[i]);
      }
    }
  }
};

// Takes away nodes that nothing points to; what remains is a cycle, in which a run would never end.
Status CheckAcyclic(ArrayRef<TreeNode> nodes) {
  std::vector<int64_t> parents(nodes.size());
  const auto for_children = [](const TreeNode& node, FunctionRef<void(int32_t)> visit) {
    if (Forest::IsLeaf(node)) return;
    for (const int32_t child : {node.if_true, node.if_false, node.if_nan}) visit(child);
  };
  for (const TreeNode& node : nodes) for_children(node, [&](int32_t child) { ++parents[child]; });
  std::vector<size_t> freed;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (parents[i] == 0) freed.push_back(i);
  }
  for (size_t i = 0; i < freed.size(); ++i) {
    for_children(nodes[freed[i]], [&](int32_t child) {
      if (--parents[child] == 0) freed.push_back(child);
    });
  }
  return freed.size() == nodes.size() ? OkStatus() : Malformed("a branch leads back to itself");
}

Result<Forest> ReadForest(const Attributes& attrs) {
  const Tensor& nodes = attrs.Get("nodes").AsTensor();
  const Tensor& numbers = attrs.Get("numbers").AsTensor();
  const Tensor& targets = attrs.Get("targets").AsTensor();
  const auto within = [](int64_t index, size_t size) {
    return static_cast<uint64_t>(index) < size;
  };
  if (nodes.dtype() != DType::kI32 || numbers.dtype() != DType::kF64 ||
      targets.dtype() != DType::kI32 || numbers.size() != targets.size() ||
      !within(numbers.size(), INT32_MAX) || !within(attrs.Int("aggregate"), 4)) {
    return Malformed("their tables do not fit together");
  }
  Forest forest{{nodes.raw<TreeNode>(), static_cast<size_t>(nodes.size() / kTreeNodeFields)},
                numbers.values<double>(),
                targets.values<int32_t>(),
                attrs.Ints("roots"),
                attrs.Int("n_targets"),
                0,
                static_cast<TreeAggregate>(attrs.Int("aggregate"))};
  const auto is_node = [&](int64_t index) { return within(index, forest.nodes.size()); };
  if (!llvm::all_of(forest.roots, is_node)) return Malformed("a root is not a node");
  if (!llvm::all_of(forest.targets,
                    [&](int32_t target) { return target >= 0 && target < forest.num_targets; })) {
    return Malformed("a leaf names a target or class that is not there");
  }
  for (const TreeNode& node : forest.nodes) {
    const int32_t fewest = node.test < static_cast<int32_t>(TreeTest::kMember) ? 1 : 0;
    if (!within(node.test, 8) || node.first < 0 || node.count < fewest ||
        node.count > numbers.size() - node.first) {
      return Malformed("a node has an unknown test, or lacks its values");
    }
    if (Forest::IsLeaf(node)) continue;
    if (node.feature < 0 || !is_node(node.if_true) || !is_node(node.if_false) ||
        !is_node(node.if_nan)) {
      return Malformed("a branch names a feature or node that is not there");
    }
    forest.num_features = std::max(forest.num_features, node.feature + int64_t{1});
  }
  RETURN_IF_ERROR(CheckAcyclic(forest.nodes));
  return forest;
}

Result<std::shared_ptr<void>> MakeForest(const Node& node) {
  ASSIGN_OR_RETURN(const Forest forest, ReadForest(node.attrs));
  return std::make_shared<Forest>(forest);
}

Status InferForest(InferContext& c) {
  if (c.shape(0).rank() != 2)
    return Invalid("the input is {}", c.shape(0)).Fix("give it the shape [N,F]");
  return c.SetShape(0, {c.shape(0)[0], c.attrs().Int("n_targets")});
}

constexpr int64_t kRowsInStep = 8;

// Tree by tree over a block of rows, so that each tree is read from memory once for the block.
template <typename T>
void Evaluate(const Forest& forest, const T* x, int64_t width, int64_t rows, double* totals) {
  const MutableArrayRef<double> results(totals, rows * forest.num_targets);
  const bool is_extreme = forest.aggregate > TreeAggregate::kSum;
  std::fill(results.begin(), results.end(), is_extreme ? NAN : 0);
  for (const int64_t root : forest.roots) {
    for (int64_t first = 0; first < rows; first += kRowsInStep) {
      const int64_t count = std::min(kRowsInStep, rows - first);
      const TreeNode* places[kRowsInStep];
      std::fill_n(places, count, &forest.nodes[root]);
      forest.Descend(x + first * width, width, {places, static_cast<size_t>(count)});
      for (int64_t i = 0; i < count; ++i)
        forest.Accumulate(*places[i], totals + (first + i) * forest.num_targets);
    }
  }
  for (double& total : results) {
    if (is_extreme && std::isnan(total)) total = 0;
    if (forest.aggregate == TreeAggregate::kAverage)
      total /= static_cast<double>(forest.roots.size());
  }
}

Status RunForest(RunContext& c) {
  constexpr int64_t kBlockRows = 128;
  const Forest& forest = c.state<Forest>();
  const int64_t width = c.input(0).dim(1);
  if (width < forest.num_features) {
    return Invalid("the trees read {} features, and the input is {}", forest.num_features,
                   c.input(0).TypeText())
        .Fix("give each row all the features that the model was trained on");
  }
  return DispatchFloat(c.input(0).dtype(), [&]<typename T>(T) {
    c.ParallelFor(c.input(0).dim(0), 100 * static_cast<int64_t>(forest.roots.size()),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t row = begin; row < end; row += kBlockRows) {
                      Evaluate(forest, c.input<T>(0) + row * width, width,
                               std::min(kBlockRows, end - row),
                               c.output<double>(0) + row * forest.num_targets);
                    }
                  });
  });
}

// The combined leaf values of decision trees, for each row and target. forest.h has the tables.
REG_OP(Forest)
    .Doc("The combined leaf values of decision trees, for each row and target.")
    .INPUT(x, "T")
    .OUTPUT(scores, "f64")
    .REQUIRED_ATTR(nodes, Tensor)
    .REQUIRED_ATTR(numbers, Tensor)
    .REQUIRED_ATTR(targets, Tensor)
    .REQUIRED_ATTR(roots, ListInt)
    .REQUIRED_ATTR(n_targets, Int)
    .REQUIRED_ATTR(aggregate, Int)
    .DATATYPE(T, {DType::kF32, DType::kF64})
    .Infer(InferForest)
    .State(MakeForest)
    .UnboundedWork()
    .Kernel(RunForest);

}  // namespace

Status CheckForest(const Attributes& attrs) { return ReadForest(attrs).status(); }

}  // namespace openatc
