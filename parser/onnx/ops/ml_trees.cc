// The three spellings of decision trees, each turned into the tables of our Forest.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/quote.h"
#include "opp/ml/forest.h"
#include "parser/onnx/ops/ml.h"

namespace openatc {
namespace {

// An index that no table has, which CheckForest then reports.
int32_t Narrow(int64_t index) {
  return index >= 0 && index <= INT32_MAX ? static_cast<int32_t>(index) : -1;
}

// A list attribute with an entry for each node or leaf. Empty if it is absent.
struct Column {
  int64_t size() const { return list.size(); }
  int64_t Int(int64_t i) const { return list.defined() ? list.IntAt(i) : 0; }
  Tensor list;
};

class ColumnReader {
 public:
  explicit ColumnReader(ImportContext& c) : c_(c) {}

  // The first column sets the length of the others.
  Column Take(std::string_view name, std::string_view other_spelling = "") {
    const Tensor list = TakeList(c_, {name, other_spelling});
    if (!length_) length_ = list.size();
    if (list.size() != *length_ || (list.defined() && !kRealTypes.Has(list.dtype()))) {
      c_.Fail(Invalid("{} should hold {} numbers", Quote(name), *length_)
                  .Fix("export the model again"));
    }
    return {list};
  }

  Column TakeOptional(std::string_view name) {
    const Attribute* value = c_.attrs.Find(name);
    if (value != nullptr && (value->kind() != AttrKind::kListInt || !value->Ints().empty()))
      return Take(name);
    c_.attrs.Erase(name);
    return {};
  }

 private:
  ImportContext& c_;
  std::optional<int64_t> length_;
};

class ForestTables {
 public:
  // Numbers added from now on belong to this node.
  TreeNode& AddNode(TreeTest test) {
    return nodes_.emplace_back(
        TreeNode{.test = static_cast<int32_t>(test), .first = Narrow(numbers_.size())});
  }

  void AddBranch(TreeTest test, int64_t feature, int64_t if_true, int64_t if_false,
                 bool nan_is_true) {
    TreeNode& node = AddNode(test);
    node.feature = Narrow(feature);
    node.if_true = Narrow(if_true);
    node.if_false = Narrow(if_false);
    node.if_nan = nan_is_true || test == TreeTest::kNotEqual ? node.if_true : node.if_false;
  }

  void AddNumber(double number, int64_t target = 0) {
    numbers_.push_back(number);
    targets_.push_back(Narrow(target));
    ++nodes_.back().count;
  }

  Result<Value*> Scores(ImportContext& c, int64_t num_targets, int64_t aggregate) const {
    const auto count = static_cast<int64_t>(numbers_.size());
    const Attributes attrs = {
        {"nodes", Tensor::Copy(DType::kI32, {static_cast<int64_t>(nodes_.size()), kTreeNodeFields},
                               nodes_.data())},
        {"numbers", Tensor::Of<double>({count}, numbers_)},
        {"targets", Tensor::Of<int32_t>({count}, targets_)},
        {"roots", roots},
        {"n_targets", num_targets},
        {"aggregate", aggregate}};
    RETURN_IF_ERROR(CheckForest(attrs));
    const bool is_narrow = TypeSet{kHalfTypes, DType::kF32}.Has(c.input(0)->dtype());
    return c.Op("Forest", {FeatureRows(c, is_narrow ? DType::kF32 : DType::kF64)}, attrs);
  }

  Dims roots;

 private:
  std::vector<TreeNode> nodes_;
  std::vector<double> numbers_;
  std::vector<int32_t> targets_;
};

void DropHitRates(ImportContext& c) {
  c.attrs.Erase("nodes_hitrates");
  c.attrs.Erase("nodes_hitrates_as_tensor");
}

// Branches come first in our table, and the leaves after them.
Status TreeEnsemble(ImportContext& c) {
  DropHitRates(c);
  ColumnReader nodes(c);
  const Column features = nodes.Take("nodes_featureids"), modes = nodes.Take("nodes_modes"),
               splits = nodes.Take("nodes_splits"), trues = nodes.Take("nodes_truenodeids"),
               falses = nodes.Take("nodes_falsenodeids"),
               true_leaves = nodes.Take("nodes_trueleafs"),
               false_leaves = nodes.Take("nodes_falseleafs"),
               nan_is_true = nodes.TakeOptional("nodes_missing_value_tracks_true");
  ColumnReader leaves(c);
  const Column targets = leaves.Take("leaf_targetids"), weights = leaves.Take("leaf_weights");
  const Column members = ColumnReader(c).Take("membership_values");
  const int64_t transform = c.TakeInt("post_transform", 0);
  RETURN_IF_ERROR(c.status());
  if (transform < 0 || transform > 4)
    return Invalid("post_transform is {}", transform).Fix("use 0 to 4");

  ForestTables tables;
  tables.roots = c.TakeInts("tree_roots").value_or(Dims());
  int64_t member = 0;
  for (int64_t i = 0; i < features.size(); ++i) {
    if (modes.Int(i) < 0 || modes.Int(i) > 6)
      return Invalid("a node has mode {}", modes.Int(i)).Fix("use 0 to 6");
    const auto child = [&](const Column& ids, const Column& is_leaf) {
      return Narrow(ids.Int(i)) + (is_leaf.Int(i) != 0 && ids.Int(i) >= 0 ? features.size() : 0);
    };
    const auto test = static_cast<TreeTest>(modes.Int(i));
    tables.AddBranch(test, features.Int(i), child(trues, true_leaves), child(falses, false_leaves),
                     nan_is_true.Int(i) != 0);
    if (test != TreeTest::kMember) {
      tables.AddNumber(splits.list.DoubleAt(i));
      continue;
    }
    for (; member < members.size() && !std::isnan(members.list.DoubleAt(member)); ++member) {
      tables.AddNumber(members.list.DoubleAt(member));
    }
    ++member;
  }
  for (int64_t i = 0; i < targets.size(); ++i) {
    tables.AddNode(TreeTest::kLeaf);
    tables.AddNumber(weights.list.DoubleAt(i), targets.Int(i));
  }
  ASSIGN_OR_RETURN(Value * scores,
                   tables.Scores(c, c.TakeInt("n_targets"), c.TakeInt("aggregate_function", 1)));
  return c.Return(
      c.Cast(Transform(c, scores, static_cast<PostTransform>(transform)), c.input(0)->dtype()));
}

// The leaf values of the older operators, whose nodes are known by tree and number.
struct LeafValues {
  LeafValues(ImportContext& c, const std::string& prefix) {
    ColumnReader reader(c);
    trees = reader.Take(prefix + "_treeids");
    nodes = reader.Take(prefix + "_nodeids");
    targets = reader.Take(prefix + "_ids");
    weights = reader.Take(prefix + "_weights", prefix + "_weights_as_tensor");
  }
  Column trees, nodes, targets, weights;
};

// A classifier's leaf lists every class, most with a weight of 0, which a sum can do without.
Result<ForestTables> TakeNumberedTrees(ImportContext& c, const LeafValues& leaves,
                                       bool drops_zeros) {
  constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                         "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
  DropHitRates(c);
  ColumnReader reader(c);
  const Column trees = reader.Take("nodes_treeids"), ids = reader.Take("nodes_nodeids"),
               features = reader.Take("nodes_featureids"),
               splits = reader.Take("nodes_values", "nodes_values_as_tensor"),
               trues = reader.Take("nodes_truenodeids"), falses = reader.Take("nodes_falsenodeids"),
               nan_is_true = reader.TakeOptional("nodes_missing_value_tracks_true");
  const Tensor modes = TakeList(c, {"nodes_modes"});
  RETURN_IF_ERROR(c.status());
  if (modes.dtype() != DType::kString || modes.size() != trees.size()) {
    return Invalid("nodes_modes should hold {} names", trees.size()).Fix("export the model again");
  }

  using Key = std::pair<int64_t, int64_t>;
  std::map<Key, int64_t> position;
  for (int64_t i = 0; i < trees.size(); ++i) position.emplace(Key(trees.Int(i), ids.Int(i)), i);
  std::multimap<Key, int64_t> values_of;
  for (int64_t i = 0; i < leaves.trees.size(); ++i)
    values_of.emplace(Key(leaves.trees.Int(i), leaves.nodes.Int(i)), i);

  ForestTables tables;
  std::vector<bool> is_child(trees.size());
  for (int64_t i = 0; i < trees.size(); ++i) {
    const std::string_view mode = modes.data<std::string_view>()[i];
    const auto test = static_cast<TreeTest>(llvm::find(kModes, mode) - std::begin(kModes));
    if (test > TreeTest::kLeaf)
      return Invalid("a node has mode {}", Quote(mode)).Fix("export the model again");
    if (test == TreeTest::kLeaf) {
      tables.AddNode(test);
      for (auto [entry, end] = values_of.equal_range({trees.Int(i), ids.Int(i)}); entry != end;
           ++entry) {
        const double weight = leaves.weights.list.DoubleAt(entry->second);
        if (weight != 0 || !drops_zeros)
          tables.AddNumber(weight, leaves.targets.Int(entry->second));
      }
      continue;
    }
    const auto child = [&](const Column& children) -> int64_t {
      const auto found = position.find({trees.Int(i), children.Int(i)});
      if (found == position.end()) return -1;
      is_child[found->second] = true;
      return found->second;
    };
    tables.AddBranch(test, features.Int(i), child(trues), child(falses), nan_is_true.Int(i) != 0);
    tables.AddNumber(splits.list.DoubleAt(i));
  }
  std::set<int64_t> rooted;
  for (int64_t i = 0; i < trees.size(); ++i) {
    if (!is_child[i] && rooted.insert(trees.Int(i)).second) tables.roots.push_back(i);
  }
  return tables;
}

Value* PlusBase(ImportContext& c, Value* scores, const Tensor& base) {
  if (base.defined()) scores = c.Op("Add", {scores, c.Cast(c.Constant(base), DType::kF64)});
  return c.Cast(scores, DType::kF32);
}

Status TreeEnsembleRegressor(ImportContext& c) {
  constexpr TreeAggregate kAggregates[] = {TreeAggregate::kSum, TreeAggregate::kAverage,
                                           TreeAggregate::kMin, TreeAggregate::kMax};
  ASSIGN_OR_RETURN(const int aggregate,
                   TakeChoice(c, "aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(c));
  ASSIGN_OR_RETURN(const ForestTables tables,
                   TakeNumberedTrees(c, LeafValues(c, "target"), /*drops_zeros=*/false));
  ASSIGN_OR_RETURN(Value * scores, tables.Scores(c, c.TakeInt("n_targets", 1),
                                                 static_cast<int64_t>(kAggregates[aggregate])));
  return c.Return(Transform(
      c, PlusBase(c, scores, TakeList(c, {"base_values", "base_values_as_tensor"})), transform));
}

Status TreeEnsembleClassifier(ImportContext& c) {
  ASSIGN_OR_RETURN(const PostTransform transform, TakePostTransform(c));
  ASSIGN_OR_RETURN(const Tensor labels,
                   TakeRequiredList(c, {"classlabels_strings", "classlabels_int64s"}));
  const LeafValues leaves(c, "class");
  ASSIGN_OR_RETURN(const ForestTables tables, TakeNumberedTrees(c, leaves, /*drops_zeros=*/true));
  ASSIGN_OR_RETURN(Value * scores,
                   tables.Scores(c, labels.size(), static_cast<int64_t>(TreeAggregate::kSum)));
  scores = PlusBase(c, scores, TakeList(c, {"base_values", "base_values_as_tensor"}));

  // For two classes, exporters write one score, that of the second, under either class id.
  const Dims ids = leaves.targets.size() > 0 ? leaves.targets.list.ToInts() : Dims();
  if (labels.size() == 2 && !ids.empty() &&
      llvm::count(ids, ids[0]) == static_cast<int64_t>(ids.size())) {
    const bool is_probability =
        (transform == PostTransform::kNone || transform == PostTransform::kProbit) &&
        llvm::all_of(leaves.weights.list.ToDoubles(), [](double w) { return w >= 0; });
    scores = WithOpposite(c, c.Op("Gather", {scores, c.Ints({ids[0]})}, {{"axis", 1}}),
                          is_probability ? 1 : 0);
  }
  return c.Return({BestLabel(c, scores, labels), Transform(c, scores, transform)});
}

const OnnxImporters kRows(
    {
        {"TreeEnsemble", 5, TreeEnsemble,
         "(X:T -> Y:T) aggregate_function=1 leaf_targetids:ListInt! leaf_weights:Tensor! "
         "membership_values:Tensor n_targets:Int nodes_falseleafs:ListInt! "
         "nodes_falsenodeids:ListInt! nodes_featureids:ListInt! nodes_hitrates:Tensor "
         "nodes_missing_value_tracks_true:ListInt nodes_modes:Tensor! nodes_splits:Tensor! "
         "nodes_trueleafs:ListInt! nodes_truenodeids:ListInt! post_transform=0 tree_roots:ListInt!",
         "The combined leaf values of decision trees."},
        {"TreeEnsembleClassifier", 1, TreeEnsembleClassifier,
         "(X:T1 -> Y:T2 Z:f32) base_values:ListFloat base_values_as_tensor:Tensor "
         "class_ids:ListInt class_nodeids:ListInt class_treeids:ListInt class_weights:ListFloat "
         "class_weights_as_tensor:Tensor classlabels_int64s:ListInt classlabels_strings:ListString "
         "nodes_falsenodeids:ListInt nodes_featureids:ListInt nodes_hitrates:ListFloat "
         "nodes_hitrates_as_tensor:Tensor nodes_missing_value_tracks_true:ListInt "
         "nodes_modes:ListString nodes_nodeids:ListInt nodes_treeids:ListInt "
         "nodes_truenodeids:ListInt nodes_values:ListFloat nodes_values_as_tensor:Tensor "
         "post_transform='NONE'",
         "The best class, and all scores, of decision trees."},
        {"TreeEnsembleRegressor", 1, TreeEnsembleRegressor,
         "(X:T -> Y:f32) aggregate_function='SUM' base_values:ListFloat "
         "base_values_as_tensor:Tensor n_targets:Int nodes_falsenodeids:ListInt "
         "nodes_featureids:ListInt nodes_hitrates:ListFloat nodes_hitrates_as_tensor:Tensor "
         "nodes_missing_value_tracks_true:ListInt nodes_modes:ListString nodes_nodeids:ListInt "
         "nodes_treeids:ListInt nodes_truenodeids:ListInt nodes_values:ListFloat "
         "nodes_values_as_tensor:Tensor post_transform='NONE' target_ids:ListInt "
         "target_nodeids:ListInt target_treeids:ListInt target_weights:ListFloat "
         "target_weights_as_tensor:Tensor",
         "The predictions of decision trees."},
    },
    kMlDomain);

}  // namespace
}  // namespace openatc
