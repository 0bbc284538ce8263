#include "tools/opptool/scaffold/test_sizes.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace openatc::scaffold {
namespace {

using Kind = Formula::Kind;

constexpr int64_t kSmallest = 3;
constexpr int64_t kLargest = int64_t{1} << 16;
constexpr int64_t kLargestStep = 256;
constexpr double kMostElements = 1 << 22;
constexpr int kUsualRank = 2;

// The numbers among the node's attributes and small constants that may be a window, a stride or a
// number of groups.
std::set<int64_t> ReachesOf(const OperatorSpec& op) {
  const MissingNode& node = op.nodes[0];
  std::set<int64_t> reaches;
  int64_t dilation = 1;
  for (const Attr& attr : op.attrs) {
    const Attribute* given = node.attrs.Find(attr.model_name);
    if (given == nullptr || attr.NamesAxes() || attr.model_name == "seed") continue;
    Dims numbers;
    if (given->kind() == AttrKind::kInt) numbers = {given->Int()};
    if (given->kind() == AttrKind::kListInt) llvm::append_range(numbers, given->Ints());
    for (const int64_t number : numbers) {
      if (number < 2 || number > kLargest) continue;
      if (attr.name.find("dilat") == std::string::npos) {
        reaches.insert(number);
      } else {
        dilation = std::max(dilation, number);
      }
    }
  }
  for (const MissingNode::Input& input : node.inputs) {
    for (int64_t i = 0; HoldsSizes(input) && i < input.constant->size(); ++i) {
      const int64_t number = input.constant->IntAt(i);
      if (number >= 2 && number <= kLargest) reaches.insert(number);
    }
  }
  if (!reaches.empty()) reaches.insert(*reaches.rbegin() * dilation);
  return reaches;
}

class SizeSearch {
 public:
  explicit SizeSearch(const OperatorSpec& op) : op_(op), node_(op.nodes[0]) {
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      const MissingNode::Input& input = node_.inputs[i];
      int rank = input.type.shape.rank();
      if (rank < 0) rank = op.inputs[std::min(i, op.inputs.size() - 1)].rank;
      if (rank < 0) rank = input.name.empty() ? 0 : kUsualRank;
      std::vector<Formula>& dims = inputs_.emplace_back();
      for (int axis = 0; axis < rank; ++axis) {
        dims.push_back(FormulaOf(input, axis));
        // A name such as "batch-size" only looks like a formula.
        if (!dims.back().operands.empty() && ValueOf(dims.back(), kLargest) < 1) dims.back() = {};
      }
    }
    FindBatch();
  }

  // Nothing if the inputs would be too large.
  std::optional<std::vector<Dims>> Find(const std::set<int64_t>& reaches,
                                        bool are_multiples) const {
    int64_t step = 1;
    for (const int64_t reach : reaches) {
      if (are_multiples && std::lcm(step, reach) <= kLargestStep) step = std::lcm(step, reach);
    }
    const int64_t least = reaches.empty() ? kSmallest : 2 * *reaches.rbegin();
    for (int64_t size = kSmallest; size <= 4 * kLargest; size += 1 + size / 4096) {
      const std::vector<Dims> dims = DimsAt(size);
      if (!Suits(dims, least, step)) continue;
      return IsTooLarge(dims) ? std::nullopt : std::optional(dims);
    }
    return std::nullopt;
  }

  // All free dims but the batch get one size, since two of them may have to agree.
  std::vector<Dims> DimsAt(int64_t size) const {
    std::vector<Dims> all;
    for (const std::vector<Formula>& input : inputs_) {
      Dims& dims = all.emplace_back();
      for (const Formula& dim : input) {
        const int64_t value = IsBatch(dim, dims.size()) ? kSmallest : ValueOf(dim, size);
        dims.push_back(dim.kind == Kind::kNumber ? value : std::max<int64_t>(value, 1));
      }
    }
    return all;
  }

 private:
  bool IsBatch(const Formula& dim, size_t axis) const {
    return batch_ == dim && (axis == 0 || !dim.is_open());
  }

  int64_t ValueOf(const Formula& dim, int64_t size) const {
    const auto of_name = [&](const Formula& name) -> std::optional<int64_t> {
      return batch_ == name ? kSmallest : size;
    };
    return Evaluate(dim, of_name).value_or(size);
  }

  // The one free dim that inputs start with, unless the operator may work along it.
  void FindBatch() {
    if (inputs_.empty() || inputs_[0].size() < 2 || !inputs_[0][0].operands.empty()) return;
    for (const std::vector<Formula>& dims : inputs_) {
      if (!dims.empty() && dims[0].kind != Kind::kNumber && dims[0] != inputs_[0][0]) return;
    }
    for (const Attr& attr : op_.attrs) {
      const Attribute* axes = attr.NamesAxes() ? node_.attrs.Find(attr.model_name) : nullptr;
      if (axes == nullptr) continue;
      if (axes->kind() == AttrKind::kInt && axes->Int() == 0) return;
      if (axes->kind() == AttrKind::kListInt && llvm::is_contained(axes->Ints(), 0)) return;
    }
    for (const Port& port : op_.outputs) {
      for (const Formula& dim : port.dims) {
        const bool is_computed = !dim.operands.empty() && dim.kind != Kind::kByLayout;
        if (is_computed && llvm::is_contained(dim.Leaves(), Formula::InputDim(0, 0))) return;
      }
    }
    if (inputs_[0][0].kind != Kind::kNumber) batch_ = inputs_[0][0];
  }

  bool Suits(const std::vector<Dims>& dims, int64_t least, int64_t step) const {
    for (size_t i = 0; i < dims.size(); ++i) {
      for (size_t axis = 0; axis < dims[i].size(); ++axis) {
        const Formula& dim = inputs_[i][axis];
        if (dim.kind == Kind::kNumber || IsBatch(dim, axis)) continue;
        if (dims[i][axis] < least || dims[i][axis] % step != 0) return false;
      }
    }
    const auto of_leaf = [&](const Formula& leaf) -> std::optional<int64_t> {
      if (leaf.kind == Kind::kInputDim) return dims[leaf.index][leaf.value];
      if (leaf.kind == Kind::kCount) return node_.outputs.size() + 1 - op_.outputs.size();
      return op_.AttributeValue(leaf, node_, /*position=*/0);
    };
    return llvm::all_of(op_.outputs, [&](const Port& port) {
      return llvm::all_of(port.dims, [&](const Formula& dim) {
        return dim.operands.empty() || Evaluate(dim, of_leaf).value_or(1) >= 1;
      });
    });
  }

  // One whose fixed dims make it large may still grow a little.
  bool IsTooLarge(const std::vector<Dims>& dims) const {
    const auto count = [](const Dims& of) {
      return std::accumulate(of.begin(), of.end(), 1.0, std::multiplies<>());
    };
    return llvm::any_of(llvm::zip(dims, DimsAt(kSmallest)), [&](const auto& pair) {
      return count(std::get<0>(pair)) > std::max(kMostElements, 16 * count(std::get<1>(pair)));
    });
  }

  const OperatorSpec& op_;
  const MissingNode& node_;
  std::vector<std::vector<Formula>> inputs_;
  std::optional<Formula> batch_;
};

}  // namespace

std::vector<Dims> TestSizes(const OperatorSpec& op) {
  const SizeSearch search(op);
  // A number that would make the inputs huge is hardly a window.
  for (std::set<int64_t> reaches = ReachesOf(op);;) {
    for (const bool are_multiples : {true, false}) {
      if (auto dims = search.Find(reaches, are_multiples)) return *std::move(dims);
    }
    if (reaches.empty()) return search.DimsAt(kSmallest);
    reaches.erase(reaches.upper_bound(*reaches.rbegin() / 2), reaches.end());
  }
}

}  // namespace openatc::scaffold
