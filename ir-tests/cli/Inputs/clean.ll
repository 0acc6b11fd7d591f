target triple = "x86_64-unknown-linux-gnu"

define i128 @ratio(i128 %a, i128 %b) nounwind {
  %ratio = udiv i128 %a, %b
  ret i128 %ratio
}
