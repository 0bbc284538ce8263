// The errors and values of openatc/model_c.h.
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/exceptions.h"
#include "runtime/model_api.h"

struct openatc_error {
  std::string code;
  std::string message;
};

namespace openatc {
namespace {

static_assert(OPENATC_F6E3M2 + 1 == kNumDTypes);
static_assert(sizeof(openatc_string) == sizeof(std::string_view));

// There is no memory to make it when it is needed.
openatc_error out_of_memory = {"OUT_OF_MEMORY", "error: out of memory"};

Result<Tensor> CopyStrings(DimsRef dims, const openatc_string* strings) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kString, dims));
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.SetString(i, {strings[i].data, strings[i].size});
  return tensor;
}

Result<Tensor> TensorOf(const openatc_tensor& view, bool copy) {
  ASSIGN_OR_RETURN(const DType dtype, DTypeNumbered(view.dtype));
  const DimsRef dims(view.dims, view.rank);
  ASSIGN_OR_RETURN(const size_t bytes, ByteSize(dtype, dims));
  if (bytes != view.bytes) {
    return Invalid("a tensor {}{} takes {} bytes, but {} were given", dtype, ToString(dims), bytes,
                   view.bytes)
        .Fix("check its element type, its dims and the size of the buffer");
  }
  if (bytes == 0) return Tensor::Allocate(dtype, dims);
  if (dtype == DType::kString)
    return CopyStrings(dims, static_cast<const openatc_string*>(view.data));
  const Tensor borrowed = Tensor::View(dtype, dims, view.data);
  const bool is_aligned = reinterpret_cast<uintptr_t>(view.data) % SizeOf(dtype) == 0;
  if (copy || !is_aligned) return borrowed.Clone();
  return borrowed;
}

}  // namespace

openatc_error* AtBoundary(FunctionRef<Status()> body, size_t stack_bytes) noexcept {
  try {
    const Status status = CatchingExceptions(body, stack_bytes);
    if (status.ok()) return nullptr;
    return new openatc_error{std::string(CodeName(status.code())), status.ToString()};
  } catch (...) {
    return &out_of_memory;
  }
}

Status RequirePointers(bool are_present, std::string_view function) {
  if (are_present) return OkStatus();
  return Invalid("a required pointer is null").At(function).Fix("see openatc/model_c.h");
}

openatc_value* NewValue(Datum datum) {
  auto value = std::make_unique<openatc_value>();
  SetValue(*value, std::move(datum));
  return value.release();
}

void SetValue(openatc_value& value, Datum datum) {
  value.datum = std::move(datum);
  value.strings.clear();
  if (const Tensor& tensor = value.datum.tensor(); tensor.dtype() == DType::kString) {
    for (const std::string_view text : tensor.values<std::string_view>()) {
      value.strings.push_back({text.data(), text.size()});
    }
  }
}

extern "C" {

const char* openatc_error_code(const openatc_error* error) {
  return error == nullptr ? "SUCCESS" : error->code.c_str();
}

const char* openatc_error_message(const openatc_error* error) {
  return error == nullptr ? "" : error->message.c_str();
}

void openatc_error_free(openatc_error* error) {
  if (error != &out_of_memory) delete error;
}

openatc_error* openatc_value_of_tensor(const openatc_tensor* tensor, int copy,
                                       openatc_value** value) {
  return AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(tensor && value && (tensor->dims || tensor->rank == 0) &&
                                        (tensor->data || tensor->bytes == 0),
                                    "openatc_value_of_tensor"));
    ASSIGN_OR_RETURN(Tensor made, TensorOf(*tensor, copy != 0));
    *value = NewValue(std::move(made));
    return OkStatus();
  });
}

openatc_error* openatc_value_of_sequence(const openatc_value* const* items, size_t count,
                                         openatc_value** value) {
  return AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(value && (items || count == 0), "openatc_value_of_sequence"));
    std::vector<Datum> data;
    for (size_t i = 0; i < count; ++i) {
      const Datum& item = data.emplace_back(DatumOf(items[i]));
      if (item.is_tensor() || item.is_map()) continue;
      return Invalid("item {} of a sequence is {}", i, item.TypeText()).Fix("give tensors or maps");
    }
    *value = NewValue(Datum::Sequence(std::move(data)));
    return OkStatus();
  });
}

openatc_error* openatc_value_of_map(const openatc_value* keys, const openatc_value* values,
                                    openatc_value** value) {
  return AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(keys && values && value, "openatc_value_of_map"));
    const Tensor& key_tensor = keys->datum.tensor();
    const Tensor& value_tensor = values->datum.tensor();
    if (key_tensor.rank() != 1 || key_tensor.dims() != value_tensor.dims()) {
      return Invalid("a map cannot have keys {} and values {}", keys->datum.TypeText(),
                     values->datum.TypeText())
          .Fix("give two tensors of rank 1 and one length");
    }
    *value = NewValue(Datum::Map(key_tensor, value_tensor));
    return OkStatus();
  });
}

void openatc_value_free(openatc_value* value) { delete value; }

openatc_kind openatc_value_kind(const openatc_value* value) {
  if (value == nullptr || value->datum.is_none()) return OPENATC_NONE;
  if (value->datum.is_tensor()) return OPENATC_TENSOR;
  return value->datum.is_map() ? OPENATC_MAP : OPENATC_SEQUENCE;
}

openatc_error* openatc_value_tensor(const openatc_value* value, openatc_tensor* tensor) {
  return AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(tensor != nullptr, "openatc_value_tensor"));
    if (openatc_value_kind(value) != OPENATC_TENSOR) {
      return Invalid("the value is {}, not a tensor", DatumOf(value).TypeText())
          .Fix("ask for its kind first");
    }
    const Tensor& held = value->datum.tensor();
    *tensor = {.dtype = static_cast<openatc_dtype>(held.dtype()),
               .rank = held.dims().size(),
               .dims = held.dims().data(),
               .data = value->strings.empty() ? held.raw<void>() : value->strings.data(),
               .bytes = held.bytes()};
    return OkStatus();
  });
}

size_t openatc_value_num_items(const openatc_value* value) {
  const openatc_kind kind = openatc_value_kind(value);
  return kind == OPENATC_SEQUENCE || kind == OPENATC_MAP ? value->datum.items().size() : 0;
}

openatc_error* openatc_value_item(const openatc_value* value, size_t index, openatc_value** item) {
  return AtBoundary([&]() -> Status {
    RETURN_IF_ERROR(RequirePointers(item != nullptr, "openatc_value_item"));
    if (const size_t count = openatc_value_num_items(value); index >= count) {
      return Invalid("there is no item {}: the value has {}", index, count).Fix("count from 0");
    }
    *item = NewValue(value->datum.items()[index]);
    return OkStatus();
  });
}

}  // extern "C"
}  // namespace openatc
