; A rejection under a processor that LLVM lacks is put down to the processor.
; RUN: bash -c '! llc %s -o /dev/null'
; RUN: not %irlint %s | FileCheck %s
; CHECK: in `hash`
; CHECK: help: this LLVM has no processor `skylak` for x86_64-unknown-linux-gnu

; The fix works.
; RUN: sed 's/"skylak"/"skylake"/' %s > %t.ll && llc %t.ll -o /dev/null && %irlint %t.ll

; A processor that LLVM has keeps the lint's own advice.
; RUN: sed 's/"skylak"/"x86-64"/' %s | not %irlint - | FileCheck %s --check-prefix=KNOWN
; KNOWN: help: give this function the feature

; So does a fault that no processor cures.
; RUN: sed 's/llvm.x86.sse42.crc32.32.32(.*)/llvm.nvvm.read.ptx.sreg.tid.x()/' %s > %t.foreign.ll
; RUN: sed 's/"skylak"/"skylake"/' %t.foreign.ll | bash -c '! llc -o /dev/null'
; RUN: not %irlint %t.foreign.ll | FileCheck %s --check-prefix=FOREIGN
; FOREIGN: help: compile this code only for its own target

target triple = "x86_64-unknown-linux-gnu"

define i32 @hash(i32 %seed, i32 %word) "target-cpu"="skylak" {
  %hash = call i32 @llvm.x86.sse42.crc32.32.32(i32 %seed, i32 %word)
  ret i32 %hash
}
