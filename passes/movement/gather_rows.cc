// Several copies that only move whole rows of one tensor become one Gather, with a table of rows.
// Such are a roll with its cutting into windows, and the merging of neighbouring patches.
#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include <algorithm>
#include <numeric>

#include "passes/movement/sources.h"
#include "passes/rewriter.h"

namespace openatc {
namespace {

constexpr size_t kMaxNodes = 32;
// Shorter rows are faster in strided copies, and more would make a large file.
constexpr int64_t kMinRowBytes = 32;
constexpr int64_t kMaxRows = 1 << 18;

bool IsCopy(const Node& node) {
  return node.Is("Transpose") || node.Is("Slice") || node.Is("Split") || node.Is("Concat") ||
         node.Is("Gather");
}

ArrayRef<Value*> DataInputs(const Node& node) {
  return node.Is("Concat") ? node.inputs() : node.inputs().take_front();
}

// Only the first size may be free.
bool HasFixedItems(const Value* value) {
  const Shape& shape = value->shape();
  return shape.rank() > 0 && shape[0] != 0 && shape.DropFront(1).is_static() &&
         shape.DropFront(1).NumElements().is_constant() && !llvm::is_contained(shape, 0);
}

int64_t FromFront(int64_t index, int64_t size) { return index < 0 ? index + size : index; }

int64_t AxisOf(const Node& node) {
  return FromFront(node.attrs.Int("axis"), node.input(0)->shape().rank());
}

Dims SlicedAxes(const Node& slice) {
  Dims axes(slice.input(1)->constant()->size());
  std::iota(axes.begin(), axes.end(), 0);
  if (slice.input(3) != nullptr) axes = slice.input(3)->constant()->ToInts();
  for (int64_t& axis : axes) axis = FromFront(axis, slice.input(0)->shape().rank());
  return axes;
}

// Whether it is known where each element goes, and a free first axis is left alone.
bool IsTraceable(const Node& node) {
  if (!IsCopy(node) && !node.def->is_view) return false;
  if (!llvm::all_of(DataInputs(node), HasFixedItems) ||
      !llvm::all_of(node.outputs(), HasFixedItems)) {
    return false;
  }
  const auto is_free = [](const Value* value) { return !value->shape()[0].is_constant(); };
  const bool has_batch = is_free(node.input(0));
  if (is_free(node.output()) != has_batch) return false;
  if (node.def->is_view) return true;
  if (node.Is("Transpose")) return !has_batch || PermutationOf(node)->front() == 0;
  for (const Value* parameter : node.inputs().drop_front(DataInputs(node).size())) {
    if (parameter != nullptr && parameter->constant() == nullptr) return false;
  }
  if (node.Is("Slice")) return !has_batch || !llvm::is_contained(SlicedAxes(node), 0);
  if (has_batch && AxisOf(node) == 0) return false;
  if (!node.Is("Gather")) return true;
  const int64_t size = node.input(0)->shape()[AxisOf(node)].value();
  return llvm::all_of(node.input(1)->constant()->ToInts(),
                      [=](int64_t index) { return index >= -size && index < size; });
}

// Nodes that compute one result from `source` alone, and that nothing else needs.
struct Region {
  // The largest that ends with `root`.
  static Region Behind(const Node& root) {
    Region best;
    SmallVector<const Node*> nodes;
    llvm::SmallSetVector<Value*, 8> open;
    const auto is_inside = [&](const Value* value) {
      return !value->is_graph_output() && value->uses().size() <= kMaxNodes &&
             llvm::all_of(value->uses(),
                          [&](const Use& use) { return llvm::is_contained(nodes, use.node); });
    };
    for (const Node* next = &root; next != nullptr && nodes.size() < kMaxNodes;) {
      nodes.push_back(next);
      for (Value* output : next->outputs()) open.remove(output);
      open.insert(DataInputs(*next).begin(), DataInputs(*next).end());
      if (open.size() == 1) best = {open[0], {nodes.rbegin(), nodes.rend()}};
      const auto joins = llvm::find_if(open, [&](const Value* value) {
        const Node* node = value->producer();
        return node != nullptr && llvm::all_of(node->outputs(), is_inside) && IsTraceable(*node);
      });
      next = joins != open.end() ? (*joins)->producer() : nullptr;
    }
    return best;
  }

  Value* source = nullptr;
  SmallVector<const Node*> nodes;  // in an order in which they can run
};

// Finds where each element of a region's result comes from. With a free batch it does so for the
// fewest items that every view divides, and all later ones move in the same way.
class Tracer {
 public:
  explicit Tracer(const Region& region) : region_(region) {
    const Dim batch = region.source->shape()[0];
    int64_t items = batch.is_constant() ? batch.value() : 1;
    while (items <= kMaxRows || batch.is_constant()) {
      const int64_t missing = Size(items);
      is_sized_ = missing == 1;
      if (is_sized_ || batch.is_constant() || missing > kMaxRows) break;
      items *= missing;
    }
  }

  bool is_sized() const { return is_sized_; }
  int64_t Count(const Value* value) const { return Product(dims_.find(value)->second); }

  // The most elements that always move together.
  int64_t Width() const {
    int64_t width = Count(region_.source);
    for (const Node* node : region_.nodes) {
      if (!node->def->is_view) width = std::gcd(width, RunOf(*node));
    }
    return width;
  }

  int64_t SourceOf(const Value* value, int64_t index) const {
    while (value != region_.source) {
      const Node& node = *value->producer();
      if (node.def->is_view) {
        value = node.input(0);
      } else if (node.Is("Transpose") || node.Is("Slice")) {
        const auto& [start, strides] = windows_.find(&node)->second;
        const Dims& dims = DimsOf(value);
        int64_t from = start;
        for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) {
          from += index % dims[axis] * strides[axis];
        }
        value = node.input(0);
        index = from;
      } else {
        StepAlongAxis(value, index);
      }
    }
    return index;
  }

 private:
  // Element (i, j, ...) of a result is element start + i * strides[0] + ... of the input.
  struct Window {
    int64_t start = 0;
    Dims strides;
  };

  const Dims& DimsOf(const Value* value) const { return dims_.find(value)->second; }
  int64_t Inner(const Value* value, int64_t axis) const {
    return Product(DimsRef(DimsOf(value)).drop_front(axis + 1));
  }

  // Returns by how much `items` has to grow for some view, or 1.
  int64_t Size(int64_t items) {
    const auto set = [&](const Value* value, int64_t free_size) {
      Shape shape = value->shape();
      if (!shape[0].is_constant()) shape.Set(0, free_size);
      dims_[value] = shape.ToDims();
    };
    set(region_.source, items);
    for (const Node* node : region_.nodes) {
      int64_t first = DimsOf(node->input(0))[0];
      if (node->def->is_view) {
        const int64_t item = node->output()->shape().DropFront(1).NumElements().value();
        const int64_t count = Count(node->input(0));
        if (count % item != 0) return item / std::gcd(count, item);
        first = count / item;
      }
      for (const Value* output : node->outputs()) set(output, first);
      if (node->Is("Transpose") || node->Is("Slice")) windows_[node] = WindowOf(*node);
    }
    return 1;
  }

  Window WindowOf(const Node& node) const {
    const Dims& dims = DimsOf(node.input(0));
    const Dims strides = RowMajorStrides(dims);
    Window window;
    if (node.Is("Transpose")) {
      const Dims perm = *PermutationOf(node);
      for (const int64_t axis : perm) window.strides.push_back(strides[axis]);
      return window;
    }
    window.strides = strides;
    const Dims axes = SlicedAxes(node);
    for (int64_t i = 0; i < std::ssize(axes); ++i) {
      const int64_t size = dims[axes[i]];
      const int64_t start = FromFront(node.input(1)->constant()->IntAt(i), size);
      window.start += std::clamp<int64_t>(start, 0, size - 1) * strides[axes[i]];
      // A step that is never taken may be huge.
      if (node.input(4) != nullptr && DimsOf(node.output())[axes[i]] > 1) {
        window.strides[axes[i]] *= node.input(4)->constant()->IntAt(i);
      }
    }
    return window;
  }

  // A number that divides the length and both places of each run that the node copies.
  int64_t RunOf(const Node& node) const {
    if (node.Is("Gather")) return Inner(node.input(0), AxisOf(node));
    if (node.Is("Concat") || node.Is("Split")) {
      int64_t run = 0;
      for (const Value* part : node.Is("Concat") ? node.inputs() : node.outputs()) {
        run = std::gcd(run, Inner(part, AxisOf(node) - 1));
      }
      return run;
    }
    const Window& window = windows_.find(&node)->second;
    const Dims& dims = DimsOf(node.output());
    int64_t run = 1;
    size_t axis = dims.size();
    while (axis > 0 && (dims[axis - 1] == 1 || window.strides[axis - 1] == run))
      run *= dims[--axis];
    while (axis-- > 0) {
      if (dims[axis] > 1) run = std::gcd(run, window.strides[axis]);
    }
    return std::gcd(std::gcd(run, window.start), Count(node.input(0)));
  }

  // Back through a Concat, a Split or a Gather.
  void StepAlongAxis(const Value*& value, int64_t& index) const {
    const Node& node = *value->producer();
    const int64_t axis = AxisOf(node);
    const Value* input = node.input(0);
    const Tensor* table = node.Is("Gather") ? node.input(1)->constant() : nullptr;
    const int64_t inner = Inner(input, axis);
    const int64_t count = table != nullptr ? table->size() : DimsOf(value)[axis];
    int64_t place = index / inner % count;
    if (table != nullptr) place = FromFront(table->IntAt(place), DimsOf(input)[axis]);
    for (int i = 0; i < value->output_index(); ++i) place += DimsOf(node.output(i))[axis];
    for (int i = 1; place >= DimsOf(input)[axis]; input = node.input(i++)) {
      place -= DimsOf(input)[axis];
    }
    index = ((((index / inner / count) * DimsOf(input)[axis]) + place) * inner) + (index % inner);
    value = input;
  }

  const Region& region_;
  llvm::DenseMap<const Value*, Dims> dims_;
  llvm::DenseMap<const Node*, Window> windows_;
  bool is_sized_ = false;
};

Match GatherRows(Node& root, Rewriter& rw) {
  if (!IsTraceable(root)) return rw.Skip("sizes or positions are not known");
  const Region region = Region::Behind(root);
  if (llvm::count_if(region.nodes, [](const Node* node) { return IsCopy(*node); }) < 2) {
    return rw.Skip("it is the only copy from its source");
  }
  const Tracer tracer(region);
  if (!tracer.is_sized()) return rw.Skip("the views do not divide the batch");
  const int64_t width = tracer.Width();
  const int64_t rows = tracer.Count(root.output()) / width;
  const int64_t source_rows = tracer.Count(region.source) / width;
  if (width < kMinRowBytes / SizeOf(region.source->dtype()) ||
      std::max(rows, source_rows) > kMaxRows) {
    return rw.Skip("the rows are too short or too many");
  }
  std::vector<int32_t> table(rows);
  for (int64_t row = 0; row < rows; ++row) {
    table[row] = static_cast<int32_t>(tracer.SourceOf(root.output(), row * width) / width);
  }
  Value* y = rw.Op("Reshape", {region.source, rw.Ints({-1, source_rows, width})});
  if (rows != source_rows ||
      std::ranges::adjacent_find(table, std::greater_equal()) != table.end()) {
    y = rw.Op("Gather", {y, rw.Constant(Tensor::Of<int32_t>({rows}, table))}, {{"axis", 1}});
  }
  const Dims target = Shape{-1}.Append(root.output()->shape().DropFront(1)).ToDims();
  return rw.Replace(root, rw.Op("Reshape", {y, rw.Ints(target)}));
}

const PassRegistration kPass("gather-rows", Patterns({{"Transpose", GatherRows},
                                                      {"Slice", GatherRows},
                                                      {"Concat", GatherRows},
                                                      {"Gather", GatherRows}}));

}  // namespace
}  // namespace openatc
