// What clang needs of the CUDA and HIP headers.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#define __managed__ __attribute__((managed))

struct dim3 {
  unsigned x, y = 1, z = 1;
  dim3(unsigned x = 1) : x(x) {}
};

extern "C" {
int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = nullptr);
int __cudaPushCallConfiguration(dim3, dim3, unsigned long = 0, void * = nullptr);
int cudaConfigureCall(dim3, dim3, unsigned long = 0, void * = nullptr);
int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
int cudaLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
void use_symbol(const void *);
}
