// ACL's element types, and the runtime's.
#pragma once

#include "acl/acl_base.h"
#include "openatc/model_c.h"

namespace openatc::acl {

// The result is undefined for a type that a buffer cannot hold in both interfaces.
aclDataType ToAclType(openatc_dtype type);
openatc_dtype ToRuntimeType(aclDataType type);

const char* TypeName(aclDataType type);

}  // namespace openatc::acl
