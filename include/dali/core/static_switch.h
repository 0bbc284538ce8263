// Switches that turn a value into a type or a constant. Lists and bodies go in parentheses:
//
//   TYPE_SWITCH(id, type2id, T, (uint8_t, float), (Run<T>(ws);), (DALI_FAIL(why);))
//   VALUE_SWITCH(channels, kChannels, (1, 3), (Run<kChannels>(ws);), (DALI_FAIL(why);))
#pragma once

#include "openatc/interface_version.h"

#define TYPE_SWITCH(id, type_to_id, name, types, body, otherwise)                              \
  switch (id) {                                                                                \
    OPENATC_DALI_EACH(OPENATC_DALI_TYPE_CASE, type_to_id, name, body, OPENATC_DALI_OPEN types) \
    default: {                                                                                 \
      OPENATC_DALI_BODY(otherwise);                                                            \
    }                                                                                          \
  }

#define VALUE_SWITCH(value, name, values, body, otherwise)                                 \
  switch (value) {                                                                         \
    OPENATC_DALI_EACH(OPENATC_DALI_VALUE_CASE, auto, name, body, OPENATC_DALI_OPEN values) \
    default: {                                                                             \
      OPENATC_DALI_BODY(otherwise);                                                        \
    }                                                                                      \
  }

#define OPENATC_DALI_TYPE_CASE(type_to_id, name, body, type) \
  case type_to_id<type>::value: {                            \
    using name = type;                                       \
    OPENATC_DALI_BODY(body);                                 \
  } break;
#define OPENATC_DALI_VALUE_CASE(type, name, body, value) \
  case value: {                                          \
    constexpr type name = value;                         \
    OPENATC_DALI_BODY(body);                             \
  } break;

#define OPENATC_DALI_OPEN(...) __VA_ARGS__
// A body without its parentheses, if it has any.
#define OPENATC_DALI_BODY(body) OPENATC_DALI_DROP(OPENATC_DALI_MARK body)
#define OPENATC_DALI_MARK(...) OPENATC_DALI_MARK __VA_ARGS__
#define OPENATC_DALI_DROP(...) OPENATC_DALI_DROP_EXPANDED(__VA_ARGS__)
#define OPENATC_DALI_DROP_EXPANDED(...) OPENATC_DALI_GONE_##__VA_ARGS__
#define OPENATC_DALI_GONE_OPENATC_DALI_MARK

#define OPENATC_DALI_EACH(f, a, b, body, ...)                                                     \
  OPENATC_JOIN(OPENATC_DALI_EACH_, OPENATC_DALI_COUNT(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, \
                                                      8, 7, 6, 5, 4, 3, 2, 1, 0))(f, a, b, body,  \
                                                                                  __VA_ARGS__)
#define OPENATC_DALI_COUNT(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count
#define OPENATC_DALI_EACH_1(f, a, b, body, x) f(a, b, body, x)
#define OPENATC_DALI_EACH_2(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_1(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_3(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_2(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_4(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_3(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_5(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_4(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_6(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_5(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_7(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_6(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_8(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_7(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_9(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_8(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_10(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_9(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_11(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_10(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_12(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_11(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_13(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_12(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_14(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_13(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_15(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_14(f, a, b, body, __VA_ARGS__)
#define OPENATC_DALI_EACH_16(f, a, b, body, x, ...) \
  f(a, b, body, x) OPENATC_DALI_EACH_15(f, a, b, body, __VA_ARGS__)
