; IR that names no target is not judged by this machine's backend.
; RUN: %opt -passes='irlint<freestanding;confirm>' %s 2>&1 | count 0
; RUN: %opt -O2 %s 2>&1 | count 0
; RUN: %if nvptx-target %{ llc -mtriple=nvptx64-nvidia-cuda %s -o /dev/null %}

; It is as soon as anything names one, or a backend is at hand.
; RUN: not %opt -mtriple=x86_64-linux-gnu -passes=irlint %s 2>&1 | FileCheck %s
; RUN: not %opt -passes='irlint<mtriple=x86_64-linux-gnu>' %s 2>&1 | FileCheck %s
; RUN: not %irlint %s | FileCheck %s
; RUN: %if since-llvm-22 %{ not llc -load-pass-plugin %plugin %s -o /dev/null 2>&1 | FileCheck %s %}
; RUN: %if since-llvm-22 && nvptx-target %{ llc -load-pass-plugin %plugin -march=nvptx64 %s -o /dev/null 2>&1 | count 0 %}
; RUN: bash -c '! llc %s -o /dev/null'
; CHECK: [backend-foreign-intrinsic]

; What a pass did is a fault on any target.
; RUN: not %opt -passes='add-call<strlen>,irlint' %s 2>&1 | grep libcall-forbidden

define i32 @lane(ptr %unused) "no-builtins" {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %id
}
