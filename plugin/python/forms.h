// Chooses among the forms of an operator that Python defines, or whose node declares its outputs.
#pragma once

#include <string>
#include <string_view>

#include "plugin/python/operator.h"
#include "register/definition/op_def.h"

namespace openatc {

// `registered` is the definition from a library or the application, or null. Null if there is no
// form.
const OpDef* ChooseForm(std::string_view name, const OpDef* registered);

// For a node that declares its outputs. Without any form it can still be compiled, and is refused
// when its model is loaded.
const OpDef& ChooseFormForDeclaredNode(std::string_view name, const OpDef* registered);

// The C++ form, which takes from the node or from Python what its own rules leave open.
const OpDef* CppFormOf(std::string_view name, const OpDef* registered);

// Gives `op.def` its rule and kernel.
void CompletePythonDef(PythonOperator& op);

// What a model records of an operator that may run in another form than it was compiled with.
std::string AnySignature(std::string_view name);
// What a model records of any custom operator: its signature or that, and where it came from.
std::string RecordedSignature(const OpDef& def);
std::string RecordedSource(const OpDef& def);

}  // namespace openatc
