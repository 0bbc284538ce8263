// The calls of acl/acl_mdl_aipp.h.
#include <algorithm>
#include <cstring>
#include <memory>

#include "acl/acl_mdl_aipp.h"
#include "compat/acl/aipp/settings.h"
#include "compat/acl/handles.h"
#include "compat/acl/memory.h"

namespace openatc::acl {
namespace {

template <typename Edit>
aclError EditCommon(const char* function, const aclmdlAIPP* aipp, Edit edit) {
  return Call(function, [&] { edit(Find<AippSettings>(aipp)->common); });
}

template <typename Edit>
aclError EditImage(const char* function, const aclmdlAIPP* aipp, uint64_t image, Edit edit) {
  return Call(function, [&] {
    const auto settings = Find<AippSettings>(aipp);
    RequireIndex(image, settings->images.size(), "images");
    edit(settings->images[image]);
  });
}

// `by` says which of the two inputs `index` is.
void Store(uint32_t id, const aclmdlDataset* inputs, size_t index, size_t DynamicAipp::* by,
           const aclmdlAIPP* aipp) {
  const auto signature = FindModel(id)->signature();
  const auto settings = Find<AippSettings>(aipp);
  const auto found = std::ranges::find(signature->aipps, index, by);
  if (found == signature->aipps.end()) {
    throw Refusal(ACL_ERROR_INVALID_PARAM, {"input ", index, " is not one of dynamic AIPP"},
                  "compile with aipp_mode: dynamic, and ask aclmdlGetAippType for the index");
  }
  const DataBuffer buffer = *Find<DataBuffer>(Find<Dataset>(inputs)->at(found->settings).buffer);
  // The settings may be for more images than the model ever takes.
  const size_t bytes = std::min(AippSettings::BufferSize(settings->images.size()),
                                signature->inputs[found->settings].max_bytes);
  if (buffer.size < bytes) {
    throw Refusal(ACL_ERROR_INVALID_PARAM,
                  {"the settings take ", bytes, " bytes, but their buffer has ", buffer.size},
                  "allocate what aclmdlGetInputSizeByIndex gives");
  }
  const auto memory = Pin(buffer.data, bytes, "the settings' buffer");
  std::memcpy(memory.get(), &settings->common, sizeof settings->common);
  std::memcpy(static_cast<char*>(memory.get()) + sizeof settings->common, settings->images.data(),
              bytes - sizeof settings->common);
}

}  // namespace

extern "C" {

aclmdlAIPP* aclmdlCreateAIPP(uint64_t batch) {
  return CallOr<aclmdlAIPP*>(nullptr, __func__, [&] {
    if (batch < 1 || batch > AippSettings::kMaxImages) {
      throw Refusal(ACL_ERROR_INVALID_PARAM, {"the batch is ", batch},
                    Join({"ask for 1 to ", AippSettings::kMaxImages}));
    }
    const auto settings = std::make_shared<AippSettings>();
    settings->common.num_images = batch;
    settings->images.resize(batch);
    return NewHandle<aclmdlAIPP>(settings);
  });
}

aclError aclmdlDestroyAIPP(const aclmdlAIPP* aipp) {
  return Call(__func__, [&] { Release<AippSettings>(aipp); });
}

aclError aclmdlSetAIPPInputFormat(aclmdlAIPP* aipp, aclAippInputFormat format) {
  return EditCommon(__func__, aipp, [&](auto& common) {
    if (format < ACL_YUV420SP_U8 || format > ACL_YUV400_U8) {
      throw Refusal(ACL_ERROR_INVALID_PARAM, {"the format ", format, " is not available"},
                    "use ACL_YUV420SP_U8, ACL_XRGB8888_U8, ACL_RGB888_U8 or ACL_YUV400_U8");
    }
    common.format = format;
  });
}

aclError aclmdlSetAIPPSrcImageSize(aclmdlAIPP* aipp, int32_t width, int32_t height) {
  return EditCommon(__func__, aipp, [&](auto& common) {
    common.width = width;
    common.height = height;
  });
}

aclError aclmdlSetAIPPRbuvSwapSwitch(aclmdlAIPP* aipp, int8_t is_on) {
  return EditCommon(__func__, aipp, [&](auto& common) { common.swaps_channels = is_on != 0; });
}

aclError aclmdlSetAIPPAxSwapSwitch(aclmdlAIPP* aipp, int8_t is_on) {
  return EditCommon(__func__, aipp,
                    [&](auto& common) { common.moves_first_channel_last = is_on != 0; });
}

aclError aclmdlSetAIPPCscParams(aclmdlAIPP* aipp, int8_t is_on, int16_t r0c0, int16_t r0c1,
                                int16_t r0c2, int16_t r1c0, int16_t r1c1, int16_t r1c2,
                                int16_t r2c0, int16_t r2c1, int16_t r2c2, uint8_t output_bias_0,
                                uint8_t output_bias_1, uint8_t output_bias_2, uint8_t input_bias_0,
                                uint8_t input_bias_1, uint8_t input_bias_2) {
  return EditCommon(__func__, aipp, [&](auto& common) {
    common.converts_colors = is_on != 0;
    common.matrix = {{{r0c0, r0c1, r0c2}, {r1c0, r1c1, r1c2}, {r2c0, r2c1, r2c2}}};
    common.output_bias = {output_bias_0, output_bias_1, output_bias_2};
    common.input_bias = {input_bias_0, input_bias_1, input_bias_2};
  });
}

aclError aclmdlSetAIPPCropParams(aclmdlAIPP* aipp, int8_t is_on, int32_t left, int32_t top,
                                 int32_t width, int32_t height, uint64_t image) {
  return EditImage(__func__, aipp, image, [&](auto& own) {
    own.crops = is_on != 0;
    own.across.crop_start = left;
    own.across.crop_size = width;
    own.down.crop_start = top;
    own.down.crop_size = height;
  });
}

aclError aclmdlSetAIPPScfParams(aclmdlAIPP* aipp, int8_t is_on, int32_t /*input_width*/,
                                int32_t /*input_height*/, int32_t /*output_width*/,
                                int32_t /*output_height*/, uint64_t image) {
  return EditImage(__func__, aipp, image, [&](auto& /*own*/) {
    if (is_on == 0) return;
    throw Refusal(ACL_ERROR_API_NOT_SUPPORT, {"dynamic AIPP does not resize"},
                  "resize with acldvppVpcResizeAsync first");
  });
}

aclError aclmdlSetAIPPPaddingParams(aclmdlAIPP* aipp, int8_t is_on, int32_t top, int32_t bottom,
                                    int32_t left, int32_t right, uint64_t image) {
  return EditImage(__func__, aipp, image, [&](auto& own) {
    own.down.pad_before = is_on != 0 ? top : 0;
    own.down.pad_after = is_on != 0 ? bottom : 0;
    own.across.pad_before = is_on != 0 ? left : 0;
    own.across.pad_after = is_on != 0 ? right : 0;
  });
}

aclError aclmdlSetAIPPDtcPixelMean(aclmdlAIPP* aipp, int16_t first, int16_t second, int16_t third,
                                   int16_t fourth, uint64_t image) {
  return EditImage(__func__, aipp, image, [&](auto& own) {
    std::ranges::copy(std::array{first, second, third, fourth}, own.mean.begin());
  });
}

aclError aclmdlSetAIPPDtcPixelMin(aclmdlAIPP* aipp, float first, float second, float third,
                                  float fourth, uint64_t image) {
  return EditImage(__func__, aipp, image,
                   [&](auto& own) { own.min = {first, second, third, fourth}; });
}

aclError aclmdlSetAIPPPixelVarReci(aclmdlAIPP* aipp, float first, float second, float third,
                                   float fourth, uint64_t image) {
  return EditImage(__func__, aipp, image,
                   [&](auto& own) { own.scale = {first, second, third, fourth}; });
}

aclError aclmdlSetInputAIPP(uint32_t id, aclmdlDataset* inputs, size_t index,
                            const aclmdlAIPP* aipp) {
  return Call(__func__, [&] { Store(id, inputs, index, &DynamicAipp::settings, aipp); });
}

aclError aclmdlSetAIPPByInputIndex(uint32_t id, aclmdlDataset* inputs, size_t index,
                                   const aclmdlAIPP* aipp) {
  return Call(__func__, [&] { Store(id, inputs, index, &DynamicAipp::image, aipp); });
}

aclError aclmdlGetAippType(uint32_t id, size_t index, aclmdlInputAippType* type,
                           size_t* settings_index) {
  return Call(__func__, [&] {
    const auto signature = FindModel(id)->signature();
    RequireIndex(index, signature->inputs.size(), "inputs");
    Required(type, "type") = ACL_DATA_WITHOUT_AIPP;
    Required(settings_index, "settings_index") = ACL_INVALID_NODE_INDEX;
    for (const DynamicAipp& aipp : signature->aipps) {
      if (aipp.settings == index) *type = ACL_DYNAMIC_AIPP_NODE;
      if (aipp.image != index) continue;
      *type = ACL_DATA_WITH_DYNAMIC_AIPP;
      *settings_index = aipp.settings;
    }
  });
}

}  // extern "C"
}  // namespace openatc::acl
