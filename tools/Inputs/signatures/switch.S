// Switches between the runtime and the code under test. The offsets are those of `struct machine` in runtime.c.
// Each target lists the registers that may carry values as `scratch`, and those that a callee keeps as `saved`.
#define PC 0
#define SP __SIZEOF_POINTER__
#define X87 16
#define SCRATCH 128
#define SAVED 768

.macro each move, base, size, registers:vararg
  .irp register, \registers
    \move \register, \base, \size
    .set offset, offset + \size
  .endr
.endm

#if defined(__x86_64__) || defined(__i386__)

#if AVX
#define VECTOR_MOVE vmovups
#define VECTOR(number) %ymm\number
#else
#define VECTOR_MOVE movups
#define VECTOR(number) %xmm\number
#endif
.macro load register, base, size
  .if \size == 32
    VECTOR_MOVE \base + offset, VECTOR(register)
  .else
    mov \base + offset, %\register
  .endif
.endm
.macro store register, base, size
  .if \size == 32
    VECTOR_MOVE VECTOR(register), \base + offset
  .else
    mov %\register, \base + offset
  .endif
.endm

#ifdef __x86_64__
#define STACK_POINTER %rsp
#define SCRATCH_WORDS rax, rcx, rdx, rsi, rdi, r8, r9
#define SCRATCH_VECTORS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define SAVED_WORDS rbx, rbp, r12, r13, r14, r15
#else
#define STACK_POINTER %esp
#define SCRATCH_WORDS eax, ecx, edx
#define SCRATCH_VECTORS 0, 1, 2, 3, 4, 5, 6, 7
#define SAVED_WORDS ebx, ebp, esi, edi
#endif
.macro scratch move, base
  .set offset, SCRATCH
  each \move, \base, __SIZEOF_POINTER__, SCRATCH_WORDS
  each \move, \base, 32, SCRATCH_VECTORS
.endm
.macro saved move, base
  .set offset, SAVED
  each \move, \base, __SIZEOF_POINTER__, SAVED_WORDS
.endm
.macro switch from, to
  pop \from + PC
  mov STACK_POINTER, \from + SP
  fnsave \from + X87
  scratch store, \from
  saved store, \from
  scratch load, \to
  saved load, \to
  frstor \to + X87
  mov \to + SP, STACK_POINTER
  jmp *\to + PC
.endm

// A function cannot return straight to `suspend`, which pops a return address.
.globl returned
returned:
  call suspend
_start:
  call run_pairs
scramble:
  scratch load, zeros
  ret
system_call:
#ifdef __x86_64__
  mov %rcx, %r10
  mov %r8, %rax
  xor %r8d, %r8d
  syscall
#else
  push %ebx
  push %esi
  mov 12(%esp), %ebx
  mov 16(%esp), %ecx
  mov 20(%esp), %edx
  mov 24(%esp), %esi
  mov 28(%esp), %eax
  int $0x80
  pop %esi
  pop %ebx
#endif
  ret

#elif defined(__aarch64__)

.macro load register, base, size
  ldr \register, [\base, offset]
.endm
.macro store register, base, size
  str \register, [\base, offset]
.endm
.macro scratch move
  .set offset, SCRATCH
  each \move, x16, 16, q0, q1, q2, q3, q4, q5, q6, q7
  each \move, x16, 8, x0, x1, x2, x3, x4, x5, x6, x7, x8
.endm
.macro saved move
  .set offset, SAVED
  each \move, x16, 8, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, d8, d9, d10, d11, d12, d13, d14, d15
.endm
.macro switch from, to
  ldr x16, =\from
  mov x17, sp
  stp x30, x17, [x16, PC]
  scratch store
  saved store
  ldr x16, =\to
  scratch load
  saved load
  ldp x16, x17, [x16, PC]
  mov sp, x17
  ldr x30, =suspend
  br x16
.endm

_start:
  bl run_pairs
scramble:
  ldr x16, =zeros
  scratch load
  ret
system_call:
  mov x8, x4
  mov x4, 0
  svc 0
  ret

#elif defined(__arm__)

.macro load register, base, size
  .if \size == 8
    vldr \register, [\base, #offset]
  .else
    ldr \register, [\base, #offset]
  .endif
.endm
.macro store register, base, size
  .if \size == 8
    vstr \register, [\base, #offset]
  .else
    str \register, [\base, #offset]
  .endif
.endm
.macro scratch move
  .set offset, SCRATCH
  each \move, r12, 4, r0, r1, r2, r3
  each \move, r12, 8, d0, d1, d2, d3, d4, d5, d6, d7
.endm
.macro saved move
  .set offset, SAVED
  each \move, r12, 4, r4, r5, r6, r7, r8, r9, r10, r11
  each \move, r12, 8, d8, d9, d10, d11, d12, d13, d14, d15
.endm
.macro switch from, to
  ldr r12, =\from
  str lr, [r12, #PC]
  str sp, [r12, #SP]
  scratch store
  saved store
  ldr r12, =\to
  scratch load
  saved load
  ldr sp, [r12, #SP]
  ldr lr, =suspend
  ldr pc, [r12, #PC]
.endm

_start:
  bl run_pairs
scramble:
  ldr r12, =zeros
  scratch load
  bx lr
system_call:
  mov r12, r7
  ldr r7, [sp]
  svc #0
  mov r7, r12
  bx lr

#elif defined(__riscv)

.macro load register, base, size
  .if is_float
    fld \register, offset(\base)
  .else
    ld \register, offset(\base)
  .endif
.endm
.macro store register, base, size
  .if is_float
    fsd \register, offset(\base)
  .else
    sd \register, offset(\base)
  .endif
.endm
.macro scratch move
  .set offset, SCRATCH
  .set is_float, 0
  each \move, t0, 8, a0, a1, a2, a3, a4, a5, a6, a7
  .set is_float, 1
  each \move, t0, 8, fa0, fa1, fa2, fa3, fa4, fa5, fa6, fa7
.endm
.macro saved move
  .set offset, SAVED
  .set is_float, 0
  each \move, t0, 8, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
  .set is_float, 1
  each \move, t0, 8, fs0, fs1, fs2, fs3, fs4, fs5, fs6, fs7, fs8, fs9, fs10, fs11
.endm
.macro switch from, to
  lla t0, \from
  sd ra, PC(t0)
  sd sp, SP(t0)
  scratch store
  saved store
  lla t0, \to
  scratch load
  saved load
  ld sp, SP(t0)
  ld t1, PC(t0)
  lla ra, suspend
  jr t1
.endm

_start:
  call run_pairs
scramble:
  lla t0, zeros
  scratch load
  ret
system_call:
  mv a7, a4
  li a4, 0
  ecall
  ret

#endif

.globl _start, scramble, system_call, resume, suspend
resume:
  switch runtime, machine
suspend:
  switch machine, runtime
