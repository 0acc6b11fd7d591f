// The handles are real ones of the asserting kind, on what clang emits for a link variable.
// REQUIRES: nvptx-target
// DEFINE: %{device} = clang -fopenmp --offload-arch=sm_75 --cuda-feature=+ptx70 -nogpulib -nogpuinc --offload-device-only -w
// RUN: %{device} -c -emit-llvm %s -o %t.bc

// Without irlint, an LLVM with assertions aborts.
// RUN: %if asserts %{ not --crash opt -load-pass-plugin %faulty -passes='hold<grid_decl_tgt_ref_ptr>,generic-to-nvvm' -disable-output %t.bc 2>&1 \
// RUN:   | grep 'An asserting value handle still pointed to this value' %}

// A pass erases the global.
// RUN: not %opt -passes='hold<grid_decl_tgt_ref_ptr>,generic-to-nvvm' %t.bc 2>&1 | FileCheck %s --check-prefixes=ERASED,ONCE
// RUN: not %opt -passes='hold<grid_decl_tgt_ref_ptr>,generic-to-nvvm,irlint' %t.bc 2>&1 | FileCheck %s --check-prefixes=ERASED,ONCE
// RUN: not %irlint --load-pass-plugin=%faulty --passes='hold<grid_decl_tgt_ref_ptr>,generic-to-nvvm' %t.bc | FileCheck %s --check-prefixes=ERASED,ONCE
// ERASED: error: `grid_decl_tgt_ref_ptr` was erased while an asserting value handle still pointed at it [global-dangling-handle]

// The backend is about to.
// RUN: not %opt -passes='hold<grid_decl_tgt_ref_ptr>,irlint' %t.bc 2>&1 | FileCheck %s --check-prefixes=FORECAST,ONCE
// RUN: %if since-llvm-22 %{ env FAULTY_HOLD=grid_decl_tgt_ref_ptr not llc -load-pass-plugin %faulty -load-pass-plugin %plugin %t.bc -o %t.ptx 2>&1 | FileCheck %s --check-prefixes=FORECAST,ONCE %}
// RUN: %if since-llvm-22 && clang-host %{ env FAULTY='hold<grid_decl_tgt_ref_ptr>' not clang --target=nvptx64-nvidia-cuda -march=sm_75 --cuda-feature=+ptx70 -nogpulib -w -S \
// RUN:   -fpass-plugin=%faulty -fpass-plugin=%plugin %t.bc -o %t.ptx 2>&1 | FileCheck %s --check-prefixes=FORECAST,ONCE %}
// FORECAST: error: {{.*}}the backend will erase `grid_decl_tgt_ref_ptr`, and an asserting value handle points at it [global-dangling-handle]
// ONCE: caused by the pass `generic-to-nvvm`
// ONCE-NOT: global-dangling-handle
// ONCE-NOT: Stack dump

// A callback releases the handle in time, whichever came first.
// RUN: %opt -passes='hold-guarded<grid_decl_tgt_ref_ptr>,irlint,generic-to-nvvm,irlint' %t.bc 2>&1 | count 0
// RUN: %opt -passes='hold-then-guard<grid_decl_tgt_ref_ptr>,irlint,generic-to-nvvm,irlint' %t.bc 2>&1 | count 0

// Nothing erases the global, or nothing holds it.
// RUN: clang -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu --offload-device-only -c -emit-llvm %s -o %t.x86.bc
// RUN: %opt -passes='hold<grid_decl_tgt_ref_ptr>,default<O2>,irlint' %t.x86.bc 2>&1 | count 0
// RUN: %opt -passes='irlint,generic-to-nvvm,irlint' %t.bc 2>&1 | count 0

int grid[64];
#pragma omp declare target link(grid)

void clear(void) {
#pragma omp target map(tofrom : grid)
  grid[0] = 0;
}
