// A prototype written as a class, in place of REG_OP:
//
//   struct Scale : ops::OpDef {
//     explicit Scale(const char* name) : OpDef(name) {
//       Input("x").ParamType(ops::REQUIRED).DataType({ge::DT_FLOAT});
//       Output("y").ParamType(ops::REQUIRED).DataType({ge::DT_FLOAT});
//       Attr("alpha").AttrType(ops::OPTIONAL).Float(1);
//       SetInferShape(ScaleShape).SetInferDataType(ScaleType);
//     }
//   };
//   OP_ADD(Scale);
//
// Formats and everything under AICore() describe an NPU kernel, and are accepted and ignored.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "graph/operator_factory.h"
#include "register/op_impl_registry.h"

namespace ops {

enum Option { IGNORE = 0, OPTIONAL = 1, REQUIRED = 2, DYNAMIC = 3 };

class OpParamDef {
 public:
  explicit OpParamDef(ge::NameRef name) : name_(name.c_str()) {}

  OpParamDef& ParamType(Option option) {
    option_ = option;
    return *this;
  }
  OpParamDef& DataType(const std::vector<ge::DataType>& types) {
    types_ = types;
    return *this;
  }
  OpParamDef& DataTypeList(const std::vector<ge::DataType>& types) { return DataType(types); }
  // The shape rule reads this input's values.
  OpParamDef& ValueDepend(Option option) {
    values_read_ = option != IGNORE;
    return *this;
  }
  OpParamDef& Format(const std::vector<ge::Format>& /*formats*/) { return *this; }
  OpParamDef& FormatList(const std::vector<ge::Format>& /*formats*/) { return *this; }
  OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>& /*formats*/) { return *this; }
  OpParamDef& AutoContiguous() { return *this; }
  OpParamDef& IgnoreContiguous() { return *this; }

 private:
  friend class OpDef;
  ge::AscendString name_;
  Option option_ = REQUIRED;
  std::vector<ge::DataType> types_;
  bool values_read_ = false;
};

class OpAttrDef {
 public:
  explicit OpAttrDef(ge::NameRef name) : name_(name.c_str()) {}

  OpAttrDef& AttrType(Option option) {
    required_ = option == REQUIRED;
    return *this;
  }
  OpAttrDef& Int(int64_t value = 0) { return Set("Int", value); }
  OpAttrDef& Float(float value = 0) { return Set("Float", value); }
  OpAttrDef& Bool(bool value = false) { return Set("Bool", value); }
  OpAttrDef& String(ge::NameRef value = "") { return Set("String", value.c_str()); }
  OpAttrDef& ListInt(const std::vector<int64_t>& value = {}) { return Set("ListInt", value); }
  OpAttrDef& ListFloat(const std::vector<float>& value = {}) { return Set("ListFloat", value); }
  OpAttrDef& ListBool(const std::vector<bool>& value = {}) { return Set("ListBool", value); }
  OpAttrDef& ListListInt(const std::vector<std::vector<int64_t>>& value = {}) {
    return Set("ListListInt", value);
  }

 private:
  friend class OpDef;
  OpAttrDef& Set(const char* type, const ge::AttrValue& value) {
    type_ = type;
    default_ = value;
    return *this;
  }

  ge::AscendString name_;
  const char* type_ = "ListInt";
  ge::AttrValue default_;
  bool required_ = true;
};

class OpAICoreConfig {
 public:
  OpAICoreConfig& DynamicCompileStaticFlag(bool /*flag*/) { return *this; }
  OpAICoreConfig& DynamicFormatFlag(bool /*flag*/) { return *this; }
  OpAICoreConfig& DynamicRankSupportFlag(bool /*flag*/) { return *this; }
  OpAICoreConfig& DynamicShapeSupportFlag(bool /*flag*/) { return *this; }
  OpAICoreConfig& NeedCheckSupportFlag(bool /*flag*/) { return *this; }
  OpAICoreConfig& PrecisionReduceFlag(bool /*flag*/) { return *this; }
  OpAICoreConfig& ExtendCfgInfo(const char* /*key*/, const char* /*value*/) { return *this; }
};

class OpAICoreDef {
 public:
  OpAICoreDef& SetTiling(uint32_t (* /*function*/)(gert::TilingContext*)) { return *this; }
  OpAICoreDef& AddConfig(const char* /*soc*/, const OpAICoreConfig& /*config*/ = {}) {
    return *this;
  }
};

class OpDef {
 public:
  explicit OpDef(const char* type) : type_(type), rules_(type) {}

  OpParamDef& Input(ge::NameRef name) { return Named(inputs_, name); }
  OpParamDef& Output(ge::NameRef name) { return Named(outputs_, name); }
  OpAttrDef& Attr(ge::NameRef name) { return Named(attrs_, name); }
  OpAICoreDef& AICore() { return ai_core_; }

  OpDef& SetInferShape(gert::OpImplRegister::InferShapeKernelFunc function) {
    rules_.InferShape(function);
    return *this;
  }
  OpDef& SetInferDataType(gert::OpImplRegister::InferDataTypeKernelFunc function) {
    rules_.InferDataType(function);
    return *this;
  }

  ge::OperatorCreatorRegister RegisterPrototype() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].values_read_) rules_.InputsDataDependency({static_cast<int32_t>(i)});
    }
    const OpDef def = *this;
    return {type_, [def](const ge::AscendString& name) { return Instance(name, def); }};
  }

 private:
  class Instance : public ge::Operator {
   public:
    Instance(const ge::AscendString& name, const OpDef& def) : Operator(name, def.type_) {
      for (const OpParamDef& port : def.inputs_) {
        DeclareInput(port.name_, KindOf(port.option_), DeclareTypes("input ", port));
      }
      for (const OpParamDef& port : def.outputs_) {
        const PortKind kind = port.option_ == DYNAMIC ? PortKind::kDynamic : PortKind::kRequired;
        DeclareOutput(port.name_, kind, DeclareTypes("output ", port));
      }
      for (const OpAttrDef& attr : def.attrs_) {
        if (attr.required_) {
          DeclareRequiredAttr(attr.name_, attr.type_);
        } else {
          DeclareAttr(attr.name_, attr.type_, attr.default_);
        }
      }
    }

   private:
    static PortKind KindOf(Option option) {
      if (option == DYNAMIC) return PortKind::kDynamic;
      return option == REQUIRED ? PortKind::kRequired : PortKind::kOptional;
    }
    std::string DeclareTypes(const char* side, const OpParamDef& port) {
      const std::string symbol = side + port.name_.ToString();
      DeclareTypeSymbol(symbol, port.types_);
      return '"' + symbol + '"';
    }
  };

  template <typename Def>
  static Def& Named(std::deque<Def>& defs, ge::NameRef name) {
    for (Def& def : defs) {
      if (def.name_ == name.c_str()) return def;
    }
    defs.emplace_back(name);
    return defs.back();
  }

  ge::AscendString type_;
  gert::OpImplRegister rules_;
  std::deque<OpParamDef> inputs_;
  std::deque<OpParamDef> outputs_;
  std::deque<OpAttrDef> attrs_;
  OpAICoreDef ai_core_;
};

}  // namespace ops

// A second argument, which describes an NPU kernel, is ignored.
#define OP_ADD(...) OPENATC_OP_ADD(__VA_ARGS__, unused)
#define OPENATC_OP_ADD(type, ...) \
  OPENATC_REGISTRAR(::ge::OperatorCreatorRegister) = type(#type).RegisterPrototype()
