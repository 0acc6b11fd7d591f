! REQUIRES: flang
! RUN: flang -O2 -c %s -o %t.plain.o && flang -fpass-plugin=%plugin -O2 -c %s -o %t.o && cmp %t.plain.o %t.o
! RUN: env IRLINT_OPTS=--freestanding not flang -fpass-plugin=%plugin -g -O2 -c %s -o %t.o 2>&1 | FileCheck %s --implicit-check-not='Stack dump'
! RUN: llvm-nm -u %t.plain.o | grep __divti3
!
! A fatal error of the backend is explained.
! RUN: printf '%%s\n' 'define i32 @lane() {' '%%at = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()' 'ret i32 %%at }' > %t.ll
! RUN: rm -f %t.o && not flang -O2 -c %t.ll -o %t.o 2>&1 | grep 'Cannot select'
! RUN: not flang -fpass-plugin=%plugin -O2 -c %t.ll -o %t.o 2>&1 | FileCheck %s --check-prefix=FATAL --implicit-check-not='Stack dump'
! RUN: test ! -e %t.o
! FATAL: error: `llvm.nvvm.read.ptx.sreg.tid.x` is an intrinsic of another target
integer(16) function ratio(a, b)
  integer(16), intent(in) :: a, b
  ! CHECK: flang.f90:[[@LINE+1]]:{{[0-9]+}}: error: the backend will lower `sdiv` to a call to `__divti3`
  ratio = a / b
end function
