// Stands in for the C library of i386.
int main(void);
__attribute__((force_align_arg_pointer)) void _start(void) { __asm__ volatile("int $0x80" : : "a"(1), "b"(main())); }
