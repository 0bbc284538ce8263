// Finds the definition of a node's operator. A compile or a load owns one resolver, and hands it to
// whoever makes or reads nodes. Everyone after that reads Node::def.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/ir/ir.h"

namespace openatc {

struct CatalogEntry;

// A custom operator may have a C++ form, from the catalog, and a Python form. Definitions are never
// freed. As it is constructed, a resolver sees the search path and the published Python operators.
struct Resolver {
  // A node that declares its outputs needs no form to be compiled, and is then refused as it loads.
  Result<const OpDef*> Resolve(OpSet set, std::string_view op, const Attributes& attrs) const;
  // Gives each node its definition, unless it has one. Subgraphs are included.
  Status Bind(Graph& graph) const;

  // Each is null if there is none. The form of a custom operator that runs:
  const OpDef* Find(std::string_view name) const;
  // Also of a kernel that no library declares. What its own rules leave open, it takes from the
  // node's declaration or from the Python form.
  const OpDef* FindCppForm(std::string_view name) const;
  const OpDef* FindPythonForm(std::string_view name) const;

  // What `own_libraries` make of the operator, if they have a kernel for it; otherwise null.
  const CatalogEntry* FindOwn(std::string_view name) const;
  // That, or else what the search path makes of it.
  const CatalogEntry& EntryOf(std::string_view name) const;

  // What Find and FindPythonForm give, sorted by name.
  std::vector<const OpDef*> List() const;
  std::vector<const OpDef*> ListPythonForms() const;

  std::vector<std::string> own_libraries;  // that a model carries, best first
  // From the user's files. A later one hides an earlier one, and all hide the published ones.
  std::vector<const OpDef*> python_operators;
  bool has_python_files = false;  // so a layer that they lack is a mistake
  bool tries_layers = true;       // on made-up inputs, as they are imported
  bool prefers_python = false;    // where an operator has both forms
};

// For every resolver, until a later one takes the name.
void PublishPythonForm(const OpDef& def);

}  // namespace openatc
