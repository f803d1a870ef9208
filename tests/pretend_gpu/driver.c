/* A stand-in for the CUDA runtime, the driver and NVML. Device memory is host memory, and a launch
 * does nothing: kernels.py computes the values. Arguments that are not needed are not declared. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <driver_types.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_GPUS = 16, OLDEST_ARCHITECTURE = 75, PAGE = 4096, MULTIPROCESSORS = 132 };

/* Python reads these. `contexts` has a bit for each GPU of the machine that the process has used. */
long launches, captured_launches, graph_launches, syncs, uploaded, downloaded, peak, contexts;
int capturing;
static __thread int dry; /* set while a kernel's host code runs, whose copies must not change anything */
void set_dry(int value) { dry = value; }

static __thread int device, last_error, capture_mode;
static int owner, visible[MOST_GPUS], visible_count, captures, capture_is_spoilt;
static void *captured_stream;
static long used;

static long setting(const char *name, long otherwise) {
  const char *value = getenv(name);
  return value && *value ? atol(value) : otherwise;
}

/* Reads a list such as "1,0", as far as it holds numbers, and returns its length. */
static int read_numbers(const char *text, int *numbers) {
  int count = 0;
  for (char *end; text && count < MOST_GPUS; text = *end ? end + 1 : NULL) {
    numbers[count] = strtol(text, &end, 10);
    if (end == text || numbers[count] < 0) break;
    count++;
  }
  return count;
}

static int fail(int error) { return last_error = error; }
static long gpus(void) { return setting("PRETEND_GPUS", 1); }
static long memory(void) { return setting("PRETEND_MB", 80000) << 20; }
static long free_memory(void) { return memory() - used - (setting("PRETEND_TAKEN_MB", 0) << 20); }
static void use_device(void) { contexts |= 1 << visible[device]; }

static int architecture(int index) {
  int each[MOST_GPUS], count = read_numbers(getenv("PRETEND_SM"), each);
  return count ? each[visible[index] % count] : 90;
}

/* The driver reads CUDA_VISIBLE_DEVICES once, and is of no use in a fork of a process that had it. */
static int start(void) {
  if (setting("PRETEND_OLD_DRIVER", 0)) return fail(cudaErrorInsufficientDriver);
  if (!owner) {
    owner = getpid();
    int listed = read_numbers(getenv("CUDA_VISIBLE_DEVICES") ?: "0,1,2,3,4,5,6,7", visible);
    while (visible_count < listed && visible[visible_count] < gpus()) visible_count++;
  }
  if (owner != getpid()) return fail(cudaErrorInitializationError);
  return visible_count ? cudaSuccess : fail(cudaErrorNoDevice);
}

int count_launch(void) {
  if (architecture(device) < OLDEST_ARCHITECTURE) return fail(cudaErrorNoKernelImageForDevice);
  ++*(capturing ? &captured_launches : &launches);
  return cudaSuccess;
}

static int refuse_in_capture(void) {
  if (!capturing) return cudaSuccess;
  capture_is_spoilt = 1;
  return fail(cudaErrorStreamCaptureUnsupported);
}

static int wait_for_gpu(void) {
  syncs++;
  return refuse_in_capture();
}

/* Devices */

int cudaGetDeviceCount(int *count) {
  if (start()) return last_error;
  *count = visible_count;
  return cudaSuccess;
}

int cudaGetDevice(int *index) {
  if (start()) return last_error;
  *index = device;
  return cudaSuccess;
}

int cudaSetDevice(int index) {
  if (start()) return last_error;
  if (index >= visible_count) return fail(cudaErrorInvalidDevice);
  device = index;
  use_device();
  return cudaSuccess;
}

int cudaGetLastError(void) {
  int error = last_error;
  last_error = cudaSuccess;
  return error;
}

int cudaPeekAtLastError(void) { return last_error; }

int cudaDriverGetVersion(int *version) {
  *version = setting("PRETEND_OLD_DRIVER", 0) ? 12040 : 13000;
  return cudaSuccess;
}

int cudaGetDeviceProperties(struct cudaDeviceProp *properties, int index) {
  if (start()) return last_error;
  *properties = (struct cudaDeviceProp){
      .name = "Pretend GPU",
      .major = architecture(index) / 10,
      .minor = architecture(index) % 10,
      .totalGlobalMem = memory(),
      .l2CacheSize = 50 << 20,
      .multiProcessorCount = MULTIPROCESSORS,
      .warpSize = 32,
      .maxThreadsPerBlock = 1024,
      .maxThreadsPerMultiProcessor = 2048,
      .maxBlocksPerMultiProcessor = 32,
      .maxThreadsDim = {1024, 1024, 64},
      .maxGridSize = {2147483647, 65535, 65535},
      .sharedMemPerBlock = 49152,
      .sharedMemPerBlockOptin = 232448,
      .sharedMemPerMultiprocessor = 232448,
      .regsPerBlock = 65536,
      .regsPerMultiprocessor = 65536,
  };
  return cudaSuccess;
}

static int attribute_of(enum cudaDeviceAttr attribute, int index) {
  switch (attribute) {
    case cudaDevAttrMultiProcessorCount: return MULTIPROCESSORS;
    case cudaDevAttrComputeCapabilityMajor: return architecture(index) / 10;
    case cudaDevAttrComputeCapabilityMinor: return architecture(index) % 10;
    case cudaDevAttrMaxGridDimX: return 2147483647;
    case cudaDevAttrMaxSharedMemoryPerBlock:
    case cudaDevAttrMaxSharedMemoryPerBlockOptin: return 49152;
    default: return 1024;
  }
}

int cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int index) {
  *value = attribute_of(attribute, index);
  return cudaSuccess;
}

int cuDevicePrimaryCtxGetState(int index, unsigned *flags, int *active) {
  *flags = 0;
  *active = contexts >> visible[index] & 1;
  return cudaSuccess;
}

/* Memory. The page before each block holds its size. A process's GPUs share one allowance. */

int cudaMemGetInfo(size_t *free_bytes, size_t *total) {
  *free_bytes = free_memory();
  *total = memory();
  return cudaSuccess;
}

int cudaMalloc(void **block, size_t size) {
  if (start()) return last_error;
  use_device();
  if ((long)size > free_memory()) return fail(cudaErrorMemoryAllocation);
  char *pages = mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return fail(cudaErrorMemoryAllocation);
  *(size_t *)pages = size;
  *block = pages + PAGE;
  used += size;
  if (used > peak) peak = used;
  return cudaSuccess;
}

int cudaFree(char *block) {
  if (!block) return cudaSuccess;
  size_t size = *(size_t *)(block - PAGE);
  used -= size;
  return munmap(block - PAGE, PAGE + size);
}

int cudaHostAlloc(void **block, size_t size) { return posix_memalign(block, 512, size); }

int cudaFreeHost(void *block) {
  free(block);
  return cudaSuccess;
}

int cudaPointerGetAttributes(struct cudaPointerAttributes *attributes) {
  *attributes = (struct cudaPointerAttributes){0};
  return cudaSuccess;
}

int cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
  if (kind == cudaMemcpyDeviceToDevice) count_launch();
  if (kind == cudaMemcpyHostToDevice) uploaded += size;
  if (kind == cudaMemcpyDeviceToHost) downloaded += size;
  if (!dry || kind == cudaMemcpyDeviceToHost) memmove(to, from, size);
  return cudaSuccess;
}

int cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
  return wait_for_gpu() ?: cudaMemcpyAsync(to, from, size, kind);
}

int cudaMemsetAsync(void *block, int value, size_t size) {
  if (!dry) memset(block, value, size);
  return count_launch();
}

/* Streams and graphs */

int cudaStreamSynchronize(void *stream) {
  if (capture_mode == cudaStreamCaptureModeRelaxed && stream != captured_stream) return cudaSuccess;
  return wait_for_gpu();
}

int cudaDeviceSynchronize(void) { return wait_for_gpu(); }
int cudaEventSynchronize(void) { return wait_for_gpu(); }

int cudaDeviceGetStreamPriorityRange(int *least, int *most) {
  *least = 0;
  *most = -5;
  return cudaSuccess;
}

int cudaThreadExchangeStreamCaptureMode(int *mode) {
  int before = capture_mode;
  capture_mode = *mode;
  *mode = before;
  return cudaSuccess;
}

int cudaStreamBeginCapture(void *stream) {
  capturing = 1;
  capture_is_spoilt = 0;
  captured_stream = stream;
  captures++;
  return cudaSuccess;
}

int cudaStreamEndCapture(void *stream, void **graph) {
  capturing = 0;
  *graph = malloc(1);
  return capture_is_spoilt ? fail(cudaErrorStreamCaptureInvalidated) : cudaSuccess;
}

int cudaStreamIsCapturing(void *stream, int *status) {
  *status = capturing && stream == captured_stream;
  return cudaSuccess;
}

int cudaStreamGetCaptureInfo(void *stream, int *status, unsigned long long *id, void **graph) {
  if (id) *id = captures;
  if (graph) *graph = &captures;
  return cudaStreamIsCapturing(stream, status);
}

int cudaGraphGetNodes(void *graph, void *nodes, size_t *count) {
  *count = 1;
  return cudaSuccess;
}

/* Freeing an old graph spoils a capture that is under way, as it does with the real driver. */
int cudaGraphExecDestroy(void) { return refuse_in_capture(); }

int cudaGraphLaunch(void) {
  graph_launches++;
  return cudaSuccess;
}

/* Kernels */

int cudaFuncGetAttributes(struct cudaFuncAttributes *attributes) {
  *attributes = (struct cudaFuncAttributes){
      .maxThreadsPerBlock = 1024, .numRegs = 32, .ptxVersion = 90, .binaryVersion = 90};
  return cudaSuccess;
}

int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) {
  *blocks = 2;
  return cudaSuccess;
}

#define LAUNCHES(name) int name(void) { return count_launch(); }
LAUNCHES(cudaLaunchKernel) LAUNCHES(cudaLaunchKernelExC)
LAUNCHES(__cudaLaunchKernel) LAUNCHES(cuLaunchKernel)

#define MAKES_A_HANDLE(name) int name(void **handle) { *handle = malloc(1); return cudaSuccess; }
MAKES_A_HANDLE(cudaStreamCreateWithPriority) MAKES_A_HANDLE(cudaEventCreateWithFlags)
MAKES_A_HANDLE(cudaGraphInstantiateWithFlags) MAKES_A_HANDLE(__cudaGetKernel)
MAKES_A_HANDLE(cuModuleLoadData) MAKES_A_HANDLE(cuModuleGetFunction) MAKES_A_HANDLE(cuCtxGetCurrent)

#define SUCCEEDS(name) int name(void) { return cudaSuccess; }
SUCCEEDS(__cudaPushCallConfiguration) SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(cudaEventRecord) SUCCEEDS(cudaEventRecordWithFlags) SUCCEEDS(cudaEventQuery)
SUCCEEDS(cudaEventDestroy) SUCCEEDS(cudaStreamWaitEvent) SUCCEEDS(cudaStreamQuery)
SUCCEEDS(cudaGraphDestroy) SUCCEEDS(cudaFuncSetAttribute) SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuDeviceGet) SUCCEEDS(cuDeviceGetAttribute) SUCCEEDS(cuDevicePrimaryCtxRetain)
SUCCEEDS(cuFuncGetAttribute) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuFuncSetCacheConfig)
SUCCEEDS(cuGetErrorString) SUCCEEDS(cuLaunchCooperativeKernel) SUCCEEDS(cuLogsRegisterCallback)
SUCCEEDS(cuLinkAddData_v2) SUCCEEDS(cuLinkComplete) SUCCEEDS(cuLinkCreate_v2)
SUCCEEDS(cuModuleLoad) SUCCEEDS(cuModuleLoadDataEx) SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuOccupancyMaxActiveBlocksPerMultiprocessor) SUCCEEDS(cuPointerGetAttribute)
SUCCEEDS(cuTensorMapEncodeTiled)

static int succeed(void) { return cudaSuccess; }

int cudaGetDriverEntryPointByVersion(
    const char *name, void **function, unsigned version, unsigned long long flags, int *status) {
  *function = dlsym(RTLD_DEFAULT, name) ?: (void *)succeed;
  if (status) *status = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

/* NVML, which counts every GPU of the machine whatever the state of the driver */

int nvmlInit(void) { return setting("PRETEND_NO_NVML", 0); }

int nvmlDeviceGetCount_v2(int *count) {
  *count = gpus();
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses(void *handle, unsigned *count) {
  *count = 0;
  return 0;
}

SUCCEEDS(nvmlInit_v2) SUCCEEDS(nvmlSystemGetCudaDriverVersion_v2)
SUCCEEDS(nvmlDeviceGetHandleByPciBusId_v2) SUCCEEDS(nvmlDeviceGetGpuFabricInfoV)
SUCCEEDS(nvmlDeviceGetNvLinkRemoteDeviceType) SUCCEEDS(nvmlDeviceGetNvLinkRemotePciInfo_v2)
