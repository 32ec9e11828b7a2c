/* A stand-in for NVIDIA's driver, with two GPUs. The real cuda.h holds it to the real signatures and symbol names.
 * STAND_IN_FAULT selects a fault: old, fabric, wrong, crash or hang. */
#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fault(const char *name) {
    const char *chosen = getenv("STAND_IN_FAULT");
    return chosen && strcmp(chosen, name) == 0;
}

static CUdevice current = -1;

CUresult cuDriverGetVersion(int *version) { *version = fault("old") ? CUDA_VERSION - 1000 : CUDA_VERSION; return 0; }
CUresult cuGetErrorName(CUresult error, const char **name) { *name = "CUDA_ERROR_STAND_IN"; return 0; }

CUresult cuInit(unsigned flags) {
    if (fault("crash")) abort();
    if (fault("hang")) pause();
    return fault("fabric") ? CUDA_ERROR_SYSTEM_NOT_READY : CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) { *count = 2; return 0; }
CUresult cuDeviceGet(CUdevice *device, int index) { *device = index; return 0; }
CUresult cuDeviceGetName(char *name, int size, CUdevice device) { strncpy(name, "Stand-in GPU", size); return 0; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute key, CUdevice device) {
    *value = key == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
    return *value || key == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = malloc(sizeof device);
    *(CUdevice *)*context = device;
    return 0;
}
CUresult cuCtxSetCurrent(CUcontext context) { current = *(CUdevice *)context; return 0; }
CUresult cuCtxSynchronize(void) { return current < 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { current = -1; return 0; }

CUresult cuModuleLoadData(CUmodule *module, const void *ptx) { *module = (CUmodule)strdup(ptx); return 0; }
CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
    *kernel = (CUfunction)strstr((char *)module, name);
    return *kernel ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) { *address = (CUdeviceptr)calloc(1, size); return 0; }
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) { memcpy(to, (void *)from, size); return 0; }

CUresult cuLaunchKernel(CUfunction kernel, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void **parameters, void **extra) {
    if (gx * gy * gz * by * bz != 1 || stream || extra) return CUDA_ERROR_INVALID_VALUE;
    unsigned *result = *(unsigned **)parameters[0];
    for (unsigned thread = 0; thread < bx; thread++) result[thread] = thread * thread + (fault("wrong") && current == 1);
    return 0;
}
