#include "opp/recurrent/cell.h"

#include <algorithm>
#include <functional>
#include <type_traits>

#include "kernels/vector/elementwise.h"

namespace openatc {
namespace {

template <typename T>
using RowFunction = void (*)(const T* a, const T* b, T* y, int64_t count);

template <typename T, typename Operation>
RowFunction<T> SelectRow(BinaryOp op) {
  if constexpr (std::is_same_v<T, float>) {
    return SelectBinary(op, Operands::kRowRow);
  } else {
    return [](const T* a, const T* b, T* y, int64_t count) {
      std::transform(a, a + count, b, y, Operation());
    };
  }
}

// The equations of ONNX's specification, on rows of the hidden size.
template <typename T>
class Equations {
 public:
  Equations(const Cell<T>& cell, const CellStep<T>& step)
      : cell_(cell), step_(step), size_(cell.size) {}

  void Rnn() const {
    ForEachRow([&](T* gate, T* hidden, T* /*memory*/) {
      Gate(0, gate, size_);
      std::copy_n(gate, size_, hidden);
    });
  }

  // The gates are update, reset and candidate.
  void Gru() const {
    const bool resets_last = cell_.linear_before_reset;
    if (resets_last) {
      cell_.candidate.Apply(step_.rows, step_.hidden.AsConst(), step_.memory, cell_.candidate_bias,
                            /*accumulates=*/false, step_.workspace);
    }
    ForEachRow([&](T* gates, T* hidden, T* work) {
      Gate(0, gates, 2 * size_);
      mul_(gates + size_, resets_last ? work : hidden, work, size_);
    });
    if (!resets_last) {
      cell_.candidate.Apply(step_.rows, step_.memory.AsConst(), step_.gates.FromColumn(2 * size_),
                            cell_.candidate_bias, /*accumulates=*/true, step_.workspace);
    }
    ForEachRow([&](T* gates, T* hidden, T* work) {
      T* candidate = gates + (2 * size_);
      if (resets_last) add_(candidate, work, candidate, size_);
      Gate(1, candidate, size_);
      sub_(hidden, candidate, hidden, size_);
      mul_(hidden, gates, hidden, size_);
      add_(hidden, candidate, hidden, size_);
    });
  }

  void Lstm() const {
    ForEachRow([&](T* gates, T* hidden, T* memory) { LstmRow(gates, hidden, memory); });
  }

 private:
  void ForEachRow(FunctionRef<void(T* gates, T* hidden, T* memory)> update) const {
    for (int64_t row = 0; row < step_.rows; ++row) {
      if (!step_.HasEnded(row)) update(step_.gates[row], step_.hidden[row], step_.memory[row]);
    }
  }

  void Gate(int function, T* x, int64_t count) const {
    if (const std::optional<float> clip = cell_.clip) {
      for (int64_t i = 0; i < count; ++i) x[i] = std::clamp<T>(x[i], -*clip, *clip);
    }
    cell_.functions[function].Apply(x, count);
  }

  // Peepholes are in the order of the gates.
  void PeepholeGate(int64_t index, T* gates, const T* memory, T* work) const {
    T* gate = gates + (index * size_);
    mul_(cell_.peepholes + (index * size_), memory, work, size_);
    add_(gate, work, gate, size_);
    Gate(0, gate, size_);
  }

  // The old hidden state is in the gates already, so its row is free to work in.
  void LstmRow(T* gates, T* hidden, T* memory) const {
    enum : uint8_t { kInput, kOutput, kForget, kCandidate };
    const T* input = gates + (kInput * size_);
    T* forget = gates + (kForget * size_);
    T* candidate = gates + (kCandidate * size_);
    if (cell_.peepholes == nullptr) {
      Gate(0, gates, 3 * size_);
    } else {
      PeepholeGate(kInput, gates, memory, hidden);
      PeepholeGate(kForget, gates, memory, hidden);
    }
    if (cell_.input_forget) std::transform(input, input + size_, forget, [](T x) { return 1 - x; });
    Gate(1, candidate, size_);
    mul_(memory, forget, memory, size_);
    mul_(candidate, input, candidate, size_);
    add_(memory, candidate, memory, size_);
    if (cell_.peepholes != nullptr) PeepholeGate(kOutput, gates, memory, hidden);
    std::copy_n(memory, size_, hidden);
    cell_.functions[2].Apply(hidden, size_);
    mul_(hidden, gates + (kOutput * size_), hidden, size_);
  }

  const Cell<T>& cell_;
  const CellStep<T>& step_;
  int64_t size_;
  RowFunction<T> add_ = SelectRow<T, std::plus<>>(BinaryOp::kAdd);
  RowFunction<T> sub_ = SelectRow<T, std::minus<>>(BinaryOp::kSub);
  RowFunction<T> mul_ = SelectRow<T, std::multiplies<>>(BinaryOp::kMul);
};

}  // namespace

template <typename T>
void Cell<T>::Advance(const CellStep<T>& step) const {
  recurrence.Apply(step.rows, step.hidden.AsConst(), step.gates, /*bias=*/nullptr,
                   /*accumulates=*/true, step.workspace);
  const Equations<T> equations(*this, step);
  switch (kind) {
    case CellKind::kRnn:
      return equations.Rnn();
    case CellKind::kGru:
      return equations.Gru();
    case CellKind::kLstm:
      return equations.Lstm();
  }
}

template struct Cell<float>;
template struct Cell<double>;

}  // namespace openatc
