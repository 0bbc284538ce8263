#include "tools/omtool/view/outline.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "tools/omtool/view/repeats.h"

namespace openatc::omtool {
namespace {

using llvm::ArrayRef;
using Kind = Vertex::Kind;
using Edge = Outline::Edge;

// A mask is read at many depths, far apart. The branches of a block, however many, start at one.
constexpr size_t kMinSharedDepths = 4;
constexpr size_t kMinSharedSpan = 9;
// With more inputs, or more outputs, those that join or leave on the way are caches or the like.
constexpr ptrdiff_t kMaxPlainPorts = 4;
constexpr size_t kMaxStartingDepth = 3;
// Nobody follows an edge past more boxes than this, and dot's time grows with the edges' lengths.
constexpr size_t kMaxBoxesPassed = 100;
// Its time also grows much faster than the number of boxes, so it gets about this many at once.
constexpr size_t kSectionBoxes = 200;
constexpr int64_t kNoCut = INT64_MAX;

class Outliner {
 public:
  explicit Outliner(const std::vector<Vertex>& vertices)
      : vertices_(vertices),
        makers_(vertices.size()),
        readers_(vertices.size()),
        depths_(vertices.size()),
        is_shared_(vertices.size()),
        positions_(vertices.size()),
        rows_(vertices.size()) {
    for (size_t reader = 0; reader < vertices.size(); ++reader) {
      for (const std::optional<size_t>& maker : vertices[reader].makers) {
        if (!maker || (!readers_[*maker].empty() && readers_[*maker].back() == reader)) continue;
        readers_[*maker].push_back(reader);
        makers_[reader].push_back(*maker);
        depths_[reader] = std::max(depths_[reader], depths_[*maker] + 1);
      }
    }
  }

  Result<Outline> Make() && {
    FindShared();
    OrderNodes();
    ASSIGN_OR_RETURN(repeats_, FindRepeats(Links()));
    PlaceVertices();
    CutSections();
    ChooseEdges();
    ChooseStubs();
    return std::move(outline_);
  }

 private:
  bool IsNode(size_t vertex) const { return vertices_[vertex].kind == Kind::kNode; }
  const Outline::Place& PlaceOf(size_t vertex) const { return outline_.places[vertex]; }

  void FindShared() {
    for (size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      std::set<size_t> depths;
      for (const size_t reader : readers_[vertex]) depths.insert(depths_[reader]);
      is_shared_[vertex] =
          depths.size() >= kMinSharedDepths && *depths.rbegin() - *depths.begin() >= kMinSharedSpan;
    }
  }

  // Adds the nodes that `root` needs. With the longest path first, a side branch comes just before
  // its reader.
  void AddNeeded(size_t root, std::vector<bool>& is_seen) {
    const auto depth_of = [this](size_t vertex) { return depths_[vertex]; };
    for (std::vector<std::pair<size_t, bool>> stack = {{root, false}}; !stack.empty();) {
      const auto [vertex, has_makers] = stack.back();
      stack.pop_back();
      if (has_makers && IsNode(vertex)) order_.push_back(vertex);
      if (is_seen[vertex]) continue;
      is_seen[vertex] = true;
      stack.emplace_back(vertex, true);
      std::vector<size_t> makers = makers_[vertex];
      std::ranges::stable_sort(makers, std::greater(), depth_of);
      for (const size_t maker : llvm::reverse(makers)) stack.emplace_back(maker, false);
    }
  }

  // An order that follows from the wiring, so that blocks look alike however they were exported.
  void OrderNodes() {
    std::vector<size_t> roots(vertices_.size());
    std::iota(roots.begin(), roots.end(), 0);
    std::ranges::stable_sort(roots, std::greater(), [this](size_t root) { return depths_[root]; });
    std::vector<bool> is_seen(vertices_.size());
    // What all blocks share is no part of the first.
    for (size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      if (is_shared_[vertex]) AddNeeded(vertex, is_seen);
    }
    if (!roots.empty()) AddNeeded(roots[0], is_seen);
    const size_t trunk = order_.size();
    for (const size_t root : roots) AddNeeded(root, is_seen);

    // What only other outputs need, such as a cache, goes where it leaves the trunk.
    const size_t nowhere = order_.size();
    std::vector<size_t> anchors(vertices_.size(), nowhere);
    for (size_t i = 0; i < order_.size(); ++i) {
      size_t& anchor = anchors[order_[i]] = i < trunk ? i : nowhere;
      for (const size_t maker : makers_[order_[i]]) {
        if (i < trunk || anchors[maker] == nowhere) continue;
        anchor = anchor == nowhere ? anchors[maker] : std::max(anchor, anchors[maker]);
      }
    }
    for (const size_t vertex : llvm::reverse(order_)) {
      if (anchors[vertex] != nowhere) continue;
      for (const size_t reader : readers_[vertex])
        anchors[vertex] = std::min(anchors[vertex], anchors[reader]);
    }
    std::ranges::stable_sort(order_, {}, [&](size_t vertex) { return anchors[vertex]; });
    for (size_t i = 0; i < order_.size(); ++i) positions_[order_[i]] = i;
  }

  std::vector<Link> Links() const {
    std::map<std::string_view, size_t> ops;
    std::vector<Link> links;
    for (const size_t vertex : order_) {
      Link& link = links.emplace_back();
      link.op = ops.try_emplace(vertices_[vertex].op, ops.size()).first->second;
      for (const std::optional<size_t>& maker : vertices_[vertex].makers) {
        const bool counts = maker && IsNode(*maker) && !is_shared_[*maker];
        link.reach.push_back(counts ? positions_[vertex] - positions_[*maker] : 0);
      }
    }
    return links;
  }

  void PlaceVertices() {
    for (size_t vertex = 0; vertex < vertices_.size(); ++vertex)
      outline_.places.push_back({vertex});
    for (const Repeat& repeat : repeats_) {
      for (size_t i = 0; i < repeat.length * repeat.count; ++i) {
        outline_.places[order_[repeat.first + i]] = {order_[repeat.first + (i % repeat.length)],
                                                     outline_.instances.size(), i / repeat.length};
      }
      outline_.instances.push_back(repeat.count);
    }
    size_t row = 0;
    for (const size_t vertex : order_) rows_[vertex] = row += PlaceOf(vertex).instance == 0 ? 1 : 0;
    // An input is drawn by its first reader, and an output by its maker.
    for (size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      const std::vector<size_t>& near =
          makers_[vertex].empty() ? readers_[vertex] : makers_[vertex];
      if (IsNode(vertex) || near.empty()) continue;
      rows_[vertex] = rows_[std::ranges::min(near, {}, [this](size_t i) { return rows_[i]; })];
    }
  }

  // For each row, how many results of it or above are read below. A block is never cut.
  std::vector<int64_t> CostsOfCuts() const {
    std::vector<int64_t> costs(order_.empty() ? 1 : rows_[order_.back()] + 1);
    for (const size_t maker : order_) {
      if (is_shared_[maker]) continue;
      size_t last = rows_[maker];
      for (const size_t reader : readers_[maker]) last = std::max(last, rows_[reader]);
      ++costs[rows_[maker]];
      --costs[last];
    }
    std::partial_sum(costs.begin(), costs.end(), costs.begin());
    for (const Repeat& repeat : repeats_) {
      const size_t first = rows_[order_[repeat.first]];
      for (size_t row = first; row + 1 < first + repeat.length; ++row) costs[row] = kNoCut;
    }
    return costs;
  }

  void CutSections() {
    const std::vector<int64_t> costs = CostsOfCuts();
    std::vector<size_t> cuts;  // the last row of each section but the last
    for (size_t row = kSectionBoxes / 2; row + (3 * kSectionBoxes / 2) < costs.size();) {
      const ArrayRef<int64_t> choices = ArrayRef<int64_t>(costs).slice(row, kSectionBoxes);
      const auto* best = std::ranges::min_element(choices);
      row += best - choices.begin();
      if (*best != kNoCut) cuts.push_back(row);
      row += kSectionBoxes / 2;
    }
    for (size_t vertex = 0; vertex < vertices_.size(); ++vertex)
      outline_.places[vertex].section =
          std::ranges::lower_bound(cuts, rows_[vertex]) - cuts.begin();
  }

  size_t BoxOf(size_t vertex) const { return PlaceOf(vertex).box.value_or(vertex); }

  size_t Twin(size_t vertex, size_t block, size_t instance) const {
    const Repeat& repeat = repeats_[block];
    return order_[positions_[BoxOf(vertex)] + (instance * repeat.length)];
  }

  // Whether the first block reads from `maker` what each later one reads from the block before it,
  // or from `maker` too.
  bool IsEntry(size_t maker, size_t reader, size_t block) const {
    if (PlaceOf(reader).instance != 0) return false;
    const auto& ours = vertices_[reader].makers;
    const std::optional<size_t> theirs =
        vertices_[Twin(reader, block, 1)].makers[llvm::find(ours, maker) - ours.begin()];
    return theirs && (*theirs == maker || PlaceOf(*theirs).block == block);
  }

  // Whether `maker` is in the last block, and not one of a series that each have their own reader.
  bool IsExit(size_t maker, size_t reader, size_t block) const {
    const size_t instance = PlaceOf(maker).instance;
    if (instance + 1 != repeats_[block].count) return false;
    const std::vector<size_t>& others = readers_[Twin(maker, block, instance - 1)];
    const auto is_next = [&](size_t other) {
      return PlaceOf(other).block == block && PlaceOf(other).instance == instance;
    };
    const auto stays = [&](size_t other) {
      return other == reader || PlaceOf(other).block == block;
    };
    return llvm::any_of(others, is_next) || llvm::all_of(others, stays);
  }

  // The inputs that join and the outputs that leave on the way, where there are many.
  std::vector<bool> FindSidePorts() const {
    const auto are_many = [this](Kind kind) {
      return std::ranges::count(vertices_, kind, &Vertex::kind) > kMaxPlainPorts;
    };
    const bool has_many_inputs = are_many(Kind::kInput);
    const bool has_many_outputs = are_many(Kind::kOutput);
    std::vector<bool> is_aside(vertices_.size());
    for (size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      const auto is_deep = [this](size_t reader) {
        return IsNode(reader) && depths_[reader] > kMaxStartingDepth;
      };
      const auto goes_on = [this](size_t maker) {
        return IsNode(maker) && IsNode(readers_[maker].front());
      };
      const Kind kind = vertices_[vertex].kind;
      is_aside[vertex] =
          (kind == Kind::kInput && has_many_inputs && llvm::all_of(readers_[vertex], is_deep)) ||
          (kind == Kind::kOutput && has_many_outputs && llvm::any_of(makers_[vertex], goes_on));
    }
    return is_aside;
  }

  bool IsNear(size_t maker, size_t reader) const {
    return PlaceOf(maker).section == PlaceOf(reader).section &&
           rows_[reader] <= rows_[maker] + kMaxBoxesPassed;
  }

  bool SuitsBlocks(size_t maker, size_t reader) const {
    const Outline::Place& from = PlaceOf(maker);
    const Outline::Place& to = PlaceOf(reader);
    if (from.block == to.block) return from.instance == to.instance;
    return (!to.block || IsEntry(maker, reader, *to.block)) &&
           (!from.block || IsExit(maker, reader, *from.block));
  }

  void ChooseEdges() {
    const std::vector<bool> is_aside = FindSidePorts();
    std::vector<bool> has_edge(vertices_.size());
    for (size_t reader = 0; reader < vertices_.size(); ++reader) {
      for (const size_t maker : makers_[reader]) {
        if (is_shared_[maker] || is_aside[maker] || is_aside[reader]) continue;
        if (!IsNear(maker, reader) || !SuitsBlocks(maker, reader)) continue;
        outline_.edges.emplace(BoxOf(maker), BoxOf(reader));
        has_edge[maker] = has_edge[reader] = true;
      }
    }
    for (size_t vertex = 0; vertex < vertices_.size(); ++vertex) {
      const bool has_stubs = !makers_[vertex].empty() || !readers_[vertex].empty();
      if (!IsNode(vertex) && has_stubs && !has_edge[vertex]) outline_.places[vertex].box.reset();
    }
  }

  // The edge into the first block stands for those from each block to the next.
  bool IsImplied(size_t maker, size_t reader) const {
    const Outline::Place& from = PlaceOf(maker);
    const Outline::Place& to = PlaceOf(reader);
    if (!from.block || from.block != to.block || from.instance == to.instance) {
      return outline_.edges.contains({BoxOf(maker), BoxOf(reader)});
    }
    const auto& ours = vertices_[reader].makers;
    const std::optional<size_t> first =
        vertices_[BoxOf(reader)].makers[llvm::find(ours, maker) - ours.begin()];
    return from.instance + 1 == to.instance && first &&
           outline_.edges.contains({BoxOf(*first), BoxOf(reader)});
  }

  void ChooseStubs() {
    for (size_t maker = 0; maker < vertices_.size(); ++maker) {
      bool is_tied = !IsNode(maker);
      for (const size_t reader : readers_[maker]) {
        if (IsImplied(maker, reader)) continue;
        outline_.stubs.emplace(maker, reader);
        const Edge tie = {BoxOf(maker), BoxOf(reader)};
        if (is_tied || !IsNode(reader) || !IsNear(maker, reader)) continue;
        if (positions_[tie.first] < positions_[tie.second] && !outline_.edges.contains(tie))
          outline_.ties.insert(tie);
        is_tied = true;
      }
    }
  }

  const std::vector<Vertex>& vertices_;
  // By vertex. The lists name none twice, and readers are in order.
  std::vector<std::vector<size_t>> makers_;
  std::vector<std::vector<size_t>> readers_;
  std::vector<size_t> depths_;
  std::vector<bool> is_shared_;
  std::vector<size_t> positions_;  // in order_
  std::vector<size_t> rows_;       // how many boxes come before

  std::vector<size_t> order_;  // of the nodes
  std::vector<Repeat> repeats_;
  Outline outline_;
};

}  // namespace

Result<Outline> MakeOutline(const std::vector<Vertex>& vertices) {
  return Outliner(vertices).Make();
}

}  // namespace openatc::omtool
