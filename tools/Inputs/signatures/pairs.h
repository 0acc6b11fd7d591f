// What the generated files share with the runtime.
#include <stdarg.h>

#define CAPACITY 4096
extern _Alignas(32) unsigned char given[CAPACITY], seen[CAPACITY];

#define GIVEN(type, offset) (*(type *)(given + offset))
#define GIVEN_BOOL(offset) (given[offset] & 1)
#define SEE(value, offset) (*(volatile __typeof__(value) *)(seen + offset) = value)
// The compiler stores the register as it is wherever the ABI promises an extension to 32 or to 64 bits.
#define SEE_SMALL(value, offset) (SEE((long long)(int)value, offset), SEE((int)value, offset + 8))

#ifdef __riscv
typedef long extended_int;
#else
typedef int extended_int;
#endif

struct pair {
  void *caller, *callee, *twin_caller, *twin_callee;
  int given_size, seen_size, twin_seen_size;
  // The call is variadic or has no prototype.
  int is_open;
};
// A row of zeros ends the table.
extern const struct pair pairs[];

// Hands control to the runtime.
void suspend(void);
// Overwrites the registers that the default convention lets a function overwrite.
void scramble(void);
