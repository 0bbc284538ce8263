// What follows DALI_SCHEMA(Name).
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "dali/openatc/argument.h"

namespace OPENATC_DALI_NAMESPACE {

class OpSpec;

namespace detail {

struct ArgumentDef {
  enum Presence { kRequired, kDefaulted, kOptional };

  std::string name;
  std::string doc;
  Presence presence;
  Argument value;  // the default, or else just the type
};

struct SchemaDef {
  const ArgumentDef* FindArgument(const std::string& wanted) const {
    for (const ArgumentDef& argument : arguments) {
      if (argument.name == wanted) return &argument;
    }
    return nullptr;
  }

  std::string name;
  std::string doc;
  int min_inputs = 0;
  int max_inputs = 0;
  int outputs = 0;
  bool is_stateful = false;
  std::function<int(const OpSpec&)> count_outputs;
  std::function<int(const OpSpec&)> count_additional_outputs;
  std::vector<ArgumentDef> arguments;
  std::vector<std::string> parents;
  std::map<int, std::pair<std::string, std::string>> input_names_and_docs;
  std::map<int, std::vector<TensorLayout>> input_layouts;
  std::map<int, std::function<DALIDataType(const OpSpec&)>> output_types;
  std::map<int, std::function<int(const OpSpec&)>> output_ranks;
};

}  // namespace detail

class OpSchema {
 public:
  using SpecFunc = std::function<int(const OpSpec&)>;

  explicit OpSchema(const std::string& name) { def_.name = name; }
  const detail::SchemaDef& def() const { return def_; }

  OpSchema& DocStr(const std::string& doc) { return Set(def_.doc, doc); }
  OpSchema& InputDox(int index, const std::string& name, const std::string& /*type*/,
                     const std::string& doc) {
    return Set(def_.input_names_and_docs[index], std::make_pair(name, doc));
  }
  OpSchema& NumInput(int count) { return NumInput(count, count); }
  OpSchema& NumInput(int min, int max) {
    return Set(def_.min_inputs, min).Set(def_.max_inputs, max);
  }
  OpSchema& NumOutput(int count) { return Set(def_.outputs, count); }
  OpSchema& OutputFn(const SpecFunc& count) { return Set(def_.count_outputs, count); }
  OpSchema& AdditionalOutputsFn(const SpecFunc& count) {
    return Set(def_.count_additional_outputs, count);
  }

  // A model's tensors have no layout, so an input gets the first of these that has its rank.
  OpSchema& InputLayout(int index, std::initializer_list<TensorLayout> layouts) {
    return Set(def_.input_layouts[index], layouts);
  }
  OpSchema& InputLayout(int index, const TensorLayout& layout) {
    return InputLayout(index, {layout});
  }
  // For every input.
  OpSchema& InputLayout(std::initializer_list<TensorLayout> layouts) {
    return InputLayout(-1, layouts);
  }
  OpSchema& InputLayout(const TensorLayout& layout) { return InputLayout(-1, {layout}); }

  // What the compiler takes an output to be, where SetupImpl does not tell it.
#if OPENATC_DALI_IS_CURRENT
  OpSchema& OutputDType(int index,
                        const std::function<std::optional<DALIDataType>(const OpSpec&)>& type) {
    return Set(def_.output_types[index],
               [type](const OpSpec& spec) { return type(spec).value_or(DALI_NO_TYPE); });
  }
  OpSchema& OutputNDim(int index,
                       const std::function<std::optional<int>(const OpSpec&)>& sample_rank) {
    return Set(def_.output_ranks[index],
               [sample_rank](const OpSpec& spec) { return sample_rank(spec).value_or(-1); });
  }
  OpSchema& OutputDType(int /*index*/, std::nullopt_t) { return *this; }
  OpSchema& OutputNDim(int /*index*/, std::nullopt_t) { return *this; }
#else
  OpSchema& OutputDType(int index, const std::function<DALIDataType(const OpSpec&)>& type) {
    return Set(def_.output_types[index], type);
  }
  OpSchema& OutputNDim(int index, const SpecFunc& sample_rank) {
    return Set(def_.output_ranks[index], sample_rank);
  }
#endif
  OpSchema& OutputDType(int index, DALIDataType type) {
    return OutputDType(index, [type](const OpSpec&) { return type; });
  }
  OpSchema& OutputNDim(int index, int sample_rank) {
    return OutputNDim(index, [sample_rank](const OpSpec&) { return sample_rank; });
  }

  // An argument has one value for the whole batch, whatever `per_sample` says.
  OpSchema& AddArg(const std::string& name, const std::string& doc, DALIDataType type,
                   bool /*per_sample*/ = false, bool /*per_frame*/ = false) {
    return Add({name, doc, detail::ArgumentDef::kRequired, detail::Argument::OfType(type)});
  }
  template <typename T>
  OpSchema& AddOptionalArg(const std::string& name, const std::string& doc, T value,
                           bool /*per_sample*/ = false, bool /*per_frame*/ = false) {
    return Add({name, doc, detail::ArgumentDef::kDefaulted, detail::Argument::Of(value)});
  }
  template <typename T>
  OpSchema& AddOptionalArg(const std::string& name, const std::string& doc, std::vector<T> values,
                           bool /*per_sample*/ = false, bool /*per_frame*/ = false) {
    return Add({name, doc, detail::ArgumentDef::kDefaulted, detail::Argument::Of(values)});
  }
  // Without a default: AddOptionalArg<float>(name, doc, nullptr).
  template <typename T, typename Null, detail::If<std::is_same<Null, std::nullptr_t>::value> = 0>
  OpSchema& AddOptionalArg(const std::string& name, const std::string& doc, Null,
                           bool /*per_sample*/ = false, bool /*per_frame*/ = false) {
    return Add({name, doc, detail::ArgumentDef::kOptional, detail::Argument::Of(T())});
  }
  OpSchema& AddOptionalArg(const std::string& name, const std::string& doc, DALIDataType type,
                           std::nullptr_t, bool /*per_sample*/ = false,
                           bool /*per_frame*/ = false) {
    return Add({name, doc, detail::ArgumentDef::kOptional, detail::Argument::OfType(type)});
  }
  OpSchema& AddTypeArg(const std::string& name, const std::string& doc) {
    return AddArg(name, doc, DALI_DATA_TYPE);
  }
  OpSchema& AddOptionalTypeArg(const std::string& name, const std::string& doc) {
    return AddOptionalArg(name, doc, DALI_DATA_TYPE, nullptr);
  }
  OpSchema& AddOptionalTypeArg(const std::string& name, const std::string& doc, DALIDataType type) {
    return AddOptionalArg(name, doc, type);
  }
  // Its outputs' shapes may differ from run to run, so the compiler takes only their ranks.
  OpSchema& MakeStateful() { return Set(def_.is_stateful, true); }
  OpSchema& MakeStateless() { return Set(def_.is_stateful, false); }
  // Every operator has `seed` already.
  OpSchema& AddRandomSeedArg() { return MakeStateful(); }
  // Takes the arguments of another schema of this library.
  OpSchema& AddParent(const std::string& name) {
    def_.parents.push_back(name);
    return *this;
  }

  // These only speak to DALI's pipeline.
  OpSchema& AllowSequences() { return *this; }
  OpSchema& SupportVolumetric() { return *this; }
  OpSchema& NoPrune() { return *this; }
  OpSchema& SequenceOperator() { return *this; }
  OpSchema& MakeDocHidden() { return *this; }
  OpSchema& DisableAutoInputDox() { return *this; }
  OpSchema& PassThrough(const std::map<int, int>& /*inputs_to_outputs*/) { return *this; }
  OpSchema& SamplewisePassThrough() { return *this; }
  template <typename Layout>
  OpSchema& OutputLayout(int /*index*/, const Layout& /*layout*/) {
    return *this;
  }

 private:
  template <typename Field, typename Value>
  OpSchema& Set(Field& field, const Value& value) {
    field = value;
    return *this;
  }
  OpSchema& Add(detail::ArgumentDef argument) {
    def_.arguments.push_back(std::move(argument));
    return *this;
  }

  detail::SchemaDef def_;
};

}  // namespace OPENATC_DALI_NAMESPACE
