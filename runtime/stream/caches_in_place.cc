#include "runtime/stream/caches_in_place.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "register/nodes/builder.h"
#include "runtime/stream/ledger.h"

namespace openatc {
namespace {

enum AppendInput : uint8_t { kUpdate, kLengths, kCapacity, kPast };
enum AttentionInput : uint8_t { kKey = 1, kValue = 2, kMask = 3, kKeep = 4, kKeyLengths = 5 };
enum PlaceTokensPort : uint8_t { kQueryCounts = 2, kEnds = 2 };

constexpr TypeSet kCacheTypes{kFloatTypes, DType::kI8, DType::kU8};

struct Cache {
  bool is_concat() const { return append->Is("Concat"); }
  int past_port() const { return is_concat() ? 0 : kPast; }
  Value* update() const { return append->input(is_concat() ? 1 : kUpdate); }
  Value* lengths() const { return is_concat() ? nullptr : append->input(kLengths); }
  Value* total() const { return is_concat() ? nullptr : append->input(kCapacity); }
  // Of the update.
  int64_t Axis(int axis) const {
    return is_concat() ? axis : append->attrs.Ints("update_axes")[axis];
  }
  Dim Size(int axis) const { return update()->shape()[Axis(axis)]; }

  Value* past = nullptr;
  Node* append = nullptr;
  DType stored = DType::kUndefined;
  std::vector<Use> readers;     // attention
  std::vector<Node*> measures;  // Shape, of the result
};

bool OnlyMeasures(const Node& node) { return node.Is("Shape") || node.Is("RequireSize"); }

// Half floats are widened for attention, on either side of the append.
bool KeepsValues(const Node& node, DType state) {
  return node.Is("Cast") && kHalfTypes.Has(state) &&
         (node.output()->dtype() == state || node.output()->dtype() == DType::kF32);
}

// The one node that reads the elements of `value`.
std::optional<Use> OnlyReader(const Value* value) {
  std::optional<Use> reader;
  for (const Use& use : value->uses()) {
    if (OnlyMeasures(*use.node)) continue;
    if (reader) return std::nullopt;
    reader = use;
  }
  return reader;
}

bool Appends(const Use& use) {
  const Node& node = *use.node;
  if (!node.device.empty()) return false;
  if (node.Is("AppendToCache")) {
    return use.index == kPast && node.attrs.Ints("update_axes").size() == kCacheRank;
  }
  return node.Is("Concat") && node.num_inputs() == 2 && use.index == 0 &&
         (node.attrs.Int("axis") == kCacheAxis ||
          node.attrs.Int("axis") == kCacheAxis - kCacheRank);
}

// Those of attention, and those of the append. Counts of queries would make them differ.
bool AreSameLengths(const Value* read, const Value* written) {
  if (read == written) return true;
  const Node* places = read != nullptr ? read->ProducerIf("PlaceTokens") : nullptr;
  return places != nullptr && places->input(kQueryCounts) == nullptr &&
         written == places->output(kEnds);
}

bool Attends(const Use& use, const Cache& cache) {
  const Node& node = *use.node;
  const bool is_attention = node.Is("FusedAttention") || node.Is("HalfAttention");
  if (!is_attention || (use.index != kKey && use.index != kValue)) return false;
  const DimsRef axes = node.attrs.Ints(use.index == kKey ? "k_axes" : "v_axes");
  return axes.size() == kCacheRank && axes[0] == 0 && axes[kCacheAxis] == kCacheAxis &&
         AreSameLengths(node.input(kKeyLengths), cache.lengths());
}

std::optional<Cache> MatchCache(const GraphVariant& variant, const StatePair& pair) {
  Cache cache{.past = variant.graph->inputs()[pair.input]};
  const DType dtype = cache.past->dtype();
  if (!cache.past->type.is_tensor() || !kCacheTypes.Has(dtype) ||
      cache.past->shape().rank() != kCacheRank || cache.past->shape()[kCacheAxis].name().empty()) {
    return std::nullopt;
  }
  std::optional<Use> reader = OnlyReader(cache.past);
  int num_results = llvm::count(variant.results, cache.past);
  if (reader && KeepsValues(*reader->node, dtype)) {
    num_results += llvm::count(variant.results, reader->node->output());
    reader = OnlyReader(reader->node->output());
  }
  if (!reader || !Appends(*reader)) return std::nullopt;
  cache.append = reader->node;

  std::vector<Value*> forms = {cache.append->output()};
  for (size_t i = 0; i < forms.size(); ++i) {
    num_results += llvm::count(variant.results, forms[i]);
    for (const Use& use : forms[i]->uses()) {
      if (KeepsValues(*use.node, dtype)) {
        forms.push_back(use.node->output());
      } else if (use.node->Is("Shape")) {
        cache.measures.push_back(use.node);
      } else if (Attends(use, cache) &&
                 (cache.readers.empty() || cache.stored == forms[i]->dtype())) {
        cache.readers.push_back(use);
        cache.stored = forms[i]->dtype();
      } else {
        return std::nullopt;
      }
    }
  }
  const bool is_carried = llvm::is_contained(forms, variant.results[pair.output]);
  if (!is_carried || num_results != 1 || cache.readers.empty()) return std::nullopt;
  return cache;
}

bool MayBeEqual(Dim a, Dim b) { return a == b || a.is_unknown() || b.is_unknown(); }

// By pair.
std::vector<std::optional<Cache>> MatchCaches(const GraphVariant& variant,
                                              ArrayRef<StatePair> pairs) {
  std::vector<std::optional<Cache>> caches;
  std::optional<Cache> first;
  for (const StatePair& pair : pairs) {
    std::optional<Cache>& cache = caches.emplace_back(MatchCache(variant, pair));
    const auto shares_output = [&](const StatePair& other) { return other.output == pair.output; };
    if (llvm::count_if(pairs, shares_output) > 1) cache.reset();
    if (!first) first = cache;
    // They share one ledger.
    if (cache && (!MayBeEqual(cache->Size(kCacheAxis), first->Size(kCacheAxis)) ||
                  ProvablyDiffer(cache->Size(0), first->Size(0)))) {
      cache.reset();
    }
  }
  // Lengths that attention is given anew apply to both its keys and its values.
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    llvm::DenseMap<const Node*, int> num_in_place;
    for (const std::optional<Cache>& cache : caches) {
      for (const Use& use : cache ? cache->readers : std::vector<Use>()) ++num_in_place[use.node];
    }
    const auto is_alone = [&](const Use& use) { return num_in_place[use.node] < 2; };
    for (std::optional<Cache>& cache : caches) {
      if (!cache || !cache->is_concat() || llvm::none_of(cache->readers, is_alone)) continue;
      cache.reset();
      has_changed = true;
    }
  }
  return caches;
}

// Once attention is given lengths, it takes any mask that covers them.
const OpDef& RequireMaskWidth() {
  class WidthKernel final : public Kernel {
   public:
    Status Run(RunContext& c) override {
      const int64_t width = c.input(0).rank() > 0 ? c.input(0).dim(-1) : 1;
      for (const int64_t keys : c.input(1).values<int64_t>()) {
        if (width == 1 || width == keys) continue;
        return Invalid("the mask covers {} positions, and attention has {} keys", width, keys)
            .Fix(fmt::format("give a mask of {} positions, or truncate or reset the stream", keys));
      }
      return OkStatus();
    }

    bool Unprepare() override { return true; }
  };
  static const OpDef& def =
      *new OpDef{.name = "RequireMaskWidth",
                 .inputs = {{"mask", Arity::kRequired, "T"}, {"keys", Arity::kRequired, "i64"}},
                 .symbols = {{"T", TypeSet{DType::kF32, DType::kBool}}},
                 .kernels = {{.make_kernel = [] { return std::make_unique<WidthKernel>(); }}}};
  return def;
}

class CacheRewriter {
 public:
  explicit CacheRewriter(GraphVariant& variant)
      : variant_(variant),
        b_(*variant.graph),
        ledger_(variant.graph->AddInput("ledger", Type::OfTensor(DType::kI64, Shape::OfRank(2)))) {}

  Status Rewrite(const Cache& cache) {
    Shape room = cache.past->shape();
    room.Set(kCacheAxis, Dim::Unknown());
    Value* buffer = b_.graph().AddInput(cache.past->name, Type::OfTensor(cache.stored, room));
    b_.SetPlace(cache.append->name, cache.append->origin, cache.append);
    const Advance advance = AdvanceFor(cache);
    Value* update = b_.Cast(b_.Cast(cache.update(), cache.past->dtype()), cache.stored);
    Value* grown = b_.Op("AppendToCache", {update, advance.rows, b_.Int(0), buffer},
                         cache.is_concat() ? Attributes() : cache.append->attrs);
    RETURN_IF_ERROR(b_.status());
    variant_.overwritten_inputs[grown->producer()] = kPast;
    variant_.effects.insert(grown->producer());
    for (const Use& use : cache.readers) {
      use.node->SetInput(use.index, grown);
      use.node->SetInput(kKeyLengths, advance.rows);
      if (cache.is_concat()) RETURN_IF_ERROR(CheckMasks(*use.node, advance.rows));
    }
    for (Node* measure : cache.measures) {
      Value* sizes = Measure(*measure, cache, buffer, advance.added);
      b_.graph().ReplaceAllUses(measure->output(), sizes);
      std::ranges::replace(variant_.results, measure->output(), sizes);
    }
    // A widened past would be read for its shape.
    Value* read = cache.append->input(cache.past_port());
    if (read != cache.past) b_.graph().ReplaceAllUses(read, cache.past);
    return b_.status();
  }

 private:
  struct Advance {
    Value* lengths;
    Value* total;
    Dim size;
    Value* added;
    Value* rows;
  };

  Value* Sizes(Value* value, int64_t start, int64_t end) {
    return b_.Op("Shape", {value}, {{"start", start}, {"end", end}});
  }

  Status CheckMasks(Node& attention, Value* keys) {
    for (Value* mask : {attention.input(kMask), attention.input(kKeep)}) {
      if (mask == nullptr || !checked_masks_.insert(mask).second) continue;
      Builder b(b_.graph());
      b.SetPlace(attention.name, attention.origin, &attention);
      b.Apply(RequireMaskWidth(), {mask, keys}, 0);
      RETURN_IF_ERROR(b.status());
      variant_.effects.insert(&*std::prev(attention.getIterator()));
    }
    return OkStatus();
  }

  Advance AdvanceFor(const Cache& cache) {
    const Dim size = cache.Size(kCacheAxis);
    for (const Advance& made : advances_) {
      if (made.lengths == cache.lengths() && made.total == cache.total() && made.size == size) {
        return made;
      }
    }
    Value* added = Sizes(cache.update(), cache.Axis(kCacheAxis), cache.Axis(kCacheAxis) + 1);
    Value* rows =
        b_.Apply(Ledger::AdvanceOp(), {ledger_, added, cache.lengths(), cache.total()}, 1)[0];
    return advances_.emplace_back(cache.lengths(), cache.total(), size, added, rows);
  }

  // What a Shape node would give for the cache without its spare rows.
  Value* Measure(const Node& measure, const Cache& cache, Value* buffer, Value* added) {
    Value* total = b_.Op("Add", {Sizes(cache.past, kCacheAxis, kCacheAxis + 1), added});
    Value* dims = b_.Op(
        "Concat", {Sizes(buffer, 0, kCacheAxis), total, Sizes(buffer, kCacheAxis + 1, kCacheRank)},
        {{"axis", 0}});
    const int64_t end = measure.attrs.Has("end") ? measure.attrs.Int("end") : kCacheRank;
    return b_.Op("Slice", {dims, b_.Ints({measure.attrs.Int("start")}), b_.Ints({end})});
  }

  GraphVariant& variant_;
  Builder b_;
  Value* ledger_;
  std::vector<Advance> advances_;
  llvm::DenseSet<const Value*> checked_masks_;
};

}  // namespace

std::vector<DType> FindCaches(const GraphVariant& variant, ArrayRef<StatePair> pairs) {
  std::vector<DType> types;
  for (const std::optional<Cache>& cache : MatchCaches(variant, pairs)) {
    types.push_back(cache ? cache->stored : DType::kUndefined);
  }
  return types;
}

Status GrowCachesInPlace(GraphVariant& variant, ArrayRef<StatePair> pairs) {
  std::optional<CacheRewriter> rewriter;
  for (const std::optional<Cache>& cache : MatchCaches(variant, pairs)) {
    if (!cache) continue;
    if (!rewriter) rewriter.emplace(variant);
    RETURN_IF_ERROR(rewriter->Rewrite(*cache));
  }
  // The pairs need not be in the order of their nodes, and these share what was made for the first.
  return rewriter ? variant.graph->SortNodes() : OkStatus();
}

}  // namespace openatc
