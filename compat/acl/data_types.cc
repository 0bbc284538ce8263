#include "compat/acl/data_types.h"

#include "openatc/half_types.h"

namespace openatc::acl {
namespace {

struct TypeRow {
  aclDataType acl;
  openatc_dtype runtime;
  size_t size;
  const char* name;
};

constexpr TypeRow kUndefined = {ACL_DT_UNDEFINED, OPENATC_UNDEFINED, 0, "undefined"};
constexpr TypeRow kTypes[] = {
    {ACL_FLOAT, OPENATC_F32, 4, "f32"},     {ACL_FLOAT16, OPENATC_F16, 2, "f16"},
    {ACL_DOUBLE, OPENATC_F64, 8, "f64"},    {ACL_BF16, OPENATC_BF16, 2, "bf16"},
    {ACL_INT8, OPENATC_I8, 1, "i8"},        {ACL_UINT8, OPENATC_U8, 1, "u8"},
    {ACL_INT16, OPENATC_I16, 2, "i16"},     {ACL_UINT16, OPENATC_U16, 2, "u16"},
    {ACL_INT32, OPENATC_I32, 4, "i32"},     {ACL_UINT32, OPENATC_U32, 4, "u32"},
    {ACL_INT64, OPENATC_I64, 8, "i64"},     {ACL_UINT64, OPENATC_U64, 8, "u64"},
    {ACL_COMPLEX64, OPENATC_C64, 8, "c64"}, {ACL_COMPLEX128, OPENATC_C128, 16, "c128"},
    {ACL_BOOL, OPENATC_BOOL, 1, "bool"},
};

template <typename Key>
const TypeRow& RowWith(Key TypeRow::* column, Key key) {
  for (const TypeRow& row : kTypes) {
    if (row.*column == key) return row;
  }
  return kUndefined;
}

}  // namespace

aclDataType ToAclType(openatc_dtype type) { return RowWith(&TypeRow::runtime, type).acl; }
openatc_dtype ToRuntimeType(aclDataType type) { return RowWith(&TypeRow::acl, type).runtime; }
const char* TypeName(aclDataType type) { return RowWith(&TypeRow::acl, type).name; }

extern "C" {

size_t aclDataTypeSize(aclDataType type) { return RowWith(&TypeRow::acl, type).size; }

float aclFloat16ToFloat(aclFloat16 value) { return IeeeHalfFormat::Decode(value); }

aclFloat16 aclFloatToFloat16(float value) { return IeeeHalfFormat::Encode(value); }

}  // extern "C"
}  // namespace openatc::acl
