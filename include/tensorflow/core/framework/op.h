// REGISTER_OP, over the C calls of tensorflow/c/ops.h.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "tensorflow/c/ops.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace itex {

// What follows REGISTER_OP(name).
class OpDefBuilder {
 public:
  using ShapeFunction = std::function<Status(shape_inference::InferenceContext*)>;

  explicit OpDefBuilder(const std::string& name)
      : builder_(TF_NewOpDefinitionBuilder(name.c_str())) {}
  TF_DISALLOW_COPY_AND_ASSIGN(OpDefBuilder);

  OpDefBuilder& Input(const std::string& spec) { return Add(TF_OpDefinitionBuilderAddInput, spec); }
  OpDefBuilder& Output(const std::string& spec) {
    return Add(TF_OpDefinitionBuilderAddOutput, spec);
  }
  OpDefBuilder& Attr(const std::string& spec) { return Add(TF_OpDefinitionBuilderAddAttr, spec); }
  OpDefBuilder& Doc(const std::string& text) { return Add(TF_OpDefinitionBuilderSetDoc, text); }
  OpDefBuilder& SetShapeFn(ShapeFunction function) {
    // Registrations last.
    TF_OpDefinitionBuilderSetRule(builder_, Infer, new ShapeFunction(std::move(function)));
    return *this;
  }

  // These change nothing, since a plugin's nodes are never folded, merged or reordered.
  OpDefBuilder& SetIsAggregate() { return *this; }
  OpDefBuilder& SetIsCommutative() { return *this; }
  OpDefBuilder& SetIsStateful() { return *this; }
  OpDefBuilder& SetDoNotOptimize() { return *this; }

  struct Registrar {
    // A definition that is refused gets a warning.
    Registrar(const OpDefBuilder& definition) {
      TF_RegisterOpDefinition(definition.builder_, StatusUniquePtr(TF_NewStatus()).get());
    }
  };

 private:
  OpDefBuilder& Add(void (*add)(TF_OpDefinitionBuilder*, const char*), const std::string& text) {
    add(builder_, text.c_str());
    return *this;
  }
  static int Infer(openatc_context* handle, void* function) {
    const openatc::OpContext rule(handle);
    return rule.Guard([&] {
      shape_inference::InferenceContext context(rule);
      const Status status = (*static_cast<ShapeFunction*>(function))(&context);
      if (!status.ok()) throw std::invalid_argument(status.error_message());
      context.DeclareOutputs();
    });
  }

  TF_OpDefinitionBuilder* builder_;  // the registration deletes it
};

}  // namespace itex

#define REGISTER_OP(name) \
  OPENATC_REGISTRAR(::itex::OpDefBuilder::Registrar) = ::itex::OpDefBuilder(name)
