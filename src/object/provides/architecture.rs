//! One name for an architecture, whether a triple or an object file gives it.

use object::Architecture;

use crate::llvm::Triple;

/// LLVM's name, without the byte order and the instruction set.
pub(super) fn of_triple(triple: &Triple) -> &'static str {
    let name = triple.architecture;
    match ["_be", "_32", "eb", "el", "le"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
    {
        "thumb" => "arm",
        // An object need not show the width of its memory.
        "wasm32" | "wasm64" => "wasm",
        other => other,
    }
}

/// None if it cannot be told, so that the object supplies any module.
pub(super) fn of_object(architecture: Architecture) -> Option<&'static str> {
    use Architecture::*;
    Some(match architecture {
        Aarch64 | Aarch64_Ilp32 => "aarch64",
        Arm => "arm",
        Avr => "avr",
        Bpf => "bpf",
        Csky => "csky",
        Hexagon => "hexagon",
        I386 => "i386",
        LoongArch32 => "loongarch32",
        LoongArch64 => "loongarch64",
        M68k => "m68k",
        Mips => "mips",
        Mips64 | Mips64_N32 => "mips64",
        Msp430 => "msp430",
        PowerPc => "powerpc",
        PowerPc64 => "powerpc64",
        Riscv32 => "riscv32",
        Riscv64 => "riscv64",
        S390x => "s390x",
        Sparc | Sparc32Plus => "sparc",
        Sparc64 => "sparcv9",
        Wasm32 | Wasm64 => "wasm",
        X86_64 | X86_64_X32 => "x86_64",
        Xtensa => "xtensa",
        _ => return None,
    })
}
