#include "passes/rewriter.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

#include <deque>

#include "passes/pass_table.h"
#include "passes/provenance.h"
#include "register/infer.h"

namespace openatc {

// Runs the patterns of one pass over one graph.
class PatternDriver {
 public:
  PatternDriver(ArrayRef<Pattern> patterns, Graph& graph, const PassOptions& options)
      : patterns_(patterns), graph_(graph), rewriter_(graph, options) {}

  // Returns whether the graph has changed.
  Result<bool> Run() {
    const size_t num_constants = graph_.constants().size();
    for (Node& node : graph_.nodes()) Enqueue(&node);
    // Patterns that undo each other would never stop.
    size_t rewrites_left = 1000 + 100 * worklist_.size();
    while (!worklist_.empty()) {
      Node& node = *worklist_.front();
      worklist_.pop_front();
      queued_.erase(&node);
      if (!has_rewritten_ && !IsRoot(node)) continue;
      if (node.is_erased() || IsDead(node)) continue;
      // A rewrite ahead of it may have made more of its inputs known.
      if (has_rewritten_) RETURN_IF_ERROR(InferNode(node));
      ASSIGN_OR_RETURN(const bool rewritten, TryPatterns(node));
      has_rewritten_ |= rewritten;
      if (rewritten && --rewrites_left == 0) {
        return Error(Code::kInternal, "the rewrites do not come to an end").At(node.Describe());
      }
    }
    // A pattern that refuses may leave constants behind.
    return has_rewritten_ || graph_.constants().size() != num_constants;
  }

 private:
  // Looking again at every reader of a widely shared value would make a pass quadratic.
  static constexpr size_t kMaxSiblings = 8;

  bool IsRoot(const Node& node) const {
    return llvm::any_of(patterns_, [&](const Pattern& pattern) {
      return pattern.root.empty() || node.Is(pattern.root);
    });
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
      if (match == Match::kRewritten) rewriter_.touched_.push_back(&node);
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
  bool has_rewritten_ = false;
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

Status ApplyPatterns(ArrayRef<Pattern> patterns, Graph& graph, const PassOptions& options) {
  return PatternDriver(patterns, graph, options).Run().status();
}

PatternPass::PatternPass(std::string_view name, std::initializer_list<Pattern> patterns) {
  RegisterPass(name,
               [list = std::vector<Pattern>(patterns)](Graph& graph, const PassOptions& options) {
                 return PatternDriver(list, graph, options).Run();
               });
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
