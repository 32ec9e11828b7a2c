/* A stand-in for NVML on a node with two GPUs. STAND_IN_FAULT names what is wrong with the second. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, GPU_IS_LOST = 15, LINKS = 18 };

static int has(void *gpu, const char *name) {
    const char *fault = getenv("STAND_IN_FAULT");
    return (uintptr_t)gpu == 2 && fault && strcmp(fault, name) == 0;
}

int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 2;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **gpu) {
    *gpu = (void *)(uintptr_t)(index + 1);
    return has(*gpu, "lost") ? GPU_IS_LOST : SUCCESS;
}

int nvmlDeviceGetTotalEccErrors(void *gpu, int is_uncorrected, int is_aggregate, unsigned long long *count) {
    /* Corrected errors, and those from before the last reset, are in order. */
    *count = !is_uncorrected || is_aggregate ? 100 : 3 * has(gpu, "ecc");
    return has(gpu, "no-ecc") ? NOT_SUPPORTED : SUCCESS;
}

int nvmlDeviceGetRemappedRows(void *gpu, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed) {
    *corrected = *uncorrected = 1;
    *pending = has(gpu, "remap");
    *failed = 0;
    return SUCCESS;
}

int nvmlDeviceGetNvLinkState(void *gpu, unsigned link, unsigned *is_up) {
    *is_up = !(link == 4 && has(gpu, "nvlink"));
    return link < LINKS ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void *gpu, unsigned long long *reasons) {
    /* 0x1 is an idle GPU, and 0x40 the hardware's thermal slowdown. */
    *reasons = has(gpu, "heat") ? 0x41 : 0x1;
    return SUCCESS;
}
