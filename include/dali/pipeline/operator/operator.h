// All that a DALI operator needs. It is inline over openatc/kernel.h, and C++11.
// dali/openatc/generation.h says which of DALI's interfaces it gives.
#pragma once

#include "dali/core/convert.h"
#include "dali/openatc/registry.h"
#include "dali/pipeline/data/views.h"
#include "dali/pipeline/operator/operator_base.h"

// The schema and the operators of one name go into one library, in any of its files.
#define DALI_SCHEMA(name) \
  OPENATC_REGISTRAR(::dali::detail::SchemaRegistrar) = ::dali::OpSchema(#name)

// `device` is CPU or GPU, with its namespace if need be.
#define DALI_REGISTER_OPERATOR(name, type, device) \
  OPENATC_REGISTRAR(bool) = ::dali::detail::RegisterOperator<device##Backend, type>(#name)
