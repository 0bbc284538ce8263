// The calls that crop, resize and paste.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "acl/ops/acl_dvpp.h"
#include "compat/acl/dvpp/picture.h"
#include "compat/acl/handles.h"

namespace openatc::acl::dvpp {
namespace {

// The strides of an output that has none are its size, rounded up to this.
constexpr Size kStrideAlignment = {16, 2};

// An absent area is the whole picture. A null one is an error.
using OptionalRoi = std::optional<const acldvppRoiConfig*>;

struct Step {
  Picture input;
  Area crop;
  Picture output;
  Area paste;
};

// An output without a size gets that of the crop.
PictureDesc Completed(PictureDesc desc, Size crop) {
  if (desc.width == 0 || desc.height == 0) {
    desc.width = crop.width;
    desc.height = crop.height;
  }
  if (std::max(desc.width, desc.height) > kMaxSide) return desc;
  if (desc.width_stride == 0) {
    desc.width_stride = RoundUp(static_cast<int>(desc.width), kStrideAlignment.width) *
                        PixelFormat::Of(desc.format).pixel_bytes();
  }
  if (desc.height_stride == 0) {
    desc.height_stride = RoundUp(static_cast<int>(desc.height), kStrideAlignment.height);
  }
  return desc;
}

Step PlanStep(const acldvppPicDesc* input, acldvppPicDesc* output, OptionalRoi crop = {},
              OptionalRoi paste = {}) {
  const Picture from(*Find<PictureDesc>(input), "the input");
  const Area source = crop ? from.Locate(*Find<RoiConfig>(*crop), "the crop area") : from.whole();
  const auto given = Find<PictureDesc>(output);
  const PictureDesc desc = Completed(*given, source.size);
  const Picture to(desc, "the output");
  const Area target = paste ? to.Locate(*Find<RoiConfig>(*paste), "the paste area") : to.whole();
  if (desc != *given) *given = desc;
  return {from, source, to, target};
}

std::vector<Step> PlanBatch(const acldvppBatchPicDesc* inputs, const uint32_t* counts,
                            uint32_t num_inputs, const acldvppBatchPicDesc* outputs,
                            acldvppRoiConfig* const* crops,
                            std::optional<acldvppRoiConfig* const*> pastes = {}) {
  const auto from = Find<Batch>(inputs);
  const auto to = Find<Batch>(outputs);
  RequirePointer(counts, "the list of counts");
  RequirePointer(static_cast<const void*>(crops), "the list of crop areas");
  if (pastes) RequirePointer(static_cast<const void*>(*pastes), "the list of paste areas");
  if (num_inputs == 0 || num_inputs > from->pictures.size()) {
    throw Refusal(ACL_ERROR_INVALID_PARAM,
                  {"there are ", num_inputs, " counts, for ", from->pictures.size(), " inputs"},
                  "give a count for each input");
  }
  uint64_t total = 0;
  for (uint32_t i = 0; i < num_inputs; ++i) total += counts[i];
  if (total > to->pictures.size()) {
    throw Refusal(ACL_ERROR_INVALID_PARAM,
                  {"the counts add up to ", total, ", for ", to->pictures.size(), " outputs"},
                  "give each crop an output");
  }
  std::vector<Step> steps;
  for (uint32_t i = 0; i < num_inputs; ++i) {
    for (uint32_t j = 0; j < counts[i]; ++j) {
      const size_t k = steps.size();
      steps.push_back(PlanStep(from->pictures[i], to->pictures[k], crops[k],
                               pastes ? OptionalRoi((*pastes)[k]) : std::nullopt));
    }
  }
  return steps;
}

// The body of each call. `plan` gives a list of steps.
template <typename Plan>
aclError Process(const char* function, const acldvppChannelDesc* channel, aclrtStream stream,
                 std::optional<const acldvppResizeConfig*> resize, Plan plan) {
  return Call(function, [&] {
    const ResizeConfig config = resize ? *Find<ResizeConfig>(*resize) : ResizeConfig();
    Submit(function, channel, stream, [config, steps = std::vector<Step>{plan()}] {
      for (const Step& step : steps) {
        step.output.Write(step.input.Read(step.crop), step.paste, config.interpolation);
      }
    });
  });
}

}  // namespace

extern "C" {

aclError acldvppVpcResizeAsync(acldvppChannelDesc* channel, acldvppPicDesc* input,
                               acldvppPicDesc* output, acldvppResizeConfig* resize,
                               aclrtStream stream) {
  return Process(__func__, channel, stream, resize, [&] { return PlanStep(input, output); });
}

aclError acldvppVpcConvertColorAsync(acldvppChannelDesc* channel, acldvppPicDesc* input,
                                     acldvppPicDesc* output, aclrtStream stream) {
  return Process(__func__, channel, stream, {}, [&] { return PlanStep(input, output); });
}

aclError acldvppVpcCropAsync(acldvppChannelDesc* channel, acldvppPicDesc* input,
                             acldvppPicDesc* output, acldvppRoiConfig* crop, aclrtStream stream) {
  return Process(__func__, channel, stream, {}, [&] { return PlanStep(input, output, crop); });
}

aclError acldvppVpcCropResizeAsync(acldvppChannelDesc* channel, acldvppPicDesc* input,
                                   acldvppPicDesc* output, acldvppRoiConfig* crop,
                                   acldvppResizeConfig* resize, aclrtStream stream) {
  return Process(__func__, channel, stream, resize, [&] { return PlanStep(input, output, crop); });
}

aclError acldvppVpcCropAndPasteAsync(acldvppChannelDesc* channel, acldvppPicDesc* input,
                                     acldvppPicDesc* output, acldvppRoiConfig* crop,
                                     acldvppRoiConfig* paste, aclrtStream stream) {
  return Process(__func__, channel, stream, {},
                 [&] { return PlanStep(input, output, crop, paste); });
}

aclError acldvppVpcCropResizePasteAsync(acldvppChannelDesc* channel, acldvppPicDesc* input,
                                        acldvppPicDesc* output, acldvppRoiConfig* crop,
                                        acldvppRoiConfig* paste, acldvppResizeConfig* resize,
                                        aclrtStream stream) {
  return Process(__func__, channel, stream, resize,
                 [&] { return PlanStep(input, output, crop, paste); });
}

aclError acldvppVpcBatchCropAsync(acldvppChannelDesc* channel, acldvppBatchPicDesc* inputs,
                                  uint32_t* counts, uint32_t num_inputs,
                                  acldvppBatchPicDesc* outputs, acldvppRoiConfig* crops[],
                                  aclrtStream stream) {
  return Process(__func__, channel, stream, {},
                 [&] { return PlanBatch(inputs, counts, num_inputs, outputs, crops); });
}

aclError acldvppVpcBatchCropResizeAsync(acldvppChannelDesc* channel, acldvppBatchPicDesc* inputs,
                                        uint32_t* counts, uint32_t num_inputs,
                                        acldvppBatchPicDesc* outputs, acldvppRoiConfig* crops[],
                                        acldvppResizeConfig* resize, aclrtStream stream) {
  return Process(__func__, channel, stream, resize,
                 [&] { return PlanBatch(inputs, counts, num_inputs, outputs, crops); });
}

aclError acldvppVpcBatchCropAndPasteAsync(acldvppChannelDesc* channel, acldvppBatchPicDesc* inputs,
                                          uint32_t* counts, uint32_t num_inputs,
                                          acldvppBatchPicDesc* outputs, acldvppRoiConfig* crops[],
                                          acldvppRoiConfig* pastes[], aclrtStream stream) {
  return Process(__func__, channel, stream, {},
                 [&] { return PlanBatch(inputs, counts, num_inputs, outputs, crops, pastes); });
}

aclError acldvppVpcBatchCropResizePasteAsync(acldvppChannelDesc* channel,
                                             acldvppBatchPicDesc* inputs, uint32_t* counts,
                                             uint32_t num_inputs, acldvppBatchPicDesc* outputs,
                                             acldvppRoiConfig* crops[], acldvppRoiConfig* pastes[],
                                             acldvppResizeConfig* resize, aclrtStream stream) {
  return Process(__func__, channel, stream, resize,
                 [&] { return PlanBatch(inputs, counts, num_inputs, outputs, crops, pastes); });
}

}  // extern "C"
}  // namespace openatc::acl::dvpp
