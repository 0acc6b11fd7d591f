// What the tests need of the CUDA and HIP headers, so that clang can build them with no toolkit.
// nvcc brings the real ones. The programs use CUDA's names for both.
#ifndef __NVCC__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))

#ifdef __HIP__
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define THREAD __builtin_amdgcn_workitem_id_x()
#define cudaConfigureCall hipConfigureCall
#define __cudaPushCallConfiguration __hipPushCallConfiguration
#define cudaLaunchKernel hipLaunchKernel
#define cudaMemcpyToSymbol hipMemcpyToSymbol
#define cudaMemcpyFromSymbol hipMemcpyFromSymbol
#define cudaGetSymbolAddress hipGetSymbolAddress
#define cudaFuncSetAttribute hipFuncSetAttribute
#define cudaMalloc hipMalloc
#define cudaMemcpy hipMemcpy
#define cudaGetLastError hipGetLastError
#define cudaGetErrorName hipGetErrorName
#define cudaDeviceSynchronize hipDeviceSynchronize
#else
#define __launch_bounds__(threads) __attribute__((launch_bounds(threads)))
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#endif

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
enum { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2, cudaFuncAttributeMaxDynamicSharedMemorySize = 8 };
typedef int cudaError_t;
typedef unsigned long size_t;

extern "C" {
int cudaConfigureCall(dim3, dim3, size_t = 0, void * = nullptr);
int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void * = nullptr);
int cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, void *);
int cudaMemcpyToSymbol(const void *, const void *, size_t, size_t = 0, int = 1);
int cudaMemcpyFromSymbol(void *, const void *, size_t, size_t = 0, int = 2);
int cudaGetSymbolAddress(void **, const void *);
int cudaFuncSetAttribute(const void *, int, int);
int cudaMalloc(void **, size_t);
int cudaMemcpy(void *, const void *, size_t, int);
int cudaGetLastError();
int cudaDeviceSynchronize();
const char *cudaGetErrorName(int);
}

template <class T> static int cudaMemcpyToSymbol(const T &symbol, const void *from, size_t size, size_t offset = 0) {
  return cudaMemcpyToSymbol((const void *)&symbol, from, size, offset, 1);
}
template <class T> static int cudaMemcpyFromSymbol(void *to, const T &symbol, size_t size, size_t offset = 0) {
  return cudaMemcpyFromSymbol(to, (const void *)&symbol, size, offset, 2);
}
template <class T> static int cudaGetSymbolAddress(void **address, const T &symbol) {
  return cudaGetSymbolAddress(address, (const void *)&symbol);
}
extern "C" int puts(const char *);
#else
#include <stdio.h>
#define THREAD threadIdx.x
#endif

static float *allocate() {
  void *memory = nullptr;
  cudaMalloc(&memory, 4096);
  return (float *)memory;
}

// Prints the first error, or else whether the kernels have left a 2 in `out[0]`.
static int finish(float *out) {
  float result = 0;
  cudaError_t error = cudaGetLastError();
  error = error ? error : cudaDeviceSynchronize();
  error = error ? error : cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
  puts(error ? cudaGetErrorName(error) : result == 2 ? "ok" : "wrong");
  return error || result != 2;
}
