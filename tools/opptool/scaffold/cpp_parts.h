// The pieces of C++ that the styles spell alike.
#pragma once

#include <string>
#include <string_view>

#include "tools/opptool/scaffold/style.h"

namespace openatc::scaffold {

struct TypeSpelling {
  DType dtype;
  std::string_view cpp, ge, horizon, dali, tensorflow, itex, numpy;  // empty where there is none
};
const TypeSpelling& Spell(DType dtype);
// Fails if a port has a type that `column` lacks.
Status CheckTypes(const OperatorSpec& op, std::string_view TypeSpelling::* column);

struct AttrSpelling {
  std::string_view cpp, ge, zero, dali, itex, python, python_zero;
};
const AttrSpelling& Spell(AttrType type);
Status RefuseTensorAttributes(const OperatorSpec& op);
inline constexpr std::string_view kDefaultsRemark =
    "TODO: some nodes leave out an attribute, and the model does not show its default. Check it.";
// That remark, as a comment, if it applies.
std::string DefaultsComment(const OperatorSpec& op, std::string_view prefix = "// ");

// How a style reaches tensors, as format strings. {0} is a position, {1} a variable, {2} a C++
// type.
struct Dialect {
  std::string_view tensor;  // the class
  std::string_view num_inputs;
  std::string_view input;
  std::string_view optional_input;
  std::string_view input_data;
  std::string_view output_data;
  std::string_view index = "size_t";
  std::string_view variadic_input;  // the {3}th of its port, where that is not `input`
};

// Variables for the inputs and their data, with comments.
std::string DeclareInputs(const OperatorSpec& op, const Dialect& dialect);
std::string DeclareOutputData(const OperatorSpec& op, int index, const Dialect& dialect);
// Statements that set the dims that no rule gives. `statement` has {0} for the axis.
Lines SetOpenDims(const Port& output, std::string_view statement);
// With {0} for an input's position, {1} for its axis and {2} for its variable, and {} for a name.
std::string DimList(const OperatorSpec& op, const Port& output, std::string_view input_dim,
                    std::string_view attribute, std::string_view open);
// Members, such as "float alpha_ = 0;".
std::string DeclareMembers(const OperatorSpec& op);
// The same, as a section of a class that has no others.
std::string PrivateMembers(const OperatorSpec& op);

struct Method {
  std::string_view result, name, parameters, arguments;
  std::string element_type;  // an expression for T's number
  std::string_view type_prefix;
  std::string_view TypeSpelling::* type_names;
};
// Starts the method. Where the nodes differ in type, the method calls a template, which this
// starts.
std::string OpenMethod(const OperatorSpec& op, const Method& method);
// The name of the function that OpenMethod leaves open.
std::string OpenedName(const OperatorSpec& op, std::string_view owner, std::string_view method);

// Fills in NAME, TITLE, INCLUDES, and ARITHMETIC if there is a `function` that needs some.
File CppFile(const OperatorSpec& op, std::string_view suffix, Library library,
             const std::string& function, Lines headers, std::string_view text, Fields fields);

}  // namespace openatc::scaffold
