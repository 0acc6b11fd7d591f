target triple = "x86_64-unknown-linux-gnu"

define i32 @_ZN3gpu4laneEv() {
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %id
}
