// The work of a model's nodes on a device.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "device/device.h"
#include "graph/data/buffer_pool.h"
#include "graph/ir/ir.h"

namespace openatc {

inline std::string_view DeviceOf(const Node& node) {
  return node.device.empty() ? kCpu : std::string_view(node.device);
}

// One session's work on a device, and its memory there.
class DeviceStream {
 public:
  static Result<std::unique_ptr<DeviceStream>> Open(Device& device);
  DeviceStream(Device& device, std::shared_ptr<void> queue);

  Device& device() const { return device_; }
  void* queue() const { return queue_.get(); }

  // Memory that is used again once it is let go of. Work that is still queued may go on using it,
  // since that of its next holder comes later in the queue.
  BufferPool& buffers() { return buffers_; }

  Status Copy(openatc_copy_kind kind, Address to, Address from, size_t bytes);
  Result<Tensor> Download(const Tensor& tensor);
  Status Wait();

  // A node's state, which will be destroyed as it was made: in this stream's scope.
  std::shared_ptr<void> Adopt(std::shared_ptr<void> state);

  // A driver reports a fault at some later wait, whose error then names the nodes in question.
  void NoteWorkOf(const Node& node);
  bool has_work() const { return !unfinished_.empty(); }

 private:
  Status AfterWait(const Status& outcome);

  Device& device_;
  BufferPool buffers_;
  std::shared_ptr<void> queue_;
  std::vector<const Node*> unfinished_;
};

// While it lives, the stream's device is the driver's current one. Null is the CPU's.
class StreamScope {
 public:
  explicit StreamScope(DeviceStream* stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

 private:
  Device* entered_ = nullptr;
};

}  // namespace openatc
