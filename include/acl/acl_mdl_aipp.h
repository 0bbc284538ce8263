/* Dynamic AIPP: preprocessing whose settings the program chooses for each run. acl.h includes this
 * header, which is C99. docs/dvpp.md explains the steps. */
#pragma once

#include "acl/acl_mdl.h"

/* The input whose buffer holds the settings. If there are several, each name ends in "_N", where N
 * is the index of the image's input. */
#define ACL_DYNAMIC_AIPP_NAME "ascend_dynamic_aipp_data"
#define ACL_INVALID_NODE_INDEX 0xFFFFFFFF

typedef struct aclmdlAIPP aclmdlAIPP;

typedef enum {
  ACL_YUV420SP_U8 = 1,
  ACL_XRGB8888_U8 = 2,
  ACL_RGB888_U8 = 3,
  ACL_YUV400_U8 = 4,
  ACL_AIPP_RESERVED = 0xFFFF
} aclAippInputFormat;

typedef enum {
  ACL_DATA_WITHOUT_AIPP = 0,
  ACL_DATA_WITH_STATIC_AIPP,
  ACL_DATA_WITH_DYNAMIC_AIPP,
  ACL_DYNAMIC_AIPP_NODE
} aclmdlInputAippType;

#ifdef __cplusplus
extern "C" {
#endif

/* `batch` is at least the number of images in a run, and at most 4096. */
ACL_FUNC_VISIBILITY aclmdlAIPP* aclmdlCreateAIPP(uint64_t batch);
ACL_FUNC_VISIBILITY aclError aclmdlDestroyAIPP(const aclmdlAIPP* aipp);

/* For all images. The format and the size are required. */
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPInputFormat(aclmdlAIPP* aipp, aclAippInputFormat format);
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPSrcImageSize(aclmdlAIPP* aipp, int32_t width,
                                                       int32_t height);
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPRbuvSwapSwitch(aclmdlAIPP* aipp, int8_t is_on);
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPAxSwapSwitch(aclmdlAIPP* aipp, int8_t is_on);
/* The matrix is in 256ths. */
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPCscParams(aclmdlAIPP* aipp, int8_t is_on, int16_t r0c0,
                                                    int16_t r0c1, int16_t r0c2, int16_t r1c0,
                                                    int16_t r1c1, int16_t r1c2, int16_t r2c0,
                                                    int16_t r2c1, int16_t r2c2,
                                                    uint8_t output_bias_0, uint8_t output_bias_1,
                                                    uint8_t output_bias_2, uint8_t input_bias_0,
                                                    uint8_t input_bias_1, uint8_t input_bias_2);

/* For one image of the batch. */
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPCropParams(aclmdlAIPP* aipp, int8_t is_on, int32_t left,
                                                     int32_t top, int32_t width, int32_t height,
                                                     uint64_t image);
/* Resizing cannot be switched on, as on the hardware. */
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPScfParams(aclmdlAIPP* aipp, int8_t is_on,
                                                    int32_t input_width, int32_t input_height,
                                                    int32_t output_width, int32_t output_height,
                                                    uint64_t image);
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPPaddingParams(aclmdlAIPP* aipp, int8_t is_on, int32_t top,
                                                        int32_t bottom, int32_t left, int32_t right,
                                                        uint64_t image);
/* The model gets (pixel - mean - min) * var_reci, with a number for each channel. */
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPDtcPixelMean(aclmdlAIPP* aipp, int16_t first,
                                                       int16_t second, int16_t third,
                                                       int16_t fourth, uint64_t image);
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPDtcPixelMin(aclmdlAIPP* aipp, float first, float second,
                                                      float third, float fourth, uint64_t image);
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPPixelVarReci(aclmdlAIPP* aipp, float first, float second,
                                                       float third, float fourth, uint64_t image);

/* Copies the settings into the dataset's buffer `index`, which is that of ACL_DYNAMIC_AIPP_NAME. */
ACL_FUNC_VISIBILITY aclError aclmdlSetInputAIPP(uint32_t id, aclmdlDataset* inputs, size_t index,
                                                const aclmdlAIPP* aipp);
/* The same, where `index` is that of the image's input. */
ACL_FUNC_VISIBILITY aclError aclmdlSetAIPPByInputIndex(uint32_t id, aclmdlDataset* inputs,
                                                       size_t index, const aclmdlAIPP* aipp);
/* `settings_index` is ACL_INVALID_NODE_INDEX unless the input has dynamic AIPP. Static AIPP is a
 * part of the model, and counts as none. */
ACL_FUNC_VISIBILITY aclError aclmdlGetAippType(uint32_t id, size_t index, aclmdlInputAippType* type,
                                               size_t* settings_index);

#ifdef __cplusplus
}
#endif
