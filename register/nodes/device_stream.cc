#include "register/nodes/device_stream.h"

#include <utility>

namespace openatc {

Result<std::unique_ptr<DeviceStream>> DeviceStream::Open(Device& device) {
  RETURN_IF_ERROR(device.CheckProcess());
  ASSIGN_OR_RETURN(std::shared_ptr<void> queue, device.MakeQueue());
  return std::make_unique<DeviceStream>(device, std::move(queue));
}

DeviceStream::DeviceStream(Device& device, std::shared_ptr<void> queue)
    : device_(device),
      buffers_([&device](size_t bytes) { return device.Allocate(bytes); },
               [this](void* memory, size_t bytes) {
                 return device_.Clear(queue_.get(), memory, bytes);
               }),
      queue_(std::move(queue)) {}

Status DeviceStream::Copy(openatc_copy_kind kind, Address to, Address from, size_t bytes) {
  if (bytes == 0) return OkStatus();
  const Status status = device_.Copy(queue(), kind, to, from, bytes);
  return kind == OPENATC_DEVICE_TO_DEVICE ? status : AfterWait(status);
}

Result<Tensor> DeviceStream::Download(const Tensor& tensor) {
  ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(tensor.dtype(), tensor.dims()));
  RETURN_IF_ERROR(Copy(OPENATC_DEVICE_TO_HOST, {copy.raw()}, {const_cast<std::byte*>(tensor.raw())},
                       tensor.bytes()));
  return copy;
}

Status DeviceStream::Wait() { return AfterWait(device_.Wait(queue())); }

std::shared_ptr<void> DeviceStream::Adopt(std::shared_ptr<void> state) {
  auto* const held = new std::shared_ptr<void>(std::move(state));
  return device_.Own(held->get(), [this, held](void*) {
    const StreamScope scope(this);
    delete held;
  });
}

void DeviceStream::NoteWorkOf(const Node& node) {
  if (!llvm::is_contained(unfinished_, &node)) unfinished_.push_back(&node);
}

Status DeviceStream::AfterWait(const Status& outcome) {
  if (outcome.ok() || unfinished_.empty()) {
    unfinished_.clear();
    return outcome;
  }
  std::string nodes;
  for (const Node* node : unfinished_) nodes += (nodes.empty() ? "" : ", ") + node->Describe();
  const bool is_one = std::exchange(unfinished_, {}).size() == 1;
  return Error(Code::kPlugin, "{}\n         while waiting for the work of {}", outcome.cause(),
               nodes)
      .Fix(is_one ? "check that node's kernel for this device"
                  : "set OPENATC_VERBOSE=1, which waits after each node, to see which it was");
}

StreamScope::StreamScope(DeviceStream* stream) {
  if (stream != nullptr && stream->device().Enter()) entered_ = &stream->device();
}

StreamScope::~StreamScope() {
  if (entered_ != nullptr) entered_->Leave();
}

}  // namespace openatc
