/* DVPP's image calls, on the host CPU; docs/dvpp.md explains them. Link with -lacl_dvpp. This
 * header is C99. */
#pragma once

#include "acl/acl.h"
#include "acl/ops/acl_dvpp_types.h"
#include "acl/ops/acl_dvpp_video.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Host memory, zeroed and aligned to 128 bytes. The calls below take any other memory too. */
ACL_FUNC_VISIBILITY aclError acldvppMalloc(void** address, size_t size);
ACL_FUNC_VISIBILITY aclError acldvppFree(void* address);

ACL_FUNC_VISIBILITY acldvppChannelDesc* acldvppCreateChannelDesc(void);
ACL_FUNC_VISIBILITY aclError acldvppDestroyChannelDesc(acldvppChannelDesc* channel);
ACL_FUNC_VISIBILITY uint64_t acldvppGetChannelDescChannelId(const acldvppChannelDesc* channel);
/* Every channel does every kind of work, whatever its mode. */
ACL_FUNC_VISIBILITY aclError acldvppSetChannelDescMode(acldvppChannelDesc* channel, uint32_t mode);
ACL_FUNC_VISIBILITY aclError acldvppCreateChannel(acldvppChannelDesc* channel);
ACL_FUNC_VISIBILITY aclError acldvppDestroyChannel(acldvppChannelDesc* channel);

/* A description names memory, and does not own it. The width stride counts the bytes of a row, and
 * the height stride the rows before the plane of U and V. */
ACL_FUNC_VISIBILITY acldvppPicDesc* acldvppCreatePicDesc(void);
ACL_FUNC_VISIBILITY aclError acldvppDestroyPicDesc(acldvppPicDesc* picture);
ACL_FUNC_VISIBILITY aclError acldvppSetPicDescData(acldvppPicDesc* picture, void* data);
ACL_FUNC_VISIBILITY aclError acldvppSetPicDescSize(acldvppPicDesc* picture, uint32_t bytes);
ACL_FUNC_VISIBILITY aclError acldvppSetPicDescFormat(acldvppPicDesc* picture,
                                                     acldvppPixelFormat format);
ACL_FUNC_VISIBILITY aclError acldvppSetPicDescWidth(acldvppPicDesc* picture, uint32_t width);
ACL_FUNC_VISIBILITY aclError acldvppSetPicDescHeight(acldvppPicDesc* picture, uint32_t height);
ACL_FUNC_VISIBILITY aclError acldvppSetPicDescWidthStride(acldvppPicDesc* picture, uint32_t bytes);
ACL_FUNC_VISIBILITY aclError acldvppSetPicDescHeightStride(acldvppPicDesc* picture, uint32_t rows);
ACL_FUNC_VISIBILITY aclError acldvppSetPicDescRetCode(acldvppPicDesc* picture, uint32_t code);
ACL_FUNC_VISIBILITY void* acldvppGetPicDescData(const acldvppPicDesc* picture);
ACL_FUNC_VISIBILITY uint32_t acldvppGetPicDescSize(const acldvppPicDesc* picture);
ACL_FUNC_VISIBILITY acldvppPixelFormat acldvppGetPicDescFormat(const acldvppPicDesc* picture);
ACL_FUNC_VISIBILITY uint32_t acldvppGetPicDescWidth(const acldvppPicDesc* picture);
ACL_FUNC_VISIBILITY uint32_t acldvppGetPicDescHeight(const acldvppPicDesc* picture);
ACL_FUNC_VISIBILITY uint32_t acldvppGetPicDescWidthStride(const acldvppPicDesc* picture);
ACL_FUNC_VISIBILITY uint32_t acldvppGetPicDescHeightStride(const acldvppPicDesc* picture);
ACL_FUNC_VISIBILITY uint32_t acldvppGetPicDescRetCode(const acldvppPicDesc* picture);

/* A batch owns its descriptions, of which it has 1 to 256. */
ACL_FUNC_VISIBILITY acldvppBatchPicDesc* acldvppCreateBatchPicDesc(uint32_t count);
ACL_FUNC_VISIBILITY aclError acldvppDestroyBatchPicDesc(acldvppBatchPicDesc* batch);
ACL_FUNC_VISIBILITY acldvppPicDesc* acldvppGetPicDesc(acldvppBatchPicDesc* batch, uint32_t index);

/* An area includes all four of its edges. */
ACL_FUNC_VISIBILITY acldvppRoiConfig* acldvppCreateRoiConfig(uint32_t left, uint32_t right,
                                                             uint32_t top, uint32_t bottom);
ACL_FUNC_VISIBILITY aclError acldvppDestroyRoiConfig(acldvppRoiConfig* area);
ACL_FUNC_VISIBILITY aclError acldvppSetRoiConfig(acldvppRoiConfig* area, uint32_t left,
                                                 uint32_t right, uint32_t top, uint32_t bottom);
ACL_FUNC_VISIBILITY aclError acldvppSetRoiConfigLeft(acldvppRoiConfig* area, uint32_t left);
ACL_FUNC_VISIBILITY aclError acldvppSetRoiConfigRight(acldvppRoiConfig* area, uint32_t right);
ACL_FUNC_VISIBILITY aclError acldvppSetRoiConfigTop(acldvppRoiConfig* area, uint32_t top);
ACL_FUNC_VISIBILITY aclError acldvppSetRoiConfigBottom(acldvppRoiConfig* area, uint32_t bottom);

/* The interpolation is 0 or 1 for OpenCV's bilinear, 3 for TensorFlow's, and 2 or 4 for the nearest
 * pixel. Calls without a configuration use 0. */
ACL_FUNC_VISIBILITY acldvppResizeConfig* acldvppCreateResizeConfig(void);
ACL_FUNC_VISIBILITY aclError acldvppDestroyResizeConfig(acldvppResizeConfig* resize);
ACL_FUNC_VISIBILITY aclError acldvppSetResizeConfigInterpolation(acldvppResizeConfig* resize,
                                                                 uint32_t interpolation);
ACL_FUNC_VISIBILITY uint32_t acldvppGetResizeConfigInterpolation(const acldvppResizeConfig* resize);

/* The level is JPEG's quality, up to 100, which is the default and what 0 stands for. */
ACL_FUNC_VISIBILITY acldvppJpegeConfig* acldvppCreateJpegeConfig(void);
ACL_FUNC_VISIBILITY aclError acldvppDestroyJpegeConfig(acldvppJpegeConfig* config);
ACL_FUNC_VISIBILITY aclError acldvppSetJpegeConfigLevel(acldvppJpegeConfig* config, uint32_t level);
ACL_FUNC_VISIBILITY uint32_t acldvppGetJpegeConfigLevel(const acldvppJpegeConfig* config);

/* Any result may be null. The size is that of the upright image. */
ACL_FUNC_VISIBILITY aclError acldvppJpegGetImageInfo(const void* file, uint32_t size,
                                                     uint32_t* width, uint32_t* height,
                                                     int32_t* components);
ACL_FUNC_VISIBILITY aclError acldvppJpegGetImageInfoV2(const void* file, uint32_t size,
                                                       uint32_t* width, uint32_t* height,
                                                       int32_t* components,
                                                       acldvppJpegFormat* format);
ACL_FUNC_VISIBILITY aclError acldvppPngGetImageInfo(const void* file, uint32_t size,
                                                    uint32_t* width, uint32_t* height,
                                                    int32_t* components);
ACL_FUNC_VISIBILITY aclError acldvppJpegPredictDecSize(const void* file, uint32_t size,
                                                       acldvppPixelFormat format, uint32_t* bytes);
ACL_FUNC_VISIBILITY aclError acldvppPngPredictDecSize(const void* file, uint32_t size,
                                                      acldvppPixelFormat format, uint32_t* bytes);
ACL_FUNC_VISIBILITY aclError acldvppJpegPredictEncSize(const acldvppPicDesc* input,
                                                       const acldvppJpegeConfig* config,
                                                       uint32_t* bytes);

/* The calls that take a stream read their descriptions and configurations at once, and the memory
 * when the stream gets to them. aclrtSynchronizeStream reports what fails then, such as a damaged
 * file. */

/* These set the output's width, height and strides. */
ACL_FUNC_VISIBILITY aclError acldvppJpegDecodeAsync(acldvppChannelDesc* channel, const void* file,
                                                    uint32_t size, acldvppPicDesc* output,
                                                    aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppPngDecodeAsync(acldvppChannelDesc* channel, const void* file,
                                                   uint32_t size, acldvppPicDesc* output,
                                                   aclrtStream stream);
/* `*size` is the room at `file`, and becomes the file's length. Keep it until the stream is done.
 */
ACL_FUNC_VISIBILITY aclError acldvppJpegEncodeAsync(acldvppChannelDesc* channel,
                                                    acldvppPicDesc* input, const void* file,
                                                    uint32_t* size, acldvppJpegeConfig* config,
                                                    aclrtStream stream);

/* Each scales the input, or its `crop` area, to the output, or its `paste` area, and converts the
 * format. The rest of the output stays as it is. */
ACL_FUNC_VISIBILITY aclError acldvppVpcResizeAsync(acldvppChannelDesc* channel,
                                                   acldvppPicDesc* input, acldvppPicDesc* output,
                                                   acldvppResizeConfig* resize, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcConvertColorAsync(acldvppChannelDesc* channel,
                                                         acldvppPicDesc* input,
                                                         acldvppPicDesc* output,
                                                         aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcCropAsync(acldvppChannelDesc* channel, acldvppPicDesc* input,
                                                 acldvppPicDesc* output, acldvppRoiConfig* crop,
                                                 aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcCropResizeAsync(
    acldvppChannelDesc* channel, acldvppPicDesc* input, acldvppPicDesc* output,
    acldvppRoiConfig* crop, acldvppResizeConfig* resize, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcCropAndPasteAsync(
    acldvppChannelDesc* channel, acldvppPicDesc* input, acldvppPicDesc* output,
    acldvppRoiConfig* crop, acldvppRoiConfig* paste, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcCropResizePasteAsync(
    acldvppChannelDesc* channel, acldvppPicDesc* input, acldvppPicDesc* output,
    acldvppRoiConfig* crop, acldvppRoiConfig* paste, acldvppResizeConfig* resize,
    aclrtStream stream);

/* Input i of `num_inputs` gives `counts[i]` outputs, in order. There is an area for each output. */
ACL_FUNC_VISIBILITY aclError acldvppVpcBatchCropAsync(
    acldvppChannelDesc* channel, acldvppBatchPicDesc* inputs, uint32_t* counts, uint32_t num_inputs,
    acldvppBatchPicDesc* outputs, acldvppRoiConfig* crops[], aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcBatchCropResizeAsync(
    acldvppChannelDesc* channel, acldvppBatchPicDesc* inputs, uint32_t* counts, uint32_t num_inputs,
    acldvppBatchPicDesc* outputs, acldvppRoiConfig* crops[], acldvppResizeConfig* resize,
    aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcBatchCropAndPasteAsync(
    acldvppChannelDesc* channel, acldvppBatchPicDesc* inputs, uint32_t* counts, uint32_t num_inputs,
    acldvppBatchPicDesc* outputs, acldvppRoiConfig* crops[], acldvppRoiConfig* pastes[],
    aclrtStream stream);
ACL_FUNC_VISIBILITY aclError acldvppVpcBatchCropResizePasteAsync(
    acldvppChannelDesc* channel, acldvppBatchPicDesc* inputs, uint32_t* counts, uint32_t num_inputs,
    acldvppBatchPicDesc* outputs, acldvppRoiConfig* crops[], acldvppRoiConfig* pastes[],
    acldvppResizeConfig* resize, aclrtStream stream);

#ifdef __cplusplus
}
#endif
