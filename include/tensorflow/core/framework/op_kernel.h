// All that a TensorFlow kernel needs: the classes of the ITEX adapter, under TensorFlow's names.
// They are aliases, so a plugin has no symbol of TensorFlow's, and a process can also hold that.
#pragma once

#include "itex/core/utils/bounds_check.h"
#include "itex/core/utils/op_kernel.h"
#include "itex/core/utils/overflow.h"
#include "tensorflow/core/platform/logging.h"

// NOLINTBEGIN(misc-unused-using-decls, google-build-using-namespace)
namespace tensorflow {

using itex::AllocatorAttributes;
using itex::bfloat16;
using itex::complex128;
using itex::complex64;
using itex::DataType;
using itex::DataTypeSize;
using itex::DataTypeString;
using itex::DataTypeToEnum;
using itex::DataTypeVector;
using itex::DEVICE_CPU;
using itex::DeviceBase;
using itex::DT_INVALID;
using itex::EnumToDataType;
using itex::FastBoundsCheck;
using itex::int16;
using itex::int32;
using itex::int64;
using itex::int8;
using itex::kint32max;
using itex::kint32min;
using itex::kint64max;
using itex::kint64min;
using itex::MultiplyWithoutOverflow;
using itex::mutex;
using itex::mutex_lock;
using itex::OkStatus;
using itex::OpInputList;
using itex::OpKernel;
using itex::OpKernelConstruction;
using itex::OpKernelContext;
using itex::OpOutputList;
using itex::ReadBoolFromEnvVar;
using itex::ReadInt64FromEnvVar;
using itex::ReadStringFromEnvVar;
using itex::Status;
using itex::string;
using itex::StringPiece;
using itex::Tensor;
using itex::TensorShape;
using itex::TensorShapeUtils;
using itex::TTypes;
using itex::uint16;
using itex::uint32;
using itex::uint64;
using itex::uint8;

#define OPENATC_TF_ROW(name, number, onnx, type, size) using itex::DT_##name;
OPENATC_TF_FOR_EACH_TYPE(OPENATC_TF_ROW)
#undef OPENATC_TF_ROW

// In ITEX it is OpenCL.
constexpr const char* DEVICE_GPU = "cuda";

namespace errors {
using namespace itex::errors;
}
namespace gtl {
using namespace itex::gtl;
}
namespace internal {
using itex::internal::SubtleMustCopy;
}
namespace str_util {
using namespace itex::str_util;
}
namespace strings {
using namespace itex::strings;
}
namespace thread {
using itex::thread::ThreadPool;
}

}  // namespace tensorflow

// TensorFlow's headers bring these along, and newer operators use them for their statuses.
namespace absl {

using itex::OkStatus;
using itex::Status;
using itex::strings::StrCat;

#define OPENATC_TF_ERROR(name) \
  static inline Status name##Error(const std::string& text) { return itex::errors::name(text); }
OPENATC_TF_ERROR(FailedPrecondition)
OPENATC_TF_ERROR(Internal)
OPENATC_TF_ERROR(InvalidArgument)
OPENATC_TF_ERROR(NotFound)
OPENATC_TF_ERROR(OutOfRange)
OPENATC_TF_ERROR(ResourceExhausted)
OPENATC_TF_ERROR(Unimplemented)
#undef OPENATC_TF_ERROR

}  // namespace absl
// NOLINTEND(misc-unused-using-decls, google-build-using-namespace)
