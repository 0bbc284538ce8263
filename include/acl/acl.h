/* The ACL interface, which runs offline models and single operators on the host CPU. This header is
 * C99. */
#pragma once

#include "acl/acl_base.h"
#include "acl/acl_mdl.h"
#include "acl/acl_mdl_aipp.h"
#include "acl/acl_npu_only.h"
#include "acl/acl_op.h"
#include "acl/acl_rt.h"

#define ACL_MAJOR_VERSION 1
#define ACL_MINOR_VERSION 1
#define ACL_PATCH_VERSION 0

#ifdef __cplusplus
extern "C" {
#endif

/* `config_path` is null, empty or a readable file, whose settings have no effect. */
ACL_FUNC_VISIBILITY aclError aclInit(const char* config_path);
/* Waits for all streams, and then ends every context, stream and model. */
ACL_FUNC_VISIBILITY aclError aclFinalize(void);
ACL_FUNC_VISIBILITY aclError aclrtGetVersion(int32_t* major, int32_t* minor, int32_t* patch);
/* Place, cause and remedy of this thread's last failure, valid until its next. Empty if there has
 * been none. */
ACL_FUNC_VISIBILITY const char* aclGetRecentErrMsg(void);
/* OpenATC's own, for bindings that raise errors themselves: whether this thread's failures are
 * logged. Returns the old setting. */
ACL_FUNC_VISIBILITY int openatc_acl_log_failures(int is_on);

#ifdef __cplusplus
}
#endif
