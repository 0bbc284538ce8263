// DALI's interface has two generations, which give the same names other meanings.
// -DOPENATC_DALI_CURRENT chooses the current one. That needs C++17, so a build file for the older
// one, which asks for C++14, gets the older one from the same flags.
#pragma once

#if defined(OPENATC_DALI_CURRENT) && __cplusplus >= 201703L
#define OPENATC_DALI_IS_CURRENT 1

// Its symbols differ from the older generation's, so one program can link plugins of both.
namespace dali {
inline namespace current {}
}  // namespace dali
#define OPENATC_DALI_NAMESPACE dali::current
#ifdef __clang__
#pragma clang diagnostic ignored "-Winline-namespace-reopened-noninline"
#endif

#else
#define OPENATC_DALI_IS_CURRENT 0
#define OPENATC_DALI_NAMESPACE dali
#endif
