/* The arithmetic of both forms of the operator Rectify, which is Relu under another name. */
#ifndef OPENATC_BENCH_PLUGINS_RECTIFY_H_
#define OPENATC_BENCH_PLUGINS_RECTIFY_H_

#include <stdint.h>

static inline void Rectify(const float* x, float* y, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i) y[i] = x[i] < 0 ? 0 : x[i];
}

#endif /* OPENATC_BENCH_PLUGINS_RECTIFY_H_ */
