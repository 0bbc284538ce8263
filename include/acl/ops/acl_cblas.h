#pragma once

#error "OpenATC has no aclblas calls. Compile MatMul with atc --singleop, and call aclopExecuteV2."
