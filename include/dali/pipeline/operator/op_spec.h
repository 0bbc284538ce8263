#pragma once

#include <map>
#include <string>
#include <vector>

#include "dali/pipeline/operator/op_schema.h"
#include "dali/pipeline/workspace/workspace.h"

namespace OPENATC_DALI_NAMESPACE {

// A node, as its operator sees it: the attributes, over the schema's defaults.
class OpSpec {
 public:
  OpSpec(const detail::SchemaDef& schema, int inputs, int outputs)
      : schema_(&schema), inputs_(inputs), outputs_(outputs) {}
  OpSpec& SetArg(const std::string& name, const detail::Argument& value) {
    given_[name] = value;
    return *this;
  }

  const std::string& name() const { return schema_->name; }
  const std::string& SchemaName() const { return name(); }
  int NumInput() const { return inputs_; }
  int NumRegularInput() const { return inputs_; }
  int NumArgumentInput() const { return 0; }
  int NumOutput() const { return outputs_; }

  // Whether the node gives it. A default does not count.
  bool HasArgument(const std::string& name) const { return given_.count(name) != 0; }
  bool ArgumentDefined(const std::string& name) const { return HasArgument(name); }
  bool HasTensorArgument(const std::string& /*name*/) const { return false; }

  template <typename T>
  T GetArgument(const std::string& name, const ArgumentWorkspace* /*workspace*/ = nullptr,
                Index /*sample*/ = 0) const {
    const detail::Argument* argument = Find(name);
    if (argument == nullptr) FailToFind(name);
    T result = T();
    if (!argument->Read(result)) {
      detail::Fail("the argument \"", name, "\" is ", argument->ToString(),
                   ", which does not fit the type that ", this->name(), " reads it as");
    }
    return result;
  }
  template <typename T>
  std::vector<T> GetRepeatedArgument(const std::string& name) const {
    return GetArgument<std::vector<T>>(name);
  }

  // False, with `result` untouched, if there is no value or it is no T.
  template <typename T>
  bool TryGetArgument(T& result, const std::string& name,
                      const ArgumentWorkspace* /*workspace*/ = nullptr,
                      Index /*sample*/ = 0) const {
    const detail::Argument* argument = Find(name);
    return argument != nullptr && argument->Read(result);
  }
  template <typename T>
  bool TryGetRepeatedArgument(std::vector<T>& result, const std::string& name) const {
    return TryGetArgument(result, name);
  }

 private:
  const detail::Argument* Find(const std::string& name) const {
    if (HasArgument(name)) return &given_.at(name);
    const detail::ArgumentDef* def = schema_->FindArgument(name);
    return def && def->presence == detail::ArgumentDef::kDefaulted ? &def->value : nullptr;
  }
  [[noreturn]] void FailToFind(const std::string& name) const {
    if (schema_->FindArgument(name) != nullptr) {
      detail::Fail("the node has no attribute \"", name, "\", and the schema has no default");
    }
    std::string known;
    for (const detail::ArgumentDef& def : schema_->arguments) known += ", " + def.name;
    detail::Fail(this->name(), " has no argument \"", name, "\"; it has ", known.erase(0, 2));
  }

  const detail::SchemaDef* schema_;
  int inputs_;
  int outputs_;
  std::map<std::string, detail::Argument> given_;
};

// One value is repeated `count` times; a list must have that many.
template <typename T>
void GetSingleOrRepeatedArg(const OpSpec& spec, std::vector<T>& result, const std::string& name,
                            size_t count = 2) {
  result = spec.GetRepeatedArgument<T>(name);
  if (result.size() == 1) result.assign(count, T(result[0]));
  if (result.size() != count) {
    detail::Fail("the argument \"", name, "\" has ", result.size(), " values; give 1 or ", count);
  }
}

// An argument has one value for the whole batch, which is repeated.
template <typename T>
void GetPerSampleArgument(std::vector<T>& result, const std::string& name, const OpSpec& spec,
                          const ArgumentWorkspace& /*workspace*/, int samples) {
  result.assign(static_cast<size_t>(samples), spec.GetArgument<T>(name));
}

}  // namespace OPENATC_DALI_NAMESPACE
