// Collects the prototypes of include/ops, which in a plugin only define their classes.
#include "plugin/ge/registration.h"

namespace openatc {
namespace {

using Creators = std::map<std::string, ge::OpCreator, std::less<>>;

Creators& MutableCreators() {
  static auto* const creators = new Creators;
  return *creators;
}

struct BuiltInRegister {
  BuiltInRegister(const char* type, ge::Operator (*creator)(const ge::AscendString&)) {
    MutableCreators().emplace(type, creator);
    RegisterPiece(type, FallbackDeclaration{DeclareWith(type, creator)});
  }
};

}  // namespace

const Creators& BuiltInGeCreators() { return MutableCreators(); }

}  // namespace openatc

#define OP_END_BUILT_IN(type)                                                               \
  OPENATC_END_CLASS;                                                                        \
  OPENATC_REGISTRAR(::openatc::BuiltInRegister)(#type, ::ge::CreateDeclaredOperator<type>); \
  }
#include "graph/operator_reg.h"

// A plugin may have its own class of one of these names.
#pragma GCC visibility push(hidden)
#include "ops/all_ops.h"
#pragma GCC visibility pop
