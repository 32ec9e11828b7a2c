/* A stand-in for NCCL, which starts only on a real GPU. It logs as NCCL does. With STAND_IN_FAULT=sockets it falls back. */
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *known_interface = "ncclNetPlugin_v10";

ncclResult_t ncclGetVersion(int *version) { *version = NCCL_VERSION(2, 99, 1); return ncclSuccess; }
const char *ncclGetErrorString(ncclResult_t result) { return "stand-in error"; }

ncclResult_t ncclCommInitAll(ncclComm_t *communicators, int count, const int *devices) {
    const char *fault = getenv("STAND_IN_FAULT");
    FILE *log = fopen(getenv("NCCL_DEBUG_FILE"), "w");
    if (fault && strcmp(fault, "sockets") == 0)
        fputs("NCCL WARN NET/OFI initialization failed\nNCCL INFO Using network Socket\n", log);
    else
        fputs("NCCL INFO NET/OFI Selected provider is efa, fabric is efa\nNCCL INFO Using network Libfabric\n", log);
    return count == 1 ? ncclSuccess : ncclInvalidArgument;
}
