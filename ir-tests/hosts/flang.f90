! REQUIRES: flang
! RUN: flang -O2 -c %s -o %t.plain.o && flang -fpass-plugin=%plugin -O2 -c %s -o %t.o && cmp %t.plain.o %t.o
! RUN: env IRLINT_OPTS=--freestanding not flang -fpass-plugin=%plugin -g -O2 -c %s -o %t.o 2>&1 | FileCheck %s --implicit-check-not='Stack dump'
! RUN: llvm-nm -u %t.plain.o | grep __divti3
integer(16) function ratio(a, b)
  integer(16), intent(in) :: a, b
  ! CHECK: flang.f90:[[@LINE+1]]:{{[0-9]+}}: error: the backend will lower `sdiv` to a call to `__divti3`
  ratio = a / b
end function
