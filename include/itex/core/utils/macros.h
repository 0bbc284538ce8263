#pragma once

#define TF_PREDICT_TRUE(condition) (__builtin_expect(!!(condition), 1))
#define TF_PREDICT_FALSE(condition) (__builtin_expect(!!(condition), 0))
#define TF_ATTRIBUTE_UNUSED __attribute__((unused))
#define TF_MUST_USE_RESULT __attribute__((warn_unused_result))
#define TF_GUARDED_BY(lock)
#define TF_LOCKS_EXCLUDED(...)
#define TF_EXCLUSIVE_LOCKS_REQUIRED(...)

#define TF_DISALLOW_COPY_AND_ASSIGN(type) \
  type(const type&) = delete;             \
  void operator=(const type&) = delete
