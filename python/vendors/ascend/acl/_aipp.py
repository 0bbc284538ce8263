"""The part of `acl.mdl` that sets dynamic AIPP."""

from ctypes import c_int8, c_int16, c_uint8

from acl._binding import Address, Float, Int, Out, Size, UInt32, UInt64, call, value

create_aipp = value("aclmdlCreateAIPP", Address, UInt64)
destroy_aipp = call("aclmdlDestroyAIPP", Address)
set_input_aipp = call("aclmdlSetInputAIPP", UInt32, Address, Size, Address)
set_aipp_by_input_index = call("aclmdlSetAIPPByInputIndex", UInt32, Address, Size, Address)
get_aipp_type = call("aclmdlGetAippType", UInt32, Size, Out(Int), Out(Size))

set_aipp_input_format = call("aclmdlSetAIPPInputFormat", Address, Int)
set_aipp_src_image_size = call("aclmdlSetAIPPSrcImageSize", Address, Int, Int)
set_aipp_rbuv_swap_switch = call("aclmdlSetAIPPRbuvSwapSwitch", Address, c_int8)
set_aipp_ax_swap_switch = call("aclmdlSetAIPPAxSwapSwitch", Address, c_int8)
set_aipp_csc_params = call(
    "aclmdlSetAIPPCscParams", Address, c_int8, *[c_int16] * 9, *[c_uint8] * 6
)

set_aipp_crop_params = call("aclmdlSetAIPPCropParams", Address, c_int8, *[Int] * 4, UInt64)
set_aipp_scf_params = call("aclmdlSetAIPPScfParams", Address, c_int8, *[Int] * 4, UInt64)
set_aipp_padding_params = call("aclmdlSetAIPPPaddingParams", Address, c_int8, *[Int] * 4, UInt64)
set_aipp_dtc_pixel_mean = call("aclmdlSetAIPPDtcPixelMean", Address, *[c_int16] * 4, UInt64)
set_aipp_dtc_pixel_min = call("aclmdlSetAIPPDtcPixelMin", Address, *[Float] * 4, UInt64)
set_aipp_pixel_var_reci = call("aclmdlSetAIPPPixelVarReci", Address, *[Float] * 4, UInt64)
