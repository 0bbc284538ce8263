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

// Whether the port's list can be understood, and leaves the type out.
bool IsExcluded(const GePrototype& prototype, const TypedInput& input);

}  // namespace openatc
