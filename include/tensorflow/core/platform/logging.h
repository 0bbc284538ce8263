// TensorFlow's names for log lines and checks. A failed check fails the node.
#pragma once

#include "itex/core/utils/status.h"

// glog has the same names, and a plugin may have included it.
#ifndef LOG
#define LOG(severity) OPENATC_ITEX_LOG_##severity
#define VLOG ITEX_VLOG
#define VLOG_IS_ON ITEX_VLOG_IS_ON
#define CHECK ITEX_CHECK
#define CHECK_EQ ITEX_CHECK_EQ
#define CHECK_NE ITEX_CHECK_NE
#define CHECK_LT ITEX_CHECK_LT
#define CHECK_LE ITEX_CHECK_LE
#define CHECK_GT ITEX_CHECK_GT
#define CHECK_GE ITEX_CHECK_GE
#define DCHECK ITEX_DCHECK
#define DCHECK_EQ ITEX_DCHECK_EQ
#define DCHECK_NE ITEX_DCHECK_NE
#define DCHECK_LT ITEX_DCHECK_LT
#define DCHECK_LE ITEX_DCHECK_LE
#define DCHECK_GT ITEX_DCHECK_GT
#define DCHECK_GE ITEX_DCHECK_GE
#endif

#define TF_CHECK_OK ITEX_CHECK_OK
