// libamdhip64 and libhiprtc for an NVIDIA GPU, so that /gpu/hip can be run on real hardware without AMD's.
//
// The runtime's calls are AMD's own HIP-over-CUDA headers (ROCm 5.2), made to export their functions. What is written
// here adapts them to ROCm 6's structures, and has NVRTC compile the very source that an AMD device would get.
#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "abi.h"

#define __HIP_PLATFORM_NVIDIA__
#define hipGetDevice header_hipGetDevice
#define hipPointerGetAttributes header_hipPointerGetAttributes
#define hipModuleGetFunction header_hipModuleGetFunction
#define hipRuntimeGetVersion header_hipRuntimeGetVersion
#define inline
#define static
#include <hip/hip_runtime_api.h>
#undef inline
#undef static
#undef hipGetDevice
#undef hipPointerGetAttributes
#undef hipModuleGetFunction
#undef hipRuntimeGetVersion

extern "C" {
int hipRuntimeGetVersion(int *version) { return *version = 60399998, hipSuccess; }

// Modules belong to CUDA's driver API, which needs a context in the calling thread.
int hipGetDevice(int *device) {
  thread_local const hipError_t started = hipFree(nullptr);
  return started ? started : header_hipGetDevice(device);
}

int hipGetDevicePropertiesR0600(DeviceProperties *properties, int device) {
  snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", getenv("HIP_STAND_IN_ARCH") ?: "gfx942");
  return hipDeviceGetName(properties->name, sizeof properties->name, device);
}

int hipPointerGetAttributes(PointerAttributes *attributes, const void *address) {
  hipPointerAttribute_t old{};
  const hipError_t status = header_hipPointerGetAttributes(&old, address);
  *attributes = {old.memoryType == hipMemoryTypeDevice ? DEVICE_MEMORY : HOST_MEMORY, old.device, old.devicePointer};
  return status;
}

// An AMD block has 64 KiB of shared memory without asking.
int hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
  if (const hipError_t status = header_hipModuleGetFunction(function, module, name)) return status;
  return hipCUResultTohipError(cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 64 * 1024));
}

// The headers have these only for nvcc.
int hipStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) { return cudaStreamBeginCapture(stream, mode); }
int hipStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) { return cudaStreamEndCapture(stream, graph); }
int hipGraphInstantiateWithFlags(cudaGraphExec_t *ready, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(ready, graph, flags);
}
int hipGraphLaunch(cudaGraphExec_t ready, cudaStream_t stream) { return cudaGraphLaunch(ready, stream); }
int hipGraphDestroy(cudaGraph_t graph) { return cudaGraphDestroy(graph); }
int hipGraphExecDestroy(cudaGraphExec_t ready) { return cudaGraphExecDestroy(ready); }

// hiprtc's status codes are NVRTC's.
int hiprtcVersion(int *major, int *minor) { return nvrtcVersion(major, minor); }
int hiprtcDestroyProgram(nvrtcProgram *program) { return nvrtcDestroyProgram(program); }
int hiprtcGetProgramLogSize(nvrtcProgram program, size_t *bytes) { return nvrtcGetProgramLogSize(program, bytes); }
int hiprtcGetProgramLog(nvrtcProgram program, char *log) { return nvrtcGetProgramLog(program, log); }
int hiprtcGetCodeSize(nvrtcProgram program, size_t *bytes) { return nvrtcGetCUBINSize(program, bytes); }
int hiprtcGetCode(nvrtcProgram program, char *code) { return nvrtcGetCUBIN(program, code); }

// Clang's, as far as kernels use them: loads acquire and additions release, among all of a device's threads.
static const char BUILTINS[] = R"(
#define __builtin_nontemporal_load __ldcs
#define __hip_atomic_load(address, order, scope) acquired(address)
#define __hip_atomic_fetch_add(address, value, order, scope) \
  asm volatile("red.release.gpu.add.s32 [%0], %1;" : : "l"(address), "r"(value) : "memory")
static int acquired(const int *address) {
  int value;
  asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(value) : "l"(address) : "memory");
  return value;
}
)";

int hiprtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int, void *, void *) {
  const std::string text = std::string(BUILTINS) + source;
  return nvrtcCreateProgram(program, text.c_str(), name, 0, nullptr, nullptr);
}

int hiprtcCompileProgram(nvrtcProgram program, int, const char **) {
  const std::string arch = std::string("--gpu-architecture=") + (getenv("HIP_STAND_IN_CUDA_ARCH") ?: "sm_90");
  const char *flags[] = {arch.c_str(), "--std=c++17", "--device-as-default-execution-space"};
  return nvrtcCompileProgram(program, 3, flags);
}
}
