// The calls that allocate, and that make and fill descriptions.
#include "compat/acl/dvpp/descriptions.h"

#include <atomic>
#include <memory>
#include <utility>

#include "acl/ops/acl_dvpp.h"
#include "compat/acl/context.h"
#include "compat/acl/handles.h"
#include "compat/acl/memory.h"

namespace openatc::acl::dvpp {
namespace {

constexpr size_t kAddressAlignment = 128;
constexpr uint32_t kMaxBatch = 256;

struct Channel {
  static constexpr char kKind[] = "channel description";
  uint64_t id = 0;  // 0 unless the channel is open
};

std::shared_ptr<Channel> FindOpenChannel(const acldvppChannelDesc* handle) {
  std::shared_ptr<Channel> channel = Find<Channel>(handle);
  if (channel->id != 0) return channel;
  throw Refusal(ACL_ERROR_INVALID_PARAM, {"the channel was destroyed, or never created"},
                "call acldvppCreateChannel first");
}

void RequireAtMost(uint32_t value, uint32_t limit, const char* name) {
  if (value <= limit) return;
  throw Refusal(ACL_ERROR_INVALID_PARAM, {name, " is ", value}, Join({"keep it to ", limit}));
}

template <typename Handle, typename T>
Handle* Create(const char* function, const T& object) {
  return CallOr<Handle*>(nullptr, function,
                         [&] { return NewHandle<Handle>(std::make_shared<T>(object)); });
}

template <typename T>
aclError Destroy(const char* function, const void* handle) {
  return Call(function, [&] { Release<T>(handle); });
}

template <typename T, typename Field>
aclError Set(const char* function, const void* handle, Field T::* field, Field value) {
  return Call(function, [&] { *Find<T>(handle).*field = value; });
}

aclError SetSide(const char* function, const acldvppPicDesc* handle, uint32_t PictureDesc::* side,
                 uint32_t pixels) {
  return Call(function, [&] {
    const auto picture = Find<PictureDesc>(handle);
    *picture.*side = pixels;
    picture->has_decoders_size = false;
  });
}

template <typename T, typename Field>
Field Get(const char* function, const void* handle, Field T::* field) {
  return CallOr(Field(), function, [&] { return *Find<T>(handle).*field; });
}

}  // namespace

void Submit(const char* function, const acldvppChannelDesc* channel, aclrtStream stream,
            std::function<void()> work) {
  FindOpenChannel(channel);
  FindStream(stream)->Submit(function, std::move(work));
}

extern "C" {

aclError acldvppMalloc(void** address, size_t size) {
  return Call(__func__, [&] { AllocateInto(address, size, kAddressAlignment); });
}

aclError acldvppFree(void* address) {
  return Call(__func__, [&] { Free(address); });
}

acldvppChannelDesc* acldvppCreateChannelDesc() {
  return Create<acldvppChannelDesc>(__func__, Channel());
}

aclError acldvppDestroyChannelDesc(acldvppChannelDesc* channel) {
  return Destroy<Channel>(__func__, channel);
}

uint64_t acldvppGetChannelDescChannelId(const acldvppChannelDesc* channel) {
  return Get(__func__, channel, &Channel::id);
}

aclError acldvppSetChannelDescMode(acldvppChannelDesc* channel, uint32_t mode) {
  return Call(__func__, [&] {
    Find<Channel>(channel);
    RequireAtMost(mode,
                  DVPP_CHNMODE_VPC | DVPP_CHNMODE_JPEGD | DVPP_CHNMODE_JPEGE | DVPP_CHNMODE_PNGD,
                  "the mode");
  });
}

aclError acldvppCreateChannel(acldvppChannelDesc* channel) {
  static constinit std::atomic<uint64_t> last_id = 0;
  return Call(__func__, [&] {
    RequireContext();
    Find<Channel>(channel)->id = ++last_id;
  });
}

aclError acldvppDestroyChannel(acldvppChannelDesc* channel) {
  return Call(__func__, [&] { FindOpenChannel(channel)->id = 0; });
}

acldvppPicDesc* acldvppCreatePicDesc() { return Create<acldvppPicDesc>(__func__, PictureDesc()); }

aclError acldvppDestroyPicDesc(acldvppPicDesc* picture) {
  return Destroy<PictureDesc>(__func__, picture);
}

aclError acldvppSetPicDescData(acldvppPicDesc* picture, void* data) {
  return Set(__func__, picture, &PictureDesc::data, data);
}

aclError acldvppSetPicDescSize(acldvppPicDesc* picture, uint32_t bytes) {
  return Set(__func__, picture, &PictureDesc::size, bytes);
}

aclError acldvppSetPicDescFormat(acldvppPicDesc* picture, acldvppPixelFormat format) {
  return Set(__func__, picture, &PictureDesc::format, format);
}

aclError acldvppSetPicDescWidth(acldvppPicDesc* picture, uint32_t width) {
  return SetSide(__func__, picture, &PictureDesc::width, width);
}

aclError acldvppSetPicDescHeight(acldvppPicDesc* picture, uint32_t height) {
  return SetSide(__func__, picture, &PictureDesc::height, height);
}

aclError acldvppSetPicDescWidthStride(acldvppPicDesc* picture, uint32_t bytes) {
  return Set(__func__, picture, &PictureDesc::width_stride, bytes);
}

aclError acldvppSetPicDescHeightStride(acldvppPicDesc* picture, uint32_t rows) {
  return Set(__func__, picture, &PictureDesc::height_stride, rows);
}

aclError acldvppSetPicDescRetCode(acldvppPicDesc* picture, uint32_t code) {
  return Set(__func__, picture, &PictureDesc::return_code, code);
}

void* acldvppGetPicDescData(const acldvppPicDesc* picture) {
  return Get(__func__, picture, &PictureDesc::data);
}

uint32_t acldvppGetPicDescSize(const acldvppPicDesc* picture) {
  return Get(__func__, picture, &PictureDesc::size);
}

acldvppPixelFormat acldvppGetPicDescFormat(const acldvppPicDesc* picture) {
  return Get(__func__, picture, &PictureDesc::format);
}

uint32_t acldvppGetPicDescWidth(const acldvppPicDesc* picture) {
  return Get(__func__, picture, &PictureDesc::width);
}

uint32_t acldvppGetPicDescHeight(const acldvppPicDesc* picture) {
  return Get(__func__, picture, &PictureDesc::height);
}

uint32_t acldvppGetPicDescWidthStride(const acldvppPicDesc* picture) {
  return Get(__func__, picture, &PictureDesc::width_stride);
}

uint32_t acldvppGetPicDescHeightStride(const acldvppPicDesc* picture) {
  return Get(__func__, picture, &PictureDesc::height_stride);
}

uint32_t acldvppGetPicDescRetCode(const acldvppPicDesc* picture) {
  return Get(__func__, picture, &PictureDesc::return_code);
}

acldvppBatchPicDesc* acldvppCreateBatchPicDesc(uint32_t count) {
  return CallOr<acldvppBatchPicDesc*>(nullptr, __func__, [&] {
    if (count < 1 || count > kMaxBatch) {
      throw Refusal(ACL_ERROR_INVALID_PARAM, {"the count is ", count},
                    Join({"ask for 1 to ", kMaxBatch}));
    }
    const auto batch = std::make_shared<Batch>();
    while (batch->pictures.size() < count) {
      batch->pictures.push_back(NewHandle<acldvppPicDesc>(std::make_shared<PictureDesc>()));
    }
    return NewHandle<acldvppBatchPicDesc>(batch);
  });
}

aclError acldvppDestroyBatchPicDesc(acldvppBatchPicDesc* batch) {
  return Call(__func__, [&] {
    const auto released = Release<Batch>(batch);
    for (const auto* picture : released->pictures) TryFind<PictureDesc>(picture, /*remove=*/true);
  });
}

acldvppPicDesc* acldvppGetPicDesc(acldvppBatchPicDesc* batch, uint32_t index) {
  return CallOr<acldvppPicDesc*>(nullptr, __func__, [&] {
    const auto found = Find<Batch>(batch);
    RequireIndex(index, found->pictures.size(), "pictures");
    return found->pictures[index];
  });
}

acldvppRoiConfig* acldvppCreateRoiConfig(uint32_t left, uint32_t right, uint32_t top,
                                         uint32_t bottom) {
  return Create<acldvppRoiConfig>(__func__, RoiConfig{left, right, top, bottom});
}

aclError acldvppDestroyRoiConfig(acldvppRoiConfig* area) {
  return Destroy<RoiConfig>(__func__, area);
}

aclError acldvppSetRoiConfig(acldvppRoiConfig* area, uint32_t left, uint32_t right, uint32_t top,
                             uint32_t bottom) {
  return Call(__func__, [&] { *Find<RoiConfig>(area) = {left, right, top, bottom}; });
}

aclError acldvppSetRoiConfigLeft(acldvppRoiConfig* area, uint32_t left) {
  return Set(__func__, area, &RoiConfig::left, left);
}

aclError acldvppSetRoiConfigRight(acldvppRoiConfig* area, uint32_t right) {
  return Set(__func__, area, &RoiConfig::right, right);
}

aclError acldvppSetRoiConfigTop(acldvppRoiConfig* area, uint32_t top) {
  return Set(__func__, area, &RoiConfig::top, top);
}

aclError acldvppSetRoiConfigBottom(acldvppRoiConfig* area, uint32_t bottom) {
  return Set(__func__, area, &RoiConfig::bottom, bottom);
}

acldvppResizeConfig* acldvppCreateResizeConfig() {
  return Create<acldvppResizeConfig>(__func__, ResizeConfig());
}

aclError acldvppDestroyResizeConfig(acldvppResizeConfig* resize) {
  return Destroy<ResizeConfig>(__func__, resize);
}

aclError acldvppSetResizeConfigInterpolation(acldvppResizeConfig* resize, uint32_t interpolation) {
  return Call(__func__, [&] {
    RequireAtMost(interpolation, static_cast<uint32_t>(Interpolation::kTensorFlowNearest),
                  "the interpolation");
    Find<ResizeConfig>(resize)->interpolation = static_cast<Interpolation>(interpolation);
  });
}

uint32_t acldvppGetResizeConfigInterpolation(const acldvppResizeConfig* resize) {
  return static_cast<uint32_t>(Get(__func__, resize, &ResizeConfig::interpolation));
}

acldvppJpegeConfig* acldvppCreateJpegeConfig() {
  return Create<acldvppJpegeConfig>(__func__, JpegConfig());
}

aclError acldvppDestroyJpegeConfig(acldvppJpegeConfig* config) {
  return Destroy<JpegConfig>(__func__, config);
}

aclError acldvppSetJpegeConfigLevel(acldvppJpegeConfig* config, uint32_t level) {
  return Call(__func__, [&] {
    RequireAtMost(level, JpegConfig::kBestLevel, "the level");
    Find<JpegConfig>(config)->level = level;
  });
}

uint32_t acldvppGetJpegeConfigLevel(const acldvppJpegeConfig* config) {
  return Get(__func__, config, &JpegConfig::level);
}

}  // extern "C"
}  // namespace openatc::acl::dvpp
