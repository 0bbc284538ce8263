// The calls that read an aclmdlDesc.
#include <algorithm>
#include <span>

#include "acl/acl_mdl.h"
#include "compat/acl/call.h"
#include "compat/acl/handles.h"
#include "compat/acl/model.h"

namespace openatc::acl {
namespace {

struct ModelDesc {
  static constexpr char kKind[] = "model description";
  std::shared_ptr<Signature> signature;
};

using Side = std::vector<Port> Signature::*;
constexpr Side kInputs = &Signature::inputs;
constexpr Side kOutputs = &Signature::outputs;

const Signature& SignatureOf(const aclmdlDesc* desc) {
  if (const Signature* signature = Find<ModelDesc>(desc)->signature.get()) return *signature;
  throw Refusal(ACL_ERROR_INVALID_PARAM, {"the description is empty"}, "call aclmdlGetDesc first");
}

const Port& PortAt(const aclmdlDesc* desc, Side side, size_t index) {
  const std::vector<Port>& ports = SignatureOf(desc).*side;
  RequireIndex(index, ports.size(), side == kInputs ? "inputs" : "outputs");
  return ports[index];
}

size_t IndexOf(const aclmdlDesc* desc, Side side, const char* name) {
  RequirePointer(name, "name");
  const std::vector<Port>& ports = SignatureOf(desc).*side;
  std::string names;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (ports[i].desc.name == name) return i;
    names += Join({" \"", ports[i].desc.name, "\""});
  }
  Failure failure =
      Refusal(ACL_ERROR_INVALID_PARAM, {"\"", name, "\" is none of", names}, "use one of them");
  failure.is_routine = true;
  throw failure;
}

void RequireRoom(size_t count, size_t room, const char* things) {
  if (count <= room) return;
  throw Refusal(ACL_ERROR_INVALID_PARAM, {"there are ", count, things, ", but room for ", room},
                "make room for all, or compile a model with fewer");
}

// A name that is too long is cut.
void WriteDims(const std::string& name, const Dims& dims, aclmdlIODims* result) {
  RequireRoom(dims.size(), ACL_MAX_DIM_CNT, " dims");
  Required(result, "dims") = {};
  name.copy(result->name, ACL_MAX_TENSOR_NAME_LEN - 1);
  result->dimCount = dims.size();
  std::copy(dims.begin(), dims.end(), result->dims);
}

void WriteDims(const Port& port, aclmdlIODims* result) {
  WriteDims(port.desc.name, port.desc.dims, result);
}

std::span<const Gear> GearsOf(const aclmdlDesc* desc, openatc_gear_kind kind) {
  const Signature& signature = SignatureOf(desc);
  if (signature.gear_kind != kind) return {};
  RequireRoom(signature.gears.size(), ACL_MAX_SHAPE_COUNT, " gears");
  return signature.gears;
}

}  // namespace

extern "C" {

aclmdlDesc* aclmdlCreateDesc() {
  return CallOr<aclmdlDesc*>(nullptr, __func__,
                             [] { return NewHandle<aclmdlDesc>(std::make_shared<ModelDesc>()); });
}

aclError aclmdlDestroyDesc(aclmdlDesc* desc) {
  return Call(__func__, [&] { Release<ModelDesc>(desc); });
}

aclError aclmdlGetDesc(aclmdlDesc* desc, uint32_t id) {
  return Call(__func__, [&] { Find<ModelDesc>(desc)->signature = FindModel(id)->signature(); });
}

size_t aclmdlGetNumInputs(const aclmdlDesc* desc) {
  return CallOr<size_t>(0, __func__, [&] { return (SignatureOf(desc).*kInputs).size(); });
}

size_t aclmdlGetNumOutputs(const aclmdlDesc* desc) {
  return CallOr<size_t>(0, __func__, [&] { return (SignatureOf(desc).*kOutputs).size(); });
}

size_t aclmdlGetInputSizeByIndex(const aclmdlDesc* desc, size_t index) {
  return CallOr<size_t>(0, __func__, [&] { return PortAt(desc, kInputs, index).max_bytes; });
}

size_t aclmdlGetOutputSizeByIndex(const aclmdlDesc* desc, size_t index) {
  return CallOr<size_t>(0, __func__, [&] { return PortAt(desc, kOutputs, index).max_bytes; });
}

const char* aclmdlGetInputNameByIndex(const aclmdlDesc* desc, size_t index) {
  return CallOr("", __func__, [&] { return PortAt(desc, kInputs, index).desc.name.c_str(); });
}

const char* aclmdlGetOutputNameByIndex(const aclmdlDesc* desc, size_t index) {
  return CallOr("", __func__, [&] { return PortAt(desc, kOutputs, index).desc.name.c_str(); });
}

aclDataType aclmdlGetInputDataType(const aclmdlDesc* desc, size_t index) {
  return CallOr(ACL_DT_UNDEFINED, __func__, [&] { return PortAt(desc, kInputs, index).desc.type; });
}

aclDataType aclmdlGetOutputDataType(const aclmdlDesc* desc, size_t index) {
  return CallOr(ACL_DT_UNDEFINED, __func__,
                [&] { return PortAt(desc, kOutputs, index).desc.type; });
}

aclFormat aclmdlGetInputFormat(const aclmdlDesc* desc, size_t index) {
  return CallOr(ACL_FORMAT_UNDEFINED, __func__,
                [&] { return PortAt(desc, kInputs, index).desc.format; });
}

aclFormat aclmdlGetOutputFormat(const aclmdlDesc* desc, size_t index) {
  return CallOr(ACL_FORMAT_UNDEFINED, __func__,
                [&] { return PortAt(desc, kOutputs, index).desc.format; });
}

aclError aclmdlGetInputIndexByName(const aclmdlDesc* desc, const char* name, size_t* index) {
  return Call(__func__, [&] { Required(index, "index") = IndexOf(desc, kInputs, name); });
}

aclError aclmdlGetOutputIndexByName(const aclmdlDesc* desc, const char* name, size_t* index) {
  return Call(__func__, [&] { Required(index, "index") = IndexOf(desc, kOutputs, name); });
}

aclError aclmdlGetInputDims(const aclmdlDesc* desc, size_t index, aclmdlIODims* dims) {
  return Call(__func__, [&] {
    const Port& port = PortAt(desc, kInputs, index);
    const Dims& own = port.desc.dims;
    WriteDims(port.desc.name, port.is_nv12 ? Dims{own[0], own[1] / 3 * 2, own[2], 3} : own, dims);
  });
}

aclError aclmdlGetOutputDims(const aclmdlDesc* desc, size_t index, aclmdlIODims* dims) {
  return Call(__func__, [&] { WriteDims(PortAt(desc, kOutputs, index), dims); });
}

aclError aclmdlGetInputDimsV2(const aclmdlDesc* desc, size_t index, aclmdlIODims* dims) {
  return Call(__func__, [&] { WriteDims(PortAt(desc, kInputs, index), dims); });
}

aclError aclmdlGetCurOutputDims(const aclmdlDesc* desc, size_t index, aclmdlIODims* dims) {
  return Call(__func__, [&] {
    const Port& port = PortAt(desc, kOutputs, index);
    WriteDims(port.desc.name, SignatureOf(desc).CurrentOutputDims(index), dims);
  });
}

aclError aclmdlGetDynamicBatch(const aclmdlDesc* desc, aclmdlBatch* batches) {
  return Call(__func__, [&] {
    Required(batches, "batches") = {};
    for (const Gear& gear : GearsOf(desc, OPENATC_GEARS_BATCH)) {
      batches->batch[batches->batchCount++] = gear.sizes.at(0);
    }
  });
}

aclError aclmdlGetDynamicHW(const aclmdlDesc* desc, size_t /*index*/, aclmdlHW* sizes) {
  return Call(__func__, [&] {
    Required(sizes, "sizes") = {};
    for (const Gear& gear : GearsOf(desc, OPENATC_GEARS_IMAGE_SIZE)) {
      sizes->hw[sizes->hwCount][0] = gear.sizes.at(0);
      sizes->hw[sizes->hwCount++][1] = gear.sizes.at(1);
    }
  });
}

aclError aclmdlGetInputDynamicGearCount(const aclmdlDesc* desc, size_t /*index*/, size_t* count) {
  return Call(__func__,
              [&] { Required(count, "count") = GearsOf(desc, OPENATC_GEARS_DIMS).size(); });
}

aclError aclmdlGetInputDynamicDims(const aclmdlDesc* desc, size_t /*index*/, aclmdlIODims* dims,
                                   size_t count) {
  return Call(__func__, [&] {
    RequirePointer(dims, "dims");
    const std::span<const Gear> gears = GearsOf(desc, OPENATC_GEARS_DIMS);
    RequireRoom(gears.size(), count, " gears");
    for (const Gear& gear : gears) WriteDims("", gear.AllInputDims(), dims++);
  });
}

}  // extern "C"
}  // namespace openatc::acl
