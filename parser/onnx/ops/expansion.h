// Small parts that the expansions of several operators share.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "parser/onnx/importer.h"

namespace openatc {

// Sizes are i64 tensors of one element and rank 1, and need not be known before the run.
Value* SizeAlong(Builder& b, Value* x, int64_t axis);
// 0, 1, ..., size - 1.
Value* CountTo(Builder& b, Value* size);
Value* Join(Builder& b, ArrayRef<Value*> parts, int64_t axis);
Value* Cut(Builder& b, Value* x, int64_t axis, Value* start, Value* end);
// Consecutive pieces of the last axis, which `sizes` must cover.
std::vector<Value*> CutLastAxis(Builder& b, Value* x, ArrayRef<Value*> sizes);
Value* Unsqueezed(Builder& b, Value* x, DimsRef axes);

// These accept null for what a node leaves out.
Value* AddIfAny(Builder& b, Value* x, Value* addend);
Value* CastIfAny(Builder& b, Value* x, DType dtype);
// Half floats as float32, so that an expansion rounds only once.
Value* Widened(Builder& b, Value* x);

// These record a failure in the Builder. The first refuses only what provably differs.
void ExpectDims(Builder& b, const Value* x, const Shape& expected, std::string_view what);
void RefuseOption(ImportContext& c, std::string_view option);
// Takes an integer attribute, which may only have this value.
void RefuseUnlessDefault(ImportContext& c, std::string_view attribute, int64_t value);
void RefuseInput(ImportContext& c, int index, std::string_view name);
// Any attribute that has not been taken, and any input past the first `num_inputs`.
void RefuseTheRest(ImportContext& c, int num_inputs);

}  // namespace openatc
