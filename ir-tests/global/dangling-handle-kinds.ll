; Each kind of global, and a handle that is a key in an analysis's map. The host exits with 1, and never aborts.
; DEFINE: %{fails} = bash -c '"$@" 2>&1; test $? = 1' -- %opt %s
; DEFINE: %{found} = FileCheck %s --implicit-check-not=error: --implicit-check-not=Assertion --implicit-check-not='Stack dump'

; RUN: %{fails} -passes='hold<function>,globaldce' | %{found} -DNAME=function
; RUN: %{fails} -passes='hold<alias>,globaldce' | %{found} -DNAME=alias
; RUN: %{fails} -passes='hold<ifunc>,globaldce' | %{found} -DNAME=ifunc
; RUN: %{fails} -passes='hold<variable>,globaldce' | %{found} -DNAME=variable
; CHECK: error: `[[NAME]]` was erased while an asserting value handle still pointed at it [global-dangling-handle]
; CHECK: caused by the pass `globaldce`

; The map is cached, or in the pass's hands and growing. The pass may deny that it changed anything, or go on to crash.
; RUN: %{fails} -passes=index,globaldce | %{found} --check-prefix=ALL
; RUN: %{fails} -passes='sweep<plain>' | %{found} --check-prefix=ALL
; RUN: %{fails} -passes='sweep<quiet>' | %{found} --check-prefix=ALL
; RUN: %{fails} -passes='sweep<crash>' | %{found} --check-prefix=ALL
; RUN: not %irlint --load-pass-plugin=%faulty --passes='sweep<plain>,default<O2>' %s 2>&1 | %{found} --check-prefix=ALL
; ALL-DAG: error: `function` was erased
; ALL-DAG: error: `alias` was erased
; ALL-DAG: error: `ifunc` was erased
; ALL-DAG: error: `variable` was erased

; The pass drops the keys first, or the analysis is gone by then.
; RUN: %opt %s -passes='sweep<tidy>,irlint' 2>&1 | count 0
; RUN: %opt %s -passes='index,invalidate<all>,globaldce,irlint' 2>&1 | count 0

; With assertions, LLVM itself agrees on each.
; DEFINE: %{alone} = opt -load-pass-plugin %faulty -disable-output %s
; RUN: %if asserts %{ bash -c 'for global in function alias ifunc variable; do \
; RUN:   not --crash %{alone} -passes="hold<$global>,globaldce" 2>&1 | grep "asserting value handle still pointed" || exit; done' %}
; RUN: %if asserts %{ not --crash %{alone} -passes=index,globaldce 2>&1 | grep 'asserting value handle still pointed' %}
; RUN: %{alone} -passes='sweep<tidy>' && %{alone} -passes='index,invalidate<all>,globaldce'

; A key is forecast as any other handle is.
; RUN: %if nvptx-target %{ %{fails} -mtriple=nvptx64-nvidia-cuda -passes='sweep<tidy>,index,irlint' | %{found} --check-prefix=FORECAST %}
; FORECAST: error: the backend will erase `kept`, and an asserting value handle points at it
; FORECAST: caused by the pass `generic-to-nvvm`

target triple = "x86_64-unknown-linux-gnu"

@kept = global i32 0
@variable = internal global i32 0
@alias = internal alias i32, ptr @kept
@ifunc = internal ifunc void (), ptr @resolver

define internal void @function() {
  ret void
}

define ptr @resolver() {
  ret ptr null
}
