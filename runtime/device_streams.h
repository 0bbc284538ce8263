// The streams of one session, each opened when a node first needs it.
#pragma once

#include <map>
#include <memory>

#include "register/nodes/device_stream.h"

namespace openatc {

class DeviceStreams {
 public:
  // Null for null, which is the CPU.
  Result<DeviceStream*> On(Device* device) {
    if (device == nullptr) return nullptr;
    if (!streams_.contains(device)) {
      ASSIGN_OR_RETURN(std::unique_ptr<DeviceStream> stream, DeviceStream::Open(*device));
      streams_.emplace(device, std::move(stream));
    }
    return streams_.at(device).get();
  }

  Status CheckProcess() const {
    return streams_.empty() ? OkStatus() : streams_.begin()->first->CheckProcess();
  }

  // Leaves no work queued, so that a fault is reported by the run that caused it.
  Status Finish() {
    Status status;
    for (const auto& [device, stream] : streams_) {
      const Status waited = stream->has_work() ? stream->Wait() : OkStatus();
      if (status.ok()) status = waited;
      stream->buffers().EndRun();
    }
    return status;
  }

 private:
  std::map<Device*, std::unique_ptr<DeviceStream>> streams_;
};

}  // namespace openatc
