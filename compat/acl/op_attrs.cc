// The calls that fill an aclopAttr.
#include <span>

#include "acl/acl_op.h"
#include "compat/acl/call.h"
#include "compat/acl/handles.h"
#include "compat/acl/single_op.h"

namespace openatc::acl {
namespace {

template <typename T>
std::span<const T> ListOf(int count, const T* values) {
  if (count < 0) throw Refusal(ACL_ERROR_INVALID_PARAM, {"a count is ", count}, "give 0 or more");
  if (count > 0) RequirePointer(values, "a list");
  return {values, static_cast<size_t>(count)};
}

void Append(AttrValue& list, int64_t item) { list.ints.push_back(item); }
void Append(AttrValue& list, uint8_t flag) { list.ints.push_back(flag != 0 ? 1 : 0); }
void Append(AttrValue& list, aclDataType type) { list.ints.push_back(type); }
void Append(AttrValue& list, float item) { list.floats.push_back(item); }
void Append(AttrValue& list, const char* item) {
  list.strings.emplace_back(&Required(item, "a string"));
}

void Store(aclopAttr* attrs, const char* name, const AttrValue& value) {
  Find<OpAttrs>(attrs)->values[&Required(name, "name")] = value;
}

template <typename T>
aclError SetList(const char* function, const char* type, aclopAttr* attrs, const char* name,
                 int count, const T* values) {
  return Call(function, [&] {
    AttrValue list = {type};
    for (const T item : ListOf(count, values)) Append(list, item);
    Store(attrs, name, list);
  });
}

}  // namespace

extern "C" {

aclopAttr* aclopCreateAttr() {
  return CallOr<aclopAttr*>(nullptr, __func__,
                            [] { return NewHandle<aclopAttr>(std::make_shared<OpAttrs>()); });
}

void aclopDestroyAttr(const aclopAttr* attrs) {
  if (attrs != nullptr) Call(__func__, [&] { Release<OpAttrs>(attrs); });
}

aclError aclopSetAttrBool(aclopAttr* attrs, const char* name, uint8_t value) {
  return SetList(__func__, "bool", attrs, name, 1, &value);
}

aclError aclopSetAttrInt(aclopAttr* attrs, const char* name, int64_t value) {
  return SetList(__func__, "int", attrs, name, 1, &value);
}

aclError aclopSetAttrFloat(aclopAttr* attrs, const char* name, float value) {
  return SetList(__func__, "float", attrs, name, 1, &value);
}

aclError aclopSetAttrString(aclopAttr* attrs, const char* name, const char* value) {
  return SetList(__func__, "string", attrs, name, 1, &value);
}

aclError aclopSetAttrDataType(aclopAttr* attrs, const char* name, aclDataType value) {
  return SetList(__func__, "data_type", attrs, name, 1, &value);
}

aclError aclopSetAttrListBool(aclopAttr* attrs, const char* name, int count,
                              const uint8_t* values) {
  return SetList(__func__, "list_bool", attrs, name, count, values);
}

aclError aclopSetAttrListInt(aclopAttr* attrs, const char* name, int count, const int64_t* values) {
  return SetList(__func__, "list_int", attrs, name, count, values);
}

aclError aclopSetAttrListFloat(aclopAttr* attrs, const char* name, int count, const float* values) {
  return SetList(__func__, "list_float", attrs, name, count, values);
}

aclError aclopSetAttrListString(aclopAttr* attrs, const char* name, int count,
                                const char** values) {
  return SetList(__func__, "list_string", attrs, name, count, values);
}

aclError aclopSetAttrListDataType(aclopAttr* attrs, const char* name, int count,
                                  const aclDataType* values) {
  return SetList(__func__, "list_data_type", attrs, name, count, values);
}

aclError aclopSetAttrListListInt(aclopAttr* attrs, const char* name, int num_lists,
                                 const int* counts, const int64_t* const values[]) {
  return Call(__func__, [&] {
    const auto lengths = ListOf(num_lists, counts);
    const auto lists = ListOf(num_lists, values);
    AttrValue flat = {"list_list_int"};
    for (size_t i = 0; i < lists.size(); ++i) {
      flat.ints.push_back(lengths[i]);
      for (const int64_t item : ListOf(lengths[i], lists[i])) flat.ints.push_back(item);
    }
    Store(attrs, name, flat);
  });
}

}  // extern "C"
}  // namespace openatc::acl
