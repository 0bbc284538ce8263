// Which plugin code a thread is in, kept in a form that a signal handler can read.
#pragma once

#include <atomic>
#include <string_view>

#include "graph/ir/ir.h"
#include "plugin/guard.h"

namespace openatc {

// Holds for its thread while it lives, and borrows its arguments. That of a callback has the node
// of the one around it.
class PluginActivity {
 public:
  explicit PluginActivity(const Node& node);
  // For a node that is still being imported.
  PluginActivity(std::string_view node_name, std::string_view origin);
  explicit PluginActivity(const PluginCallback& callback);
  ~PluginActivity();
  PluginActivity(const PluginActivity&) = delete;
  PluginActivity& operator=(const PluginActivity&) = delete;

  // Where this thread keeps its innermost activity, or null.
  static std::atomic<const PluginActivity*>& OfThisThread();

  struct Place {
    std::string_view origin;  // empty without a node
    std::string_view name;
    std::string_view first_output;
  };
  const Place& node() const { return node_; }
  const PluginCallback* callback() const { return callback_; }  // may be null

 private:
  PluginActivity(const Place& node, const PluginCallback* callback);

  Place node_;
  const PluginCallback* callback_;
  std::atomic<const PluginActivity*>& innermost_ = OfThisThread();
  const PluginActivity* outer_ = innermost_.load(std::memory_order_relaxed);
};

}  // namespace openatc
