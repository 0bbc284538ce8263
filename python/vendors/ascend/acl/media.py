"""DVPP: decoding, encoding, cropping and resizing images. The video calls fail."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

from acl import _binding
from acl._binding import Address, Int, Out, Pointer, Size, UInt32, UInt64, array
from openatc import sysconfig

_library = ctypes.CDLL(f"{sysconfig.get_lib_dir()}/libacl_dvpp.so")
_call = functools.partial(_binding.call, source=_library)
_value = functools.partial(_binding.value, source=_library)

dvpp_malloc = _call("acldvppMalloc", Out(Address), Size)
dvpp_free = _call("acldvppFree", Address)

dvpp_create_channel_desc = _value("acldvppCreateChannelDesc", Address)
dvpp_destroy_channel_desc = _call("acldvppDestroyChannelDesc", Address)
dvpp_get_channel_desc_channel_id = _value("acldvppGetChannelDescChannelId", UInt64, Address)
dvpp_set_channel_desc_mode = _call("acldvppSetChannelDescMode", Address, UInt32)
dvpp_create_channel = _call("acldvppCreateChannel", Address)
dvpp_destroy_channel = _call("acldvppDestroyChannel", Address)

dvpp_create_pic_desc = _value("acldvppCreatePicDesc", Address)
dvpp_destroy_pic_desc = _call("acldvppDestroyPicDesc", Address)
dvpp_set_pic_desc_data = _call("acldvppSetPicDescData", Address, Address)
dvpp_set_pic_desc_size = _call("acldvppSetPicDescSize", Address, UInt32)
dvpp_set_pic_desc_format = _call("acldvppSetPicDescFormat", Address, Int)
dvpp_set_pic_desc_width = _call("acldvppSetPicDescWidth", Address, UInt32)
dvpp_set_pic_desc_height = _call("acldvppSetPicDescHeight", Address, UInt32)
dvpp_set_pic_desc_width_stride = _call("acldvppSetPicDescWidthStride", Address, UInt32)
dvpp_set_pic_desc_height_stride = _call("acldvppSetPicDescHeightStride", Address, UInt32)
dvpp_set_pic_desc_ret_code = _call("acldvppSetPicDescRetCode", Address, UInt32)
dvpp_get_pic_desc_data = _value("acldvppGetPicDescData", Address, Address)
dvpp_get_pic_desc_size = _value("acldvppGetPicDescSize", UInt32, Address)
dvpp_get_pic_desc_format = _value("acldvppGetPicDescFormat", Int, Address)
dvpp_get_pic_desc_width = _value("acldvppGetPicDescWidth", UInt32, Address)
dvpp_get_pic_desc_height = _value("acldvppGetPicDescHeight", UInt32, Address)
dvpp_get_pic_desc_width_stride = _value("acldvppGetPicDescWidthStride", UInt32, Address)
dvpp_get_pic_desc_height_stride = _value("acldvppGetPicDescHeightStride", UInt32, Address)
dvpp_get_pic_desc_ret_code = _value("acldvppGetPicDescRetCode", UInt32, Address)

dvpp_create_batch_pic_desc = _value("acldvppCreateBatchPicDesc", Address, UInt32)
dvpp_destroy_batch_pic_desc = _call("acldvppDestroyBatchPicDesc", Address)
dvpp_get_pic_desc = _value("acldvppGetPicDesc", Address, Address, UInt32)

dvpp_create_roi_config = _value("acldvppCreateRoiConfig", Address, *[UInt32] * 4)
dvpp_destroy_roi_config = _call("acldvppDestroyRoiConfig", Address)
dvpp_set_roi_config = _call("acldvppSetRoiConfig", Address, *[UInt32] * 4)
dvpp_set_roi_config_left = _call("acldvppSetRoiConfigLeft", Address, UInt32)
dvpp_set_roi_config_right = _call("acldvppSetRoiConfigRight", Address, UInt32)
dvpp_set_roi_config_top = _call("acldvppSetRoiConfigTop", Address, UInt32)
dvpp_set_roi_config_bottom = _call("acldvppSetRoiConfigBottom", Address, UInt32)

dvpp_create_resize_config = _value("acldvppCreateResizeConfig", Address)
dvpp_destroy_resize_config = _call("acldvppDestroyResizeConfig", Address)
dvpp_set_resize_config_interpolation = _call("acldvppSetResizeConfigInterpolation", Address, UInt32)
dvpp_get_resize_config_interpolation = _value(
    "acldvppGetResizeConfigInterpolation", UInt32, Address
)

dvpp_create_jpege_config = _value("acldvppCreateJpegeConfig", Address)
dvpp_destroy_jpege_config = _call("acldvppDestroyJpegeConfig", Address)
dvpp_set_jpege_config_level = _call("acldvppSetJpegeConfigLevel", Address, UInt32)
dvpp_get_jpege_config_level = _value("acldvppGetJpegeConfigLevel", UInt32, Address)

_FILE = (Address, UInt32)
_INFO = (Out(UInt32), Out(UInt32), Out(Int))
dvpp_jpeg_get_image_info = _call("acldvppJpegGetImageInfo", *_FILE, *_INFO)
dvpp_jpeg_get_image_info_v2 = _call("acldvppJpegGetImageInfoV2", *_FILE, *_INFO, Out(Int))
dvpp_png_get_image_info = _call("acldvppPngGetImageInfo", *_FILE, *_INFO)
dvpp_jpeg_predict_dec_size = _call("acldvppJpegPredictDecSize", *_FILE, Int, Out(UInt32))
dvpp_png_predict_dec_size = _call("acldvppPngPredictDecSize", *_FILE, Int, Out(UInt32))
dvpp_jpeg_predict_enc_size = _call("acldvppJpegPredictEncSize", Address, Address, Out(UInt32))
dvpp_jpeg_decode_async = _call("acldvppJpegDecodeAsync", Address, *_FILE, Address, Address)
dvpp_png_decode_async = _call("acldvppPngDecodeAsync", Address, *_FILE, Address, Address)
dvpp_jpeg_encode_async = _call("acldvppJpegEncodeAsync", *[Address] * 6)

dvpp_vpc_convert_color_async = _call("acldvppVpcConvertColorAsync", *[Address] * 4)
dvpp_vpc_resize_async = _call("acldvppVpcResizeAsync", *[Address] * 5)
dvpp_vpc_crop_async = _call("acldvppVpcCropAsync", *[Address] * 5)
dvpp_vpc_crop_resize_async = _call("acldvppVpcCropResizeAsync", *[Address] * 6)
dvpp_vpc_crop_and_paste_async = _call("acldvppVpcCropAndPasteAsync", *[Address] * 6)
dvpp_vpc_crop_resize_paste_async = _call("acldvppVpcCropResizePasteAsync", *[Address] * 7)


def _batch_call(name: str, num_lists: int, num_handles: int) -> Callable[..., tuple[int, int]]:
    """After the outputs it takes lists of areas, and then handles. It returns the outputs too."""
    ends = [Pointer] * num_lists + [Address] * num_handles
    function = _call(name, Address, Address, Pointer, UInt32, Address, *ends)

    def bound(
        channel: int, inputs: int, counts: Sequence[int], outputs: int, *rest: Any
    ) -> tuple[int, int]:
        # A short list ends in a null area, at which the call stops with an error.
        areas = [array(Address, [*handles, 0]) for handles in rest[:num_lists]]
        first = (channel, inputs, array(UInt32, counts), len(counts), outputs)
        return outputs, function(*first, *areas, *rest[num_lists:])

    return bound


dvpp_vpc_batch_crop_async = _batch_call("acldvppVpcBatchCropAsync", 1, 1)
dvpp_vpc_batch_crop_resize_async = _batch_call("acldvppVpcBatchCropResizeAsync", 1, 2)
dvpp_vpc_batch_crop_and_paste_async = _batch_call("acldvppVpcBatchCropAndPasteAsync", 2, 1)
dvpp_vpc_batch_crop_resize_paste_async = _batch_call("acldvppVpcBatchCropResizePasteAsync", 2, 2)


def _video_call(name: str, num_parameters: int) -> Callable[..., int]:
    """The C function refuses without reading its arguments. It gives an error code, or 0."""
    function = _value(name, ctypes.c_uint8 if "Get" in name else Int, *[Address] * num_parameters)
    return lambda *arguments: function(*[0] * num_parameters)


dvpp_create_stream_desc = _video_call("acldvppCreateStreamDesc", 0)
dvpp_destroy_stream_desc = _video_call("acldvppDestroyStreamDesc", 1)
dvpp_set_stream_desc_data = _video_call("acldvppSetStreamDescData", 2)
dvpp_set_stream_desc_size = _video_call("acldvppSetStreamDescSize", 2)
dvpp_set_stream_desc_format = _video_call("acldvppSetStreamDescFormat", 2)
dvpp_set_stream_desc_timestamp = _video_call("acldvppSetStreamDescTimestamp", 2)
dvpp_set_stream_desc_ret_code = _video_call("acldvppSetStreamDescRetCode", 2)
dvpp_set_stream_desc_eos = _video_call("acldvppSetStreamDescEos", 2)
dvpp_get_stream_desc_data = _video_call("acldvppGetStreamDescData", 1)
dvpp_get_stream_desc_size = _video_call("acldvppGetStreamDescSize", 1)
dvpp_get_stream_desc_timestamp = _video_call("acldvppGetStreamDescTimestamp", 1)
dvpp_get_stream_desc_ret_code = _video_call("acldvppGetStreamDescRetCode", 1)
dvpp_get_stream_desc_eos = _video_call("acldvppGetStreamDescEos", 1)
vdec_create_channel_desc = _video_call("aclvdecCreateChannelDesc", 0)
vdec_destroy_channel_desc = _video_call("aclvdecDestroyChannelDesc", 1)
vdec_set_channel_desc_channel_id = _video_call("aclvdecSetChannelDescChannelId", 2)
vdec_set_channel_desc_thread_id = _video_call("aclvdecSetChannelDescThreadId", 2)
vdec_set_channel_desc_callback = _video_call("aclvdecSetChannelDescCallback", 2)
vdec_set_channel_desc_entype = _video_call("aclvdecSetChannelDescEnType", 2)
vdec_set_channel_desc_out_pic_format = _video_call("aclvdecSetChannelDescOutPicFormat", 2)
vdec_set_channel_desc_out_pic_width = _video_call("aclvdecSetChannelDescOutPicWidth", 2)
vdec_set_channel_desc_out_pic_height = _video_call("aclvdecSetChannelDescOutPicHeight", 2)
vdec_set_channel_desc_ref_frame_num = _video_call("aclvdecSetChannelDescRefFrameNum", 2)
vdec_set_channel_desc_out_mode = _video_call("aclvdecSetChannelDescOutMode", 2)
vdec_set_channel_desc_bit_depth = _video_call("aclvdecSetChannelDescBitDepth", 2)
vdec_get_channel_desc_channel_id = _video_call("aclvdecGetChannelDescChannelId", 1)
vdec_get_channel_desc_out_mode = _video_call("aclvdecGetChannelDescOutMode", 1)
vdec_create_frame_config = _video_call("aclvdecCreateFrameConfig", 0)
vdec_destroy_frame_config = _video_call("aclvdecDestroyFrameConfig", 1)
vdec_create_channel = _video_call("aclvdecCreateChannel", 1)
vdec_destroy_channel = _video_call("aclvdecDestroyChannel", 1)
vdec_send_frame = _video_call("aclvdecSendFrame", 5)
vdec_send_skipped_frame = _video_call("aclvdecSendSkippedFrame", 4)
venc_create_channel_desc = _video_call("aclvencCreateChannelDesc", 0)
venc_destroy_channel_desc = _video_call("aclvencDestroyChannelDesc", 1)
venc_set_channel_desc_thread_id = _video_call("aclvencSetChannelDescThreadId", 2)
venc_set_channel_desc_callback = _video_call("aclvencSetChannelDescCallback", 2)
venc_set_channel_desc_entype = _video_call("aclvencSetChannelDescEnType", 2)
venc_set_channel_desc_pic_format = _video_call("aclvencSetChannelDescPicFormat", 2)
venc_set_channel_desc_pic_width = _video_call("aclvencSetChannelDescPicWidth", 2)
venc_set_channel_desc_pic_height = _video_call("aclvencSetChannelDescPicHeight", 2)
venc_set_channel_desc_key_frame_interval = _video_call("aclvencSetChannelDescKeyFrameInterval", 2)
venc_set_channel_desc_rc_mode = _video_call("aclvencSetChannelDescRcMode", 2)
venc_set_channel_desc_src_rate = _video_call("aclvencSetChannelDescSrcRate", 2)
venc_set_channel_desc_max_bit_rate = _video_call("aclvencSetChannelDescMaxBitRate", 2)
venc_create_frame_config = _video_call("aclvencCreateFrameConfig", 0)
venc_destroy_frame_config = _video_call("aclvencDestroyFrameConfig", 1)
venc_set_frame_config_force_i_frame = _video_call("aclvencSetFrameConfigForceIFrame", 2)
venc_set_frame_config_eos = _video_call("aclvencSetFrameConfigEos", 2)
venc_get_frame_config_force_i_frame = _video_call("aclvencGetFrameConfigForceIFrame", 1)
venc_get_frame_config_eos = _video_call("aclvencGetFrameConfigEos", 1)
venc_create_channel = _video_call("aclvencCreateChannel", 1)
venc_destroy_channel = _video_call("aclvencDestroyChannel", 1)
venc_send_frame = _video_call("aclvencSendFrame", 5)
