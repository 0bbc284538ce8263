// The logs of log.h, in the spelling that takes the context.
#pragma once

#include "cpu_context.h"
#include "log.h"

#define CUST_KERNEL_LOG_DEBUG(ctx, ...) ((void)(ctx), KERNEL_LOG_DEBUG(__VA_ARGS__))
#define CUST_KERNEL_LOG_INFO(ctx, ...) ((void)(ctx), KERNEL_LOG_INFO(__VA_ARGS__))
#define CUST_KERNEL_LOG_WARNING(ctx, ...) ((void)(ctx), KERNEL_LOG_WARN(__VA_ARGS__))
#define CUST_KERNEL_LOG_WARN(ctx, ...) ((void)(ctx), KERNEL_LOG_WARN(__VA_ARGS__))
#define CUST_KERNEL_LOG_ERROR(ctx, ...) ((void)(ctx), KERNEL_LOG_ERROR(__VA_ARGS__))
