#include "compat/handle_table.h"

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "openatc/fork_safe.h"

namespace openatc::handles {
namespace {

struct Entry {
  std::shared_ptr<void> object;
  const void* kind;
};

struct Table {
  ForkSafe<std::mutex> mutex;
  // Far from small integers and from real addresses.
  uintptr_t last = uintptr_t{0xAC1} << 48;
  std::unordered_map<const void*, Entry> entries;
};

// Never destroyed: programs release their handles from static destructors.
Table& TheTable() {
  static auto* const table = new Table;
  return *table;
}

}  // namespace

void* Add(std::shared_ptr<void> object, const void* kind) {
  Table& table = TheTable();
  const std::lock_guard lock(table.mutex);
  void* handle = reinterpret_cast<void*>(table.last += alignof(std::max_align_t));
  table.entries.emplace(handle, Entry{std::move(object), kind});
  return handle;
}

std::shared_ptr<void> Find(const void* handle, const void* kind, bool remove) {
  Table& table = TheTable();
  const std::lock_guard lock(table.mutex);
  const auto found = table.entries.find(handle);
  if (found == table.entries.end() || found->second.kind != kind) return nullptr;
  std::shared_ptr<void> object = found->second.object;
  if (remove) table.entries.erase(found);
  return object;
}

void Replace(const void* handle, std::shared_ptr<void> object) {
  Table& table = TheTable();
  const std::lock_guard lock(table.mutex);
  const auto found = table.entries.find(handle);
  if (found != table.entries.end()) found->second.object.swap(object);
}

}  // namespace openatc::handles
