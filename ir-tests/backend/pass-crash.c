// RUN: clang -g -O1 -fno-builtin -c -emit-llvm %s -o %t.bc
// RUN: not --crash opt -load-pass-plugin %faulty -passes='function(crash<clear>)' -disable-output %t.bc
// RUN: not %irlint --load-pass-plugin=%faulty --passes='function(crash<clear>)' %t.bc 2>&1 | FileCheck %s -DWHY='crashed with signal: 11'
// RUN: not %irlint --load-pass-plugin=%faulty --passes='function(give-up<clear>)' %t.bc 2>&1 | FileCheck %s -DWHY='this pass gives up'
// RUN: not %irlint --load-pass-plugin=%faulty --passes='function(assert<clear>)' %t.bc 2>&1 | FileCheck %s -DWHY="assertion failed: this pass can't take a body (faulty.cpp:"
// RUN: not %irlint --load-pass-plugin=%faulty --passes='function(unreachable<clear>)' %t.bc 2>&1 | FileCheck %s -DWHY='UNREACHABLE executed: this pass lost its way (faulty.cpp:'
// RUN: %irlint --load-pass-plugin=%faulty --passes='function(crash<absent>)' %t.bc | count 0

// CHECK: pass-crash.c:[[@LINE+4]]: error: the pass `faulty` fails on `clear`: [[WHY]]{{.*}} [pass-crash]
// CHECK: note: {{.*}}an unguarded pass would turn a loop in `clear` into a call to `memset` [libcall-idiom]
// CHECK-NOT: fill
// CHECK: irlint: 1 error
void clear(char *bytes, unsigned long size) {
  for (unsigned long i = 0; i < size; i++)
    bytes[i] = 0;
}

void fill(char *bytes, unsigned long size) {
  for (unsigned long i = 0; i < size; i++)
    bytes[i] = 1;
}

// A host that crashes shows the same hazards with its dump.
// RUN: not --crash %opt -passes='function(crash<clear>)' %t.bc 2>&1 | FileCheck %s --check-prefix=HOST
// RUN: %if clang-host %{ env FAULTY='function(crash<clear>)' not clang -fno-crash-diagnostics -g -O1 -fno-builtin -fpass-plugin=%plugin -fpass-plugin=%faulty -c %s -o %t.o 2>&1 \
// RUN:   | FileCheck %s --check-prefix=HOST %}
// HOST: irlint: the host crashed in the pass `faulty`, on `clear`
// HOST: warning: an unguarded pass would turn a loop in `clear`

// The pass is named wherever it stands among others.
// RUN: not %irlint --load-pass-plugin=%faulty --passes='function(dce,crash<clear>,dce)' %t.bc 2>&1 | FileCheck %s -DWHY='crashed'
// RUN: not %irlint --load-pass-plugin=%faulty --passes='cgscc(function(dce,loop(indvars),crash<clear>))' %t.bc 2>&1 | FileCheck %s -DWHY='crashed'
// RUN: not %irlint --load-pass-plugin=%faulty --passes='function(dce,loop(loop-rotate,crash<clear>))' %t.bc 2>&1 | FileCheck %s -DWHY='crashed'
// RUN: not --crash %opt -passes='function(dce,crash<clear>)' %t.bc 2>&1 | FileCheck %s --check-prefix=HOST
// RUN: not --crash %opt -passes='function(dce,loop(loop-rotate,crash<clear>))' %t.bc 2>&1 | FileCheck %s --check-prefix=HOST
// DEFINE: %{clang} = not clang -fno-crash-diagnostics -g -O1 -fno-builtin -fpass-plugin=%plugin -fpass-plugin=%faulty -c %s -o %t.o 2>&1
// RUN: %if clang-host %{ env FAULTY='function(dce,loop(indvars),crash<clear>)' %{clang} | FileCheck %s --check-prefix=HOST %}
// RUN: %if clang-host %{ env FAULTY='function(dce,loop(loop-rotate,crash<clear>))' %{clang} | FileCheck %s --check-prefix=HOST %}
// RUN: not --crash %opt -passes='function(dce,crash-in-loop<clear>)' %t.bc 2>&1 | FileCheck %s --check-prefix=HOST

// The host's own dump still has the names that a pipeline uses.
// RUN: not --crash %opt -passes='function(dce,loop(loop-rotate,crash<clear>))' %t.bc 2>&1 | FileCheck %s --check-prefix=DUMP
// DUMP: Running pass "loop(loop-rotate<{{.*}}>,faulty)" on function "clear"
