// The spec strings of attributes that convolutions and pools share.
#pragma once

inline const char* GetConvnetDataFormatAttrString() {
  return "data_format: {'NHWC', 'NCHW'} = 'NHWC'";
}
inline const char* GetConvnet3dDataFormatAttrString() {
  return "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'";
}
inline const char* GetPaddingAttrString() { return "padding: {'SAME', 'VALID'}"; }
inline const char* GetPaddingAttrStringWithExplicit() {
  return "padding: {'SAME', 'VALID', 'EXPLICIT'}";
}
inline const char* GetExplicitPaddingsAttrString() { return "explicit_paddings: list(int) = []"; }
