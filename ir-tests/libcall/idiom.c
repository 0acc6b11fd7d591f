// REQUIRES: since-llvm-21
// DEFINE: %{flags} =
// DEFINE: %{idioms} = clang --target=x86_64-linux-gnu -g -fno-builtin %{flags} -c -emit-llvm %s -o - \
// DEFINE:   | %irlint -W libcall-idiom --format=json - | sed -E 's/.*"symbol":"(\w+)","function":"(\w+)".*"line":([0-9]+).*/\3 \2 \1/' \
// DEFINE:   | FileCheck %s --match-full-lines --implicit-check-not='{{.}}'
// REDEFINE: %{flags} = -O0
// RUN: %{idioms} --check-prefixes=CHECK,WIDE
// REDEFINE: %{flags} = -O2
// RUN: %{idioms} --check-prefixes=CHECK,WIDE
// REDEFINE: %{flags} = -Os -fshort-wchar
// RUN: %{idioms} --check-prefixes=CHECK,SHORT

// Without the flag, the real pass rewrites just as many.
// RUN: clang --target=x86_64-linux-gnu -O2 -S -emit-llvm %s -o - | grep -E 'call .*@(strlen|wcslen)' | count 4

// It is off by default, needs the attribute, and follows no-builtin-X.
// RUN: clang -O2 -fno-builtin -c -emit-llvm %s -o - | %irlint - | count 0
// RUN: clang -O0 -c -emit-llvm %s -o - | %irlint -W libcall-idiom - | count 0
// RUN: clang -O0 -fno-builtin-wcslen -c -emit-llvm %s -o - | %irlint -W libcall-idiom --format=json - | count 2

#define POINTER(name, unit) long name(const unit *s) { const unit *p = s; while (*p) p++; return p - s; }
#define INDEX(name, unit) long name(const unit *s) { long n = 0; while (s[n]) n++; return n; }

POINTER(pointer8, char)   // CHECK: [[@LINE]] pointer8 strlen
INDEX(index8, char)       // CHECK: [[@LINE]] index8 strlen
POINTER(pointer16, short) // SHORT: [[@LINE]] pointer16 wcslen
INDEX(index16, short)     // SHORT: [[@LINE]] index16 wcslen
POINTER(pointer32, int)   // WIDE: [[@LINE]] pointer32 wcslen
INDEX(index32, int)       // WIDE: [[@LINE]] index32 wcslen

INDEX(too_wide, long)
INDEX(is_volatile, volatile char)
long to_space(const char *s) { long n = 0; while (s[n] != ' ') n++; return n; }
long every_other(const char *s) { long n = 0; while (s[n]) n += 2; return n; }
