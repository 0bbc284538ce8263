// The video calls, all of which fail.
#include "acl/ops/acl_dvpp.h"
#include "compat/acl/call.h"

namespace openatc::acl::dvpp {
namespace {

aclError Refuse(const char* function) {
  return Call(function, [] {
    throw Refusal(ACL_ERROR_API_NOT_SUPPORT, {"OpenATC does not decode or encode video"},
                  "do that with FFmpeg or OpenCV, and pass NV12 frames to DVPP's image calls");
  });
}

// For a call that returns a handle or a number.
template <typename T>
T Nothing(const char* function) {
  Refuse(function);
  return {};
}

}  // namespace

extern "C" {

acldvppStreamDesc* acldvppCreateStreamDesc() { return Nothing<acldvppStreamDesc*>(__func__); }
aclError acldvppDestroyStreamDesc(acldvppStreamDesc*) { return Refuse(__func__); }
aclError acldvppSetStreamDescData(acldvppStreamDesc*, void*) { return Refuse(__func__); }
aclError acldvppSetStreamDescSize(acldvppStreamDesc*, uint32_t) { return Refuse(__func__); }
aclError acldvppSetStreamDescFormat(acldvppStreamDesc*, acldvppStreamFormat) {
  return Refuse(__func__);
}
aclError acldvppSetStreamDescTimestamp(acldvppStreamDesc*, uint64_t) { return Refuse(__func__); }
aclError acldvppSetStreamDescRetCode(acldvppStreamDesc*, uint32_t) { return Refuse(__func__); }
aclError acldvppSetStreamDescEos(acldvppStreamDesc*, uint8_t) { return Refuse(__func__); }
void* acldvppGetStreamDescData(const acldvppStreamDesc*) { return Nothing<void*>(__func__); }
uint32_t acldvppGetStreamDescSize(const acldvppStreamDesc*) { return Nothing<uint32_t>(__func__); }
uint64_t acldvppGetStreamDescTimestamp(const acldvppStreamDesc*) {
  return Nothing<uint64_t>(__func__);
}
uint32_t acldvppGetStreamDescRetCode(const acldvppStreamDesc*) {
  return Nothing<uint32_t>(__func__);
}
uint8_t acldvppGetStreamDescEos(const acldvppStreamDesc*) { return Nothing<uint8_t>(__func__); }

aclvdecChannelDesc* aclvdecCreateChannelDesc() { return Nothing<aclvdecChannelDesc*>(__func__); }
aclError aclvdecDestroyChannelDesc(aclvdecChannelDesc*) { return Refuse(__func__); }
aclError aclvdecSetChannelDescChannelId(aclvdecChannelDesc*, uint32_t) { return Refuse(__func__); }
aclError aclvdecSetChannelDescThreadId(aclvdecChannelDesc*, uint64_t) { return Refuse(__func__); }
aclError aclvdecSetChannelDescCallback(aclvdecChannelDesc*, aclvdecCallback) {
  return Refuse(__func__);
}
aclError aclvdecSetChannelDescEnType(aclvdecChannelDesc*, acldvppStreamFormat) {
  return Refuse(__func__);
}
aclError aclvdecSetChannelDescOutPicFormat(aclvdecChannelDesc*, acldvppPixelFormat) {
  return Refuse(__func__);
}
aclError aclvdecSetChannelDescOutPicWidth(aclvdecChannelDesc*, uint32_t) {
  return Refuse(__func__);
}
aclError aclvdecSetChannelDescOutPicHeight(aclvdecChannelDesc*, uint32_t) {
  return Refuse(__func__);
}
aclError aclvdecSetChannelDescRefFrameNum(aclvdecChannelDesc*, uint32_t) {
  return Refuse(__func__);
}
aclError aclvdecSetChannelDescOutMode(aclvdecChannelDesc*, uint32_t) { return Refuse(__func__); }
aclError aclvdecSetChannelDescBitDepth(aclvdecChannelDesc*, uint32_t) { return Refuse(__func__); }
uint32_t aclvdecGetChannelDescChannelId(const aclvdecChannelDesc*) {
  return Nothing<uint32_t>(__func__);
}
uint32_t aclvdecGetChannelDescOutMode(const aclvdecChannelDesc*) {
  return Nothing<uint32_t>(__func__);
}
aclvdecFrameConfig* aclvdecCreateFrameConfig() { return Nothing<aclvdecFrameConfig*>(__func__); }
aclError aclvdecDestroyFrameConfig(aclvdecFrameConfig*) { return Refuse(__func__); }
aclError aclvdecCreateChannel(aclvdecChannelDesc*) { return Refuse(__func__); }
aclError aclvdecDestroyChannel(aclvdecChannelDesc*) { return Refuse(__func__); }
aclError aclvdecSendFrame(aclvdecChannelDesc*, acldvppStreamDesc*, acldvppPicDesc*,
                          aclvdecFrameConfig*, void*) {
  return Refuse(__func__);
}
aclError aclvdecSendSkippedFrame(aclvdecChannelDesc*, acldvppStreamDesc*, aclvdecFrameConfig*,
                                 void*) {
  return Refuse(__func__);
}

aclvencChannelDesc* aclvencCreateChannelDesc() { return Nothing<aclvencChannelDesc*>(__func__); }
aclError aclvencDestroyChannelDesc(aclvencChannelDesc*) { return Refuse(__func__); }
aclError aclvencSetChannelDescThreadId(aclvencChannelDesc*, uint64_t) { return Refuse(__func__); }
aclError aclvencSetChannelDescCallback(aclvencChannelDesc*, aclvencCallback) {
  return Refuse(__func__);
}
aclError aclvencSetChannelDescEnType(aclvencChannelDesc*, acldvppStreamFormat) {
  return Refuse(__func__);
}
aclError aclvencSetChannelDescPicFormat(aclvencChannelDesc*, acldvppPixelFormat) {
  return Refuse(__func__);
}
aclError aclvencSetChannelDescPicWidth(aclvencChannelDesc*, uint32_t) { return Refuse(__func__); }
aclError aclvencSetChannelDescPicHeight(aclvencChannelDesc*, uint32_t) { return Refuse(__func__); }
aclError aclvencSetChannelDescKeyFrameInterval(aclvencChannelDesc*, uint32_t) {
  return Refuse(__func__);
}
aclError aclvencSetChannelDescRcMode(aclvencChannelDesc*, uint32_t) { return Refuse(__func__); }
aclError aclvencSetChannelDescSrcRate(aclvencChannelDesc*, uint32_t) { return Refuse(__func__); }
aclError aclvencSetChannelDescMaxBitRate(aclvencChannelDesc*, uint32_t) { return Refuse(__func__); }
aclvencFrameConfig* aclvencCreateFrameConfig() { return Nothing<aclvencFrameConfig*>(__func__); }
aclError aclvencDestroyFrameConfig(aclvencFrameConfig*) { return Refuse(__func__); }
aclError aclvencSetFrameConfigForceIFrame(aclvencFrameConfig*, uint8_t) { return Refuse(__func__); }
aclError aclvencSetFrameConfigEos(aclvencFrameConfig*, uint8_t) { return Refuse(__func__); }
uint8_t aclvencGetFrameConfigForceIFrame(const aclvencFrameConfig*) {
  return Nothing<uint8_t>(__func__);
}
uint8_t aclvencGetFrameConfigEos(const aclvencFrameConfig*) { return Nothing<uint8_t>(__func__); }
aclError aclvencCreateChannel(aclvencChannelDesc*) { return Refuse(__func__); }
aclError aclvencDestroyChannel(aclvencChannelDesc*) { return Refuse(__func__); }
aclError aclvencSendFrame(aclvencChannelDesc*, acldvppPicDesc*, void*, aclvencFrameConfig*, void*) {
  return Refuse(__func__);
}

}  // extern "C"
}  // namespace openatc::acl::dvpp
