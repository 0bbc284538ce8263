// The pieces of GE operators that libraries register: prototypes, rules and classes. One operator's
// pieces may come from several libraries. Safe to use from any thread.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/custom_op.h"
#include "graph/operator_factory.h"
#include "openatc/kernel_c.h"
#include "plugin/ge/handles.h"
#include "plugin/packages.h"
#include "register/op_impl_registry.h"

namespace openatc {

template <typename T>
struct Registered {
  T value;
  std::string library;
};

struct ApiSchema;

// What runs an operator: a class, or else a kernel of the public API.
struct Implementation {
  explicit operator bool() const { return make_class || kernel; }

  ge::CustomOpCreator make_class;
  std::shared_ptr<const openatc_kernel> kernel;  // only its callbacks: the rest is copied below
  std::string device = "cpu";
  std::vector<std::pair<std::string, TypeSet>> constraints;
  std::vector<std::string> host_ports;
};

// The pieces in use for one type. Each is null where there is none, and is never freed.
struct GePieces {
  bool operator==(const GePieces&) const = default;

  const Registered<Implementation>* custom_op = nullptr;
  const Registered<ge::OpCreator>* creator = nullptr;
  const Registered<ge::InferShapeFunc>* infer = nullptr;
  const Registered<ge::VerifyFunc>* verify = nullptr;
  const Registered<gert::OpImplRegister::InferShapeKernelFunc>* infer_shape = nullptr;
  const Registered<gert::OpImplRegister::InferDataTypeKernelFunc>* infer_type = nullptr;
  const Registered<std::vector<int32_t>>* value_inputs = nullptr;
  // Where `creator` is that of a schema.
  const Registered<std::shared_ptr<const ApiSchema>>* schema = nullptr;
  // All that a node can get, `custom_op` among them, in the order in which they are tried.
  std::vector<const Registered<Implementation>*> kernels;
};

// The kernels come from the best library that has one and, for other devices, from the libraries in
// its folder. Each other piece comes from that same library if it can, and else from the best that
// has it.
GePieces FindGePieces(std::string_view type);
// The same choice among only these libraries, best first, and then the application.
GePieces FindGePiecesIn(std::string_view type, ArrayRef<std::string> libraries);

// Keeps later packages from standing in for what this library failed to register.
void RegisterRefusal(const std::string& type);
void RegisterApiKernel(const std::string& type, const Implementation& kernel);
void RegisterApiSchema(const std::string& type, const std::shared_ptr<const ApiSchema>& schema,
                       const ge::OpCreator& creator);

// The types that a library on the search path implements, sorted.
std::vector<std::string> ImplementedGeTypes();

// The libraries on the search path whose kernels for the type another's have displaced.
std::vector<std::string> ShadowedImplementations(std::string_view type);

// An operator of a registered or built-in type, with its ports and defaults.
Result<ge::Operator> CreateGeOperator(const std::string& name, const std::string& type);

// Puts every operator that has a prototype and a class into the registry of operators, and
// returns a warning for each clash. When compiling, a kernel that nothing declares gets one too: a
// compiled model may declare it itself.
std::vector<std::string> PublishGeOperators(PackageUse use);

// The prototypes of include/ops.
const std::map<std::string, ge::OpCreator, std::less<>>& BuiltInGeCreators();

}  // namespace openatc
