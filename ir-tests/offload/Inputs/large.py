"""Writes host.ll and device.ll: a call chain to a link variable, and entries that the device lacks.

Usage: large.py DEPTH ENTRIES
"""

import sys
from pathlib import Path

depth, entries = map(int, sys.argv[1:])
kernel = "__omp_offloading_1_2_main_l3"
start = 'source_filename = "large.c"\ntarget triple = "x86_64-pc-linux-gnu"\n!llvm.module.flags = !{!0}\n'


def entry(name, address, size, flags=0):
    return (
        f'@name.{name} = private constant [{len(name) + 1} x i8] c"{name}\\00"\n'
        f"@entry.{name} = weak constant {{ptr, ptr, i64, i32, i32}} "
        f'{{ptr @{address}, ptr @name.{name}, i64 {size}, i32 {flags}, i32 0}}, section "omp_offloading_entries"\n'
    )


Path("host.ll").write_text(
    start
    + '!0 = !{i32 7, !"openmp", i32 52}\n'
    + f"@table = global i32 0\n@table_decl_tgt_ref_ptr = weak global ptr @table\n@.{kernel}.region_id = weak constant i8 0\n"
    + entry("table_decl_tgt_ref_ptr", "table_decl_tgt_ref_ptr", 8, 1)
    + entry(kernel, f".{kernel}.region_id", 0)
    + "".join(f"@v{i} = global i32 0\n" + entry(f"v{i}", f"v{i}", 4) for i in range(entries))
    + "declare i32 @__tgt_target_kernel(ptr, i64, i32, i32, ptr, ptr)\n"
    + "define i32 @main() {\n"
    + f"  %status = call i32 @__tgt_target_kernel(ptr null, i64 0, i32 0, i32 0, ptr @.{kernel}.region_id, ptr null)\n"
    + "  ret i32 %status\n}\n"
)
Path("device.ll").write_text(
    start
    + '!0 = !{i32 7, !"openmp-device", i32 52}\n@table_decl_tgt_ref_ptr = weak global ptr null\n'
    + f"define void @{kernel}() {{\n  call void @f0()\n  ret void\n}}\n"
    + "".join(f"define void @f{i}() {{\n  call void @f{i + 1}()\n  ret void\n}}\n" for i in range(depth))
    + f"define void @f{depth}() {{\n  %table = load ptr, ptr @table_decl_tgt_ref_ptr\n"
    + "  store i32 1, ptr %table\n  ret void\n}\n"
)
