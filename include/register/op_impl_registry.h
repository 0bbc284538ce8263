// IMPL_OP, which registers an operator's shape and type rules as plain functions:
//
//   IMPL_OP(Scale).InferShape(ScaleShape).InferDataType(ScaleType);
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>

#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "graph/ge_error_codes.h"

namespace gert {

// Tiling is for an NPU: such functions are accepted and never called.
class TilingContext;

// Each call takes effect at once.
class OPENATC_PLUGIN_API OpImplRegister {
 public:
  using InferShapeKernelFunc = uint32_t (*)(InferShapeContext*);
  using InferDataTypeKernelFunc = uint32_t (*)(InferDataTypeContext*);

  explicit OpImplRegister(ge::NameRef type) : type_(type.c_str()) {}

  OpImplRegister& InferShape(InferShapeKernelFunc function);
  OpImplRegister& InferDataType(InferDataTypeKernelFunc function);
  // The ports whose values the shape rule reads. It is not called until they are known.
  OpImplRegister& InputsDataDependency(std::initializer_list<int32_t> ir_indices);
  OpImplRegister& Tiling(uint32_t (* /*function*/)(TilingContext*)) { return *this; }

 private:
  ge::AscendString type_;
};

}  // namespace gert

#define IMPL_OP(type) OPENATC_REGISTRAR(::gert::OpImplRegister) = ::gert::OpImplRegister(#type)
#define IMPL_OP_INFERSHAPE(type) IMPL_OP(type)
