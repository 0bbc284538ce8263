#include "passes/rewriter.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "passes/provenance.h"
#include "passes/survey.h"
#include "register/definition/infer.h"

namespace openatc {

// Runs the patterns of one pass over one graph.
class PatternDriver {
 public:
  PatternDriver(ArrayRef<Pattern> patterns, Graph& graph, const PassOptions& options)
      : patterns_(patterns), graph_(graph), rewriter_(graph, options) {}

  // Returns whether the graph has changed.
  Result<bool> Run(const GraphSurvey& survey) {
    const size_t num_constants = graph_.constants().size();
    // Until the first rewrite, only the roots need a look.
    for (const size_t position : RootsIn(survey)) {
      Node& node = *survey.nodes()[position];
      if (node.is_erased() || IsDead(node)) continue;
      unvisited_ = survey.nodes().drop_front(position + 1);
      ASSIGN_OR_RETURN(const bool rewritten, TryPatterns(node));
      if (!rewritten) continue;
      RETURN_IF_ERROR(Settle(1000 + 100 * survey.nodes().size()));
      return true;
    }
    // A pattern that refuses may leave constants behind.
    return graph_.constants().size() != num_constants;
  }

 private:
  // Looking again at every reader of a widely shared value would make a pass quadratic.
  static constexpr size_t kMaxSiblings = 8;

  std::vector<size_t> RootsIn(const GraphSurvey& survey) const {
    std::vector<size_t> roots;
    for (const Pattern& pattern : patterns_) {
      if (pattern.root.empty()) {
        roots.resize(survey.nodes().size());
        std::iota(roots.begin(), roots.end(), 0);
        return roots;
      }
      llvm::append_range(roots, survey.PositionsOf(pattern.root));
    }
    llvm::sort(roots);
    roots.erase(std::unique(roots.begin(), roots.end()), roots.end());
    return roots;
  }

  // Patterns that undo each other would never stop without the limit.
  Status Settle(size_t rewrites_left) {
    while (!worklist_.empty()) {
      Node& node = *worklist_.front();
      worklist_.pop_front();
      queued_.erase(&node);
      if (node.is_erased() || IsDead(node)) continue;
      // A rewrite ahead of it may have made more of its inputs known.
      RETURN_IF_ERROR(InferNode(node));
      ASSIGN_OR_RETURN(const bool rewritten, TryPatterns(node));
      if (rewritten && --rewrites_left == 0) {
        return Error(Code::kInternal, "the rewrites do not come to an end").At(node.Describe());
      }
    }
    return OkStatus();
  }

  Result<bool> TryPatterns(Node& node) {
    for (const Pattern& pattern : patterns_) {
      if (!pattern.root.empty() && !node.Is(pattern.root)) continue;
      rewriter_.SetPlace(node.name, node.origin, &node);
      const Match match = pattern.apply(node, rewriter_);
      if (!rewriter_.status().ok()) return rewriter_.status().At(node.Describe());
      if (const auto& trace = rewriter_.options().trace) {
        trace(fmt::format("{}: {}", node.Describe(),
                          match == Match::kRewritten ? "rewritten" : rewriter_.refusal_));
      }
      if (match == Match::kRewritten) {
        rewriter_.touched_.push_back(&node);
        queued_.reserve(unvisited_.size());
        for (Node* later : std::exchange(unvisited_, {})) Enqueue(later);
      }
      CleanUp(match);
      if (match == Match::kRewritten) return true;
    }
    return false;
  }

  void CleanUp(Match match) {
    std::vector<Value*>& orphans = rewriter_.replaced_;
    SmallVector<const Node*> erased;
    for (Node* node : rewriter_.touched_) {
      orphans.insert(orphans.end(), node->outputs().begin(), node->outputs().end());
    }
    while (!orphans.empty()) {
      Value* value = orphans.back();
      orphans.pop_back();
      Node* producer = value->producer();
      if (producer != nullptr && !producer->is_erased() && IsDead(*producer)) {
        for (Value* input : producer->inputs()) {
          if (input != nullptr) orphans.push_back(input);
        }
        graph_.Erase(producer);
        erased.push_back(producer);
      } else if (producer == nullptr) {
        Graph::ReleaseIfUnused(value);
      } else if (match == Match::kRewritten && value->uses().size() <= kMaxSiblings) {
        // It is new, or has lost a reader: a guard on its uses may pass now.
        Enqueue(producer);
        for (const Use& use : value->uses()) Enqueue(use.node);
      }
    }
    if (match == Match::kRewritten) {
      for (Node* node : rewriter_.touched_) Enqueue(node);
      for (Node* heir : rewriter_.added_) {
        for (const Node* gone : erased) InheritNames(*heir, *gone, rewriter_.options());
      }
    }
    rewriter_.touched_.clear();
    rewriter_.added_.clear();
  }

  void Enqueue(Node* node) {
    if (!node->is_erased() && queued_.insert(node).second) worklist_.push_back(node);
  }

  ArrayRef<Pattern> patterns_;
  Graph& graph_;
  Rewriter rewriter_;
  std::deque<Node*> worklist_;
  llvm::DenseSet<Node*> queued_;
  ArrayRef<Node*> unvisited_;  // they join the worklist at the first rewrite
};

Match Rewriter::Skip(std::string_view reason) {
  refusal_ = reason;
  return Match::kSkipped;
}

Match Rewriter::Replace(Node& node, ArrayRef<Value*> values) {
  for (int i = 0; i < node.num_outputs(); ++i) {
    Value* value = i < static_cast<int>(values.size()) ? values[i] : nullptr;
    CHECK_THAT(value != nullptr || node.output(i)->IsUnused());
    if (value != nullptr) (void)ReplaceValue(node.output(i), value);
  }
  return Match::kRewritten;
}

Match Rewriter::ReplaceValue(Value* old_value, Value* new_value) {
  if (!status().ok() || old_value == new_value) return Match::kRewritten;
  if (old_value->dtype() != new_value->dtype() ||
      ProvablyDiffer(old_value->shape(), new_value->shape())) {
    Fail(Error(Code::kInternal, "a rewrite put {} in the place of {}", new_value->type,
               old_value->type)
             .Fix("compile with --optimize=false, and report this fault"));
    return Match::kRewritten;
  }
  if (new_value->name.empty()) new_value->name = old_value->name;
  for (const Use& use : old_value->uses()) touched_.push_back(use.node);
  graph().ReplaceAllUses(old_value, new_value);
  replaced_.push_back(old_value);
  return Match::kRewritten;
}

PassFunction Patterns(std::initializer_list<Pattern> patterns) {
  return [list = std::vector<Pattern>(patterns)](Graph& graph, const GraphSurvey& survey,
                                                 const PassOptions& options) {
    return PatternDriver(list, graph, options).Run(survey);
  };
}

std::optional<double> ScalarConstant(const Value* value) {
  const Tensor* tensor = value != nullptr ? value->constant() : nullptr;
  if (tensor == nullptr || tensor->size() != 1 || !kRealTypes.Has(tensor->dtype()))
    return std::nullopt;
  return tensor->DoubleAt(0);
}

Value* OtherInput(const Node& node, const Value* value) {
  return node.input(node.input(0) == value ? 1 : 0);
}

}  // namespace openatc
