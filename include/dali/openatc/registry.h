// Collects the schemas and operators of one library, and registers each name once it is complete.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "dali/openatc/adapter.h"

// Two libraries must never share the entries, nor the functions that reach them.
#pragma GCC visibility push(hidden)

namespace OPENATC_DALI_NAMESPACE {
namespace detail {

struct Entry {
  bool has_schema = false;
  bool is_published = false;
  SchemaDef schema;
  std::function<void(const openatc::OpContext&)> infer;  // set by an operator
};

inline std::map<std::string, Entry>& Entries() {
  static auto* const entries = new std::map<std::string, Entry>;
  return *entries;
}

// An openatc_schema, with all that it points to.
class SchemaView {
 public:
  explicit SchemaView(const SchemaDef& def) : def_(def), doc_(def.doc) {
    constexpr int kMostNamedInputs = 8;
    const bool is_open_ended = def.max_inputs - def.min_inputs > kMostNamedInputs;
    for (int i = 0; i < (is_open_ended ? def.min_inputs : def.max_inputs); ++i) {
      AddInput(InputName(i), i < def.min_inputs ? OPENATC_REQUIRED : OPENATC_OPTIONAL);
    }
    if (is_open_ended) AddInput("inputs", OPENATC_DYNAMIC);
    for (int i = 0; !def.count_outputs && i < def.outputs; ++i) {
      AddOutput(def.outputs == 1 ? "output" : make_string("output", i), OPENATC_REQUIRED);
    }
    if (def.count_outputs || def.count_additional_outputs) AddOutput("outputs", OPENATC_DYNAMIC);
    doc_ += "\n";
    for (const auto& input : def.input_names_and_docs) {
      doc_ += make_string("\n", input.second.first, ": ", input.second.second);
    }
    for (const ArgumentDef& argument : def.arguments) AddArgument(argument);
  }

  openatc_schema get() const {
    openatc_schema schema = {};
    schema.struct_size = sizeof(schema);
    schema.name = def_.name.c_str();
    schema.doc = doc_.c_str();
    schema.inputs = inputs_.data();
    schema.num_inputs = inputs_.size();
    schema.outputs = outputs_.data();
    schema.num_outputs = outputs_.size();
    schema.attrs = attrs_.data();
    schema.num_attrs = attrs_.size();
    schema.flags = OPENATC_RULE_TAKES_UNRANKED | OPENATC_KERNEL_APPLIES_DEFAULTS;
    return schema;
  }

 private:
  template <typename T>
  const T& Keep(T value) {
    kept_.push_back(std::make_shared<T>(std::move(value)));
    return *static_cast<const T*>(kept_.back().get());
  }

  std::string InputName(int index) const {
    const auto named = def_.input_names_and_docs.find(index);
    if (named != def_.input_names_and_docs.end()) return named->second.first;
    return def_.max_inputs == 1 ? "data" : make_string("input", index);
  }
  void AddInput(const std::string& name, openatc_arity arity) {
    uint64_t types = 0;
    for (int id = DALI_UINT8; id <= DALI_BOOL; ++id) {
      types |= uint64_t{1} << Describe(static_cast<DALIDataType>(id)).dtype;
    }
    // The values of a dynamic port may differ in type, which a set of types would forbid.
    inputs_.push_back(
        {Keep(name).c_str(), arity, nullptr, arity == OPENATC_DYNAMIC ? 0 : types, nullptr});
  }
  void AddOutput(const std::string& name, openatc_arity arity) {
    outputs_.push_back({Keep(name).c_str(), arity, nullptr, 0, nullptr});
  }

  void AddArgument(const ArgumentDef& def) {
    if (!def.doc.empty()) doc_ += make_string("\n", def.name, ": ", def.doc);
    const Argument& value = def.value;
    attrs_.push_back({def.name.c_str(), value.kind(), value.is_list(),
                      def.presence == ArgumentDef::kRequired, 0, nullptr});
    if (def.presence != ArgumentDef::kDefaulted) return;
    if (value.kind() == OPENATC_ATTR_FLOAT) {
      SetDefault(std::vector<float>(value.reals().begin(), value.reals().end()));
    } else if (value.kind() == OPENATC_ATTR_STRING) {
      std::vector<openatc_string> texts;
      for (const std::string& text : value.texts()) texts.push_back({text.data(), text.size()});
      SetDefault(texts);
    } else {
      SetDefault(value.wholes());
    }
  }
  template <typename T>
  void SetDefault(const std::vector<T>& values) {
    attrs_.back().count = values.size();
    attrs_.back().values = Keep(values).data();
  }

  const SchemaDef& def_;
  std::string doc_;
  std::vector<openatc_schema_port> inputs_;
  std::vector<openatc_schema_port> outputs_;
  std::vector<openatc_attr> attrs_;
  std::vector<std::shared_ptr<void>> kept_;
};

// False while an ancestor's schema has not arrived, or if a schema is its own ancestor.
inline bool Inherit(SchemaDef& heir, const SchemaDef& from, size_t depth = 0) {
  heir.is_stateful = heir.is_stateful || from.is_stateful;
  for (const ArgumentDef& argument : from.arguments) {
    if (heir.FindArgument(argument.name) == nullptr) heir.arguments.push_back(argument);
  }
  for (const std::string& name : from.parents) {
    const auto parent = Entries().find(name);
    if (parent == Entries().end() || !parent->second.has_schema || depth > Entries().size() ||
        !Inherit(heir, parent->second.schema, depth + 1)) {
      return false;
    }
  }
  return true;
}

inline void Publish(Entry& entry) {
  SchemaDef complete = entry.schema;
  if (!Inherit(complete, entry.schema)) return;
  OpSchema implied("");
  implied.AddOptionalArg("seed", "The random seed; -1 draws one.", -1);
  if (complete.min_inputs == 0) {
    implied.AddOptionalArg("batch_size", "The number of samples, if there is no input.", 1);
  }
  Inherit(complete, implied.def());
  entry.schema = complete;
  entry.is_published = true;

  const SchemaView view(entry.schema);
  openatc_schema schema = view.get();
  schema.user = &entry;
  schema.infer = [](openatc_context* handle, void* user) {
    const openatc::OpContext c(handle);
    return c.Guard([&] {
      DeclareOutputs(static_cast<Entry*>(user)->schema, c);
      static_cast<Entry*>(user)->infer(c);
    });
  };
  openatc_register_schema(&schema);
}

// A library's files are initialised in any order. A schema without an operator is only a parent.
inline void PublishCompleteEntries() {
  for (auto& named : Entries()) {
    Entry& entry = named.second;
    if (entry.has_schema && entry.infer && !entry.is_published) Publish(entry);
  }
}

struct SchemaRegistrar {
  SchemaRegistrar(const OpSchema& schema) {
    Entry& entry = Entries()[schema.def().name];
    if (entry.has_schema) {
      openatc_warn((schema.def().name + " has two DALI_SCHEMAs; the first is used").c_str());
      return;
    }
    entry.schema = schema.def();
    entry.has_schema = true;
    PublishCompleteEntries();
  }
};

template <typename Backend, typename Op>
bool RegisterOperator(const char* name) {
  constexpr bool kIsCpu = std::is_same<Backend, CPUBackend>::value;
  const Factory<Backend> create = [](const OpSpec& spec) {
    return std::unique_ptr<Operator<Backend>>(new Op(spec));
  };
  Entry* entry = &Entries()[name];
  if (kIsCpu || !entry->infer) {
    entry->infer = [=](const openatc::OpContext& c) { InferOutputs(entry->schema, create, c); };
  }
  PublishCompleteEntries();
  const auto make_kernel = [=](const openatc::OpContext& c) {
    if (!entry->is_published)
      Fail("its library lacks the DALI_SCHEMA of ", name, " or of a parent");
    return std::unique_ptr<openatc::OpKernel>(new Kernel<Backend>(entry->schema, create, c));
  };
  return openatc::RegisterKernel(name, make_kernel,
                                 openatc::KernelOptions().Device(kIsCpu ? "cpu" : "cuda"));
}

}  // namespace detail
}  // namespace OPENATC_DALI_NAMESPACE

#pragma GCC visibility pop
