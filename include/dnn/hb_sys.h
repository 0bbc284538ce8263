/* Horizon's memory for tensors. Here it is the host's, aligned to 64 bytes and zeroed. */
#ifndef OPENATC_DNN_HB_SYS_H_
#define OPENATC_DNN_HB_SYS_H_

#include <stdint.h>

#include "dnn/hb_dnn_status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  uint64_t phyAddr; /* no address here, but a number by which hbSysFreeMem knows the block */
  void* virAddr;
  uint32_t memSize;
} hbSysMem;

typedef enum { HB_SYS_MEM_CACHE_INVALIDATE = 1, HB_SYS_MEM_CACHE_CLEAN = 2 } hbSysMemFlushFlag;

int32_t hbSysAllocMem(hbSysMem* mem, uint32_t size);
int32_t hbSysAllocCachedMem(hbSysMem* mem, uint32_t size);
int32_t hbSysFreeMem(hbSysMem* mem);
int32_t hbSysWriteMem(hbSysMem* dest, const char* src, uint32_t size);
int32_t hbSysReadMem(char* dest, const hbSysMem* src, uint32_t size);
/* Only checks its arguments, since no other processor reads the memory. */
int32_t hbSysFlushMem(hbSysMem* mem, int32_t flag);

#ifdef __cplusplus
}
#endif

#endif /* OPENATC_DNN_HB_SYS_H_ */
