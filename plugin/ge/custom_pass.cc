#include "plugin/ge/custom_pass.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/log.h"
#include "openatc/fork_safe.h"
#include "plugin/packages.h"

namespace openatc {
namespace {

struct PassRegistry {
  ForkSafe<std::mutex> mutex;
  std::vector<CustomPass> passes;
};

PassRegistry& ThePasses() {
  static auto* const registry = new PassRegistry;
  return *registry;
}

void Register(CustomPass pass) {
  if (!pass.run) {
    Warn(fmt::format("ignoring the custom pass \"{}\", which has no CustomPassFn", pass.name));
    return;
  }
  const std::lock_guard lock(ThePasses().mutex);
  ThePasses().passes.push_back(std::move(pass));
}

}  // namespace

std::vector<CustomPass> ListCustomPasses() {
  const std::lock_guard lock(ThePasses().mutex);
  std::map<std::string, const CustomPass*> best;
  for (const CustomPass& pass : ThePasses().passes) {
    const std::optional<int> rank = LibraryRank(pass.library);
    if (!rank) continue;
    const CustomPass*& chosen = best[pass.name];
    if (chosen == nullptr || rank < LibraryRank(chosen->library)) chosen = &pass;
  }
  std::vector<CustomPass> passes;
  passes.reserve(best.size());
  for (const auto& [name, pass] : best) passes.push_back(*pass);
  std::stable_sort(passes.begin(), passes.end(),
                   [](const auto& a, const auto& b) { return a.priority < b.priority; });
  return passes;
}

}  // namespace openatc

ge::PassReceiver::PassReceiver(const PassRegistrationData& pass) {
  openatc::Register(
      {pass.name_.ToString(), openatc::LoadingLibrary(), pass.priority_, pass.function_});
}
