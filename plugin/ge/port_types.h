// What the type lists of a prototype's ports say. They are only text, which may make no sense.
#pragma once

#include <string>
#include <vector>

#include "plugin/ge/handles.h"

namespace openatc {

struct TypedInput {
  const GePrototype::Port* port;
  DType dtype;
};

// The output's type where its list has one entry, or is a symbol that the inputs bind. Otherwise
// kUndefined.
DType ImpliedType(const GePrototype& prototype, const GePrototype::Port& output,
                  ArrayRef<TypedInput> inputs);

// Refuses a type that its port's list leaves out, or that differs from another of its symbol.
Status CheckInputTypes(const GePrototype& prototype, ArrayRef<TypedInput> inputs);

}  // namespace openatc
