#include "plugin/ge/pinned.h"

#include <list>
#include <mutex>
#include <utility>

#include "base/fork_safe_mutex.h"
#include "plugin/ge/custom_op_def.h"

namespace openatc {
namespace {

thread_local const PinnedOperators* current = nullptr;

// One for each choice of pieces, so that loading a model again takes no more memory.
const OpDef* Keep(const GePieces& pieces, OpDef def) {
  static auto* const kept = new std::list<std::pair<GePieces, OpDef>>;
  const std::lock_guard lock(ForkSafeMutex<PinnedOperator>());
  for (const auto& [made_from, made] : *kept) {
    if (made_from == pieces) return &made;
  }
  return &kept->emplace_back(pieces, std::move(def)).second;
}

}  // namespace

PinnedOperator PinOperator(const std::string& type, ArrayRef<std::string> libraries) {
  PinnedOperator pinned{FindGePiecesIn(type, libraries)};
  if (pinned.pieces.custom_op == nullptr) return pinned;
  const PinnedOperators only_pieces = {{type, pinned}};
  const PinScope scope(only_pieces);
  if (const Result<ge::Operator> op = CreateGeOperator("", type); op.ok()) {
    pinned.def = Keep(pinned.pieces,
                      MakeCustomOpDef(type, ge::HandleAccess::Of(*op)->prototype, pinned.pieces));
  }
  return pinned;
}

PinScope::PinScope(const PinnedOperators& operators) : outer_(std::exchange(current, &operators)) {}

PinScope::~PinScope() { current = outer_; }

const PinnedOperator* PinScope::Find(std::string_view type) {
  if (current == nullptr) return nullptr;
  const auto found = current->find(type);
  return found == current->end() ? nullptr : &found->second;
}

}  // namespace openatc
