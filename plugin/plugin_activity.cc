#include "plugin/plugin_activity.h"

namespace openatc {
namespace {

PluginActivity::Place PlaceOf(const Node& node) {
  return {node.origin.empty() ? std::string_view(node.op()) : node.origin, node.name,
          node.num_outputs() == 0 ? std::string_view() : node.output(0)->name};
}

PluginActivity::Place PresentPlace() {
  const PluginActivity* present = PluginActivity::OfThisThread();
  return present == nullptr ? PluginActivity::Place() : present->node();
}

}  // namespace

PluginActivity::PluginActivity(const Place& node, const PluginCallback* callback)
    : node_(node), callback_(callback) {
  innermost_.store(this, std::memory_order_release);
}

PluginActivity::PluginActivity(const Node& node) : PluginActivity(PlaceOf(node), nullptr) {}

PluginActivity::PluginActivity(std::string_view node_name, std::string_view origin)
    : PluginActivity(Place{origin, node_name}, nullptr) {}

PluginActivity::PluginActivity(const PluginCallback& callback)
    : PluginActivity(PresentPlace(), &callback) {}

PluginActivity::~PluginActivity() { innermost_.store(outer_, std::memory_order_release); }

std::atomic<const PluginActivity*>& PluginActivity::OfThisThread() {
  thread_local std::atomic<const PluginActivity*> innermost = nullptr;
  return innermost;
}

}  // namespace openatc
