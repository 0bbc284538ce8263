#include "plugin/ge/registration.h"

#include <set>

#include "base/log.h"
#include "device/device.h"
#include "plugin/ge/custom_kernel.h"
#include "plugin/ge/rules.h"

namespace openatc {

Declaration DeclareWith(const std::string& type, const ge::OpCreator& creator) {
  return {[type, creator, library = LoadingLibrary()](const Pieces& pieces) -> Result<OpDef> {
    OpDef def;
    RETURN_IF_ERROR(CallPlugin({"REG_OP", type, library}, [&] {
      def = ge::HandleAccess::Of(creator(ge::AscendString("")))->prototype;
      return ge::GRAPH_SUCCESS;
    }));
    def.set = OpSet::kCustom;
    def.name = type;
    AttachGeRules(pieces, def);
    return def;
  }};
}

Result<ge::Operator> CreateGeOperator(const std::string& name, const std::string& type) {
  const CatalogEntry& entry = LookUpOperator(type);
  const auto built_in = BuiltInGeCreators().find(type);
  if (!entry.is_declared && entry.failure.ok() && built_in != BuiltInGeCreators().end()) {
    return built_in->second(ge::AscendString(name));
  }
  RETURN_IF_ERROR(entry.CheckDeclared());
  return MakeGeOperator(name, entry.def);
}

}  // namespace openatc

namespace ge {

using openatc::RegisterPiece;

OperatorCreatorRegister::OperatorCreatorRegister(NameRef type, const OpCreator& creator) {
  if (creator)
    RegisterPiece(type.c_str(), openatc::DeclareWith(type.c_str(), creator), "a prototype");
}

InferShapeFuncRegister::InferShapeFuncRegister(NameRef type, const InferShapeFunc& function) {
  if (function) RegisterPiece(type.c_str(), openatc::GeInferFunction{function});
}

VerifyFuncRegister::VerifyFuncRegister(NameRef type, const VerifyFunc& function) {
  if (function) RegisterPiece(type.c_str(), openatc::GeVerifier{function});
}

// The macro spells the class as it was given, perhaps with its namespace.
CustomOpCreatorRegister::CustomOpCreatorRegister(NameRef type, const CustomOpCreator& creator)
    : CustomOpCreatorRegister(type.c_str() + (std::string_view(type.c_str()).rfind(':') + 1), "cpu",
                              creator) {}

CustomOpCreatorRegister::CustomOpCreatorRegister(NameRef type, NameRef device,
                                                 const CustomOpCreator& creator) {
  if (const openatc::Status known = openatc::CheckDeviceName(device.c_str()); !known.ok()) {
    RegisterPiece(type.c_str(), openatc::Refusal());
    openatc::Warn(fmt::format("a class for {} is refused: {}", type.c_str(), known.cause()));
  } else if (creator) {
    const auto* added =
        new openatc::GeClass{creator, type.c_str(), openatc::LoadingLibrary(), device.c_str()};
    RegisterPiece(added->type, added);
    openatc::RegisterKernelPiece(added->type, added->AsKernel());
  }
}

Operator OperatorFactory::CreateOperator(NameRef name, NameRef type) {
  const openatc::Result<Operator> op = openatc::CreateGeOperator(name.c_str(), type.c_str());
  return op.ok() ? *op : Operator();
}

bool OperatorFactory::IsExistOp(NameRef type) { return !CreateOperator("", type).IsEmpty(); }

graphStatus OperatorFactory::GetOpsTypeList(std::vector<AscendString>& types) {
  std::set<std::string> names;
  for (const auto& [type, creator] : openatc::BuiltInGeCreators()) names.insert(type);
  for (const openatc::CatalogEntry* entry : openatc::ListCatalog()) {
    if (entry->is_declared) names.insert(entry->def.name);
  }
  types = std::vector<AscendString>(names.begin(), names.end());
  return GRAPH_SUCCESS;
}

}  // namespace ge

namespace gert {

OpImplRegister& OpImplRegister::InferShape(InferShapeKernelFunc function) {
  if (function != nullptr) openatc::RegisterPiece(type_.GetString(), function);
  return *this;
}

OpImplRegister& OpImplRegister::InferDataType(InferDataTypeKernelFunc function) {
  if (function != nullptr) openatc::RegisterPiece(type_.GetString(), function);
  return *this;
}

OpImplRegister& OpImplRegister::InputsDataDependency(std::initializer_list<int32_t> ir_indices) {
  openatc::RegisterPiece(type_.GetString(), openatc::GeValueInputs{ir_indices});
  return *this;
}

}  // namespace gert
