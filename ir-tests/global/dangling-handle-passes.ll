; Any pass can be the guilty one. The inliner only empties a function, which its adaptor erases.
; RUN: not %opt -passes='hold<helper>,cgscc(inline)' %s 2>&1 | FileCheck %s -DNAME=helper -DPASS=inline
; RUN: not %opt -passes='hold<unused>,globaldce' %s 2>&1 | FileCheck %s -DNAME=unused -DPASS=globaldce
; RUN: not %opt -passes='hold<unused>,erase<unused>' %s 2>&1 | FileCheck %s -DNAME=unused -DPASS=faulty
; RUN: not %opt -passes='hold<unused>,function(erase<unused>,dce)' %s 2>&1 | FileCheck %s -DNAME=unused -DPASS=faulty
; RUN: not %opt -passes='hold<unused>,function(dce,erase<unused>,dce)' %s 2>&1 | FileCheck %s -DNAME=unused -DPASS=faulty
; RUN: not %opt -passes='hold<unused>,function(dce,function(dce),erase<unused>)' %s 2>&1 | FileCheck %s -DNAME=unused -DPASS=faulty
; RUN: not %opt -passes='hold<reader>,cgscc(argpromotion)' %s 2>&1 | FileCheck %s -DNAME=reader -DPASS=argpromotion
; CHECK: error: `[[NAME]]` was erased
; CHECK: caused by the pass `[[PASS]]`
; CHECK: irlint: 1 error

; RUN: not %opt -passes='hold<unused>,hold<spare>,globaldce' %s 2>&1 | grep global-dangling-handle | count 2
; RUN: %opt -passes='hold<entry>,default<O2>' %s 2>&1 | count 0

target triple = "x86_64-unknown-linux-gnu"

@unused = internal global i32 0
@spare = internal global i32 0

define internal i32 @helper(i32 %x) {
  ret i32 %x
}

define internal i32 @reader(ptr %from) noinline {
  %value = load i32, ptr %from
  ret i32 %value
}

define i32 @entry(i32 %x, ptr %from) {
  %y = call i32 @helper(i32 %x)
  %z = call i32 @reader(ptr %from)
  %sum = add i32 %y, %z
  ret i32 %sum
}
