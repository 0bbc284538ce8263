// One step of RNN, GRU and LSTM, in float and double.
#pragma once

#include <cstdint>
#include <optional>

#include "opp/recurrent/gate_function.h"
#include "opp/recurrent/projection.h"

namespace openatc {

enum class CellKind : uint8_t { kRnn, kGru, kLstm };

// The sequences that a step works on.
template <typename T>
struct CellStep {
  bool HasEnded(int64_t row) const { return lengths != nullptr && time >= lengths[row]; }

  int64_t rows = 0;
  int64_t time = 0;
  const int32_t* lengths = nullptr;  // A sequence that has ended keeps its state.
  StridedRows<T> gates;              // The projected inputs with their biases. Overwritten.
  StridedRows<T> hidden;
  StridedRows<T> memory;  // An LSTM's cell state, and room for a GRU to work in.
  Workspace workspace;
};

// The parameters of one direction.
template <typename T>
struct Cell {
  void Advance(const CellStep<T>& step) const;

  CellKind kind = CellKind::kRnn;
  int64_t size = 0;
  const GateFunction* functions = nullptr;
  std::optional<float> clip;
  Projection<T> recurrence;  // Of a GRU, only the update and reset gates.
  // GRU
  Projection<T> candidate;
  const T* candidate_bias = nullptr;
  bool linear_before_reset = false;
  // LSTM
  const T* peepholes = nullptr;
  bool input_forget = false;
};

}  // namespace openatc
