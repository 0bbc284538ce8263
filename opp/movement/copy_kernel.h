// The kernel of an operator that is a list of strided copies.
#pragma once

#include <vector>

#include "opp/movement/strided_copy.h"
#include "register/definition/infer.h"
#include "register/definition/kernel.h"

namespace openatc {

// A subclass lists the copies in Prepare. They run in that order. Prepare may come again.
class CopyKernel : public Kernel {
 public:
  Status Run(RunContext& c) final;
  bool Unprepare() final {
    steps_.clear();
    return true;
  }

 protected:
  // Sources other than an input's number.
  static constexpr int kZero = -1;    // one element: 0, false or the empty string
  static constexpr int kOutput = -2;  // what earlier copies wrote

  void AddCopy(DimsRef dims, const Window& from, const Window& to, int source = 0, int output = 0);
  // Writes all of output 0, in order, from a window on input 0.
  void ReadWindow(DimsRef dims, const Window& from);

 private:
  struct Step {
    int source;
    int output;
    StridedCopy copy;
  };
  std::vector<Step> steps_;
};

// For a shape rule: where input 0 and the output both track their elements, passes them on through
// the window that `make_window` gives for the input's dims.
void PassElements(InferContext& c, int output, FunctionRef<Window(DimsRef)> make_window);

}  // namespace openatc
