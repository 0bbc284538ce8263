#include "plugin/origin.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "base/quote.h"
#include "openatc/fork_safe.h"
#include "plugin/packages.h"

namespace openatc {
namespace {

using Mappings = std::vector<const OriginMapping*>;

struct Registry {
  ForkSafe<std::mutex> mutex;
  std::map<std::tuple<Framework, std::string, std::string>, Mappings> by_name;
};

Registry& TheRegistry() {
  static Registry& registry = *new Registry;
  return registry;
}

// Sorts by version and then by rank, and drops those whose library has left the search path.
// Called outside the registry's lock, since ranking takes the packages' lock.
Mappings Active(Mappings mappings) {
  const auto rank = [](const OriginMapping* mapping) { return LibraryRank(mapping->library); };
  std::erase_if(mappings, [&](const OriginMapping* mapping) { return !rank(mapping); });
  std::stable_sort(mappings.begin(), mappings.end(), [&](const auto* a, const auto* b) {
    return std::pair(a->key.version, rank(a)) < std::pair(b->key.version, rank(b));
  });
  return mappings;
}

}  // namespace

std::string OriginKey::ToString() const {
  return framework == Framework::kOnnx ? fmt::format("{}::{}::{}", domain, version, type) : type;
}

Result<OriginKey> ParseOnnxOrigin(std::string_view text) {
  const auto malformed = [&] {
    return Invalid("{} is not an ONNX origin type", Quote(text))
        .Fix(R"(write it as domain::version::Type, such as "com.example::1::MyOp")");
  };
  // "11::MyOp" leaves the domain out altogether; a type may hold "::" itself.
  const bool has_domain = text.find("::") != text.rfind("::");
  const size_t domain_end = has_domain ? text.find("::") : 0;
  std::string_view rest = text.substr(has_domain ? domain_end + 2 : 0);
  OriginKey key;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), key.version);
  rest.remove_prefix(end - rest.data());
  if (error != std::errc() || !rest.starts_with("::") || rest.size() == 2) return malformed();
  key.domain = domain_end == 0 ? kOnnxDomain : text.substr(0, domain_end);
  key.type = rest.substr(2);
  return key;
}

void RegisterOrigin(OriginMapping mapping) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  Mappings& mappings =
      registry.by_name[{mapping.key.framework, mapping.key.domain, mapping.key.type}];
  mappings.push_back(new OriginMapping(std::move(mapping)));
}

const OriginMapping* FindOrigin(const OriginKey& key) {
  Mappings mappings;
  {
    Registry& registry = TheRegistry();
    const std::lock_guard lock(registry.mutex);
    const auto found = registry.by_name.find({key.framework, key.domain, key.type});
    if (found != registry.by_name.end()) mappings = found->second;
  }
  const OriginMapping* builtin = nullptr;
  const OriginMapping* plugin = nullptr;
  for (const OriginMapping* mapping : Active(std::move(mappings))) {
    if (mapping->key.version > key.version) break;
    const OriginMapping*& best = mapping->importer != nullptr ? builtin : plugin;
    if (best == nullptr || best->key.version < mapping->key.version) best = mapping;
  }
  if (plugin != nullptr && plugin->key.version == key.version) return plugin;
  if (plugin != nullptr && builtin != nullptr && builtin->is_withdrawn) return plugin;
  return builtin != nullptr ? builtin : plugin;
}

std::vector<const OriginMapping*> ListOrigins(Framework framework) {
  std::vector<Mappings> groups;
  {
    Registry& registry = TheRegistry();
    const std::lock_guard lock(registry.mutex);
    for (const auto& [name, mappings] : registry.by_name) {
      if (std::get<Framework>(name) == framework) groups.push_back(mappings);
    }
  }
  Mappings all;
  for (Mappings& group : groups) {
    for (const OriginMapping* mapping : Active(std::move(group))) all.push_back(mapping);
  }
  return all;
}

std::vector<std::string> ParserPluginClashes() {
  std::vector<std::string> clashes;
  const OriginMapping* winner = nullptr;
  std::vector<const OriginMapping*> mappings = ListOrigins(Framework::kOnnx);
  for (const OriginMapping* mapping : ListOrigins(Framework::kCaffe)) mappings.push_back(mapping);
  for (const OriginMapping* mapping : mappings) {
    if (!mapping->plugin) continue;
    if (winner == nullptr || winner->key.ToString() != mapping->key.ToString()) {
      winner = mapping;
    } else if (winner->plugin != mapping->plugin) {
      clashes.push_back(
          fmt::format("clash: {} is mapped by both {} (to {}) and {} (to {}); the first is used",
                      mapping->key.ToString(), winner->library, winner->target, mapping->library,
                      mapping->target));
    }
  }
  return clashes;
}

}  // namespace openatc
