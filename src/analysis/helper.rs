//! What a runtime function is for, by its name. LLVM lists the names, but not what each computes.

use crate::llvm::{Library, Triple, is_runtime_name};

/// In the order in which they explain a call: a conversion from `double` to `half` is there for the `half`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum HelperKind {
    Atomic,
    /// Also `bfloat`.
    Half,
    /// A floating-point type that is wider than `double`.
    LongDouble,
    Double,
    Float,
    Division128,
    Division64,
}

impl HelperKind {
    pub fn of(symbol: &str) -> Option<Self> {
        Self::all_of(symbol).into_iter().min()
    }

    /// A conversion has two kinds.
    pub fn all_of(symbol: &str) -> Vec<Self> {
        let is_atomic = ["__atomic_", "__sync_", "__aarch64_cas", "__aarch64_swp", "__aarch64_ld"];
        if is_atomic.iter().any(|prefix| symbol.starts_with(prefix)) {
            return vec![Self::Atomic];
        }
        let of_target =
            |(prefix, kinds): &(&str, fn(&str) -> Vec<Self>)| symbol.strip_prefix(prefix).map(kinds);
        let by_prefix: [(_, fn(&str) -> _); 8] = [
            ("__aeabi_", of_arm),
            ("__gnu_", of_arm),
            ("__mspabi_", of_msp430),
            ("__hexagon_", of_hexagon),
            ("__mips16_", of_libgcc),
            ("__gcc_", |name| Vec::from_iter(name.contains('q').then_some(Self::LongDouble))),
            ("_Q", |name| Vec::from_iter(name.contains('_').then_some(Self::LongDouble))),
            ("__", of_libgcc),
        ];
        let named = of_windows(symbol).or_else(|| of_math(symbol));
        named.map(|kind| vec![kind]).or_else(|| by_prefix.iter().find_map(of_target)).unwrap_or_default()
    }
}

/// As in `fixunsdfsi` and `udivmoddi4`: an operation, one or two machine modes, and perhaps a number.
fn of_libgcc(name: &str) -> Vec<HelperKind> {
    const OPERATIONS: &str = "add sub mul div mod udiv umod divmod udivmod neg cmp eq ne lt le gt ge unord \
                              powi sqrt extend trunc fix fixuns fix_trunc float floatun floatuns";
    let name = name.trim_end_matches("vfp").trim_end_matches(['2', '3', '4']);
    let split = |operation: &str| {
        let modes = name.strip_prefix(operation).filter(|modes| matches!(modes.len(), 2 | 4))?;
        let divides = operation.contains("div") || operation.contains("mod");
        let kind = |mode: &[u8]| match mode {
            b"hf" | b"bf" | b"hc" => Some(Some(HelperKind::Half)),
            b"sf" | b"sc" => Some(Some(HelperKind::Float)),
            b"df" | b"dc" => Some(Some(HelperKind::Double)),
            b"xf" | b"tf" | b"kf" | b"xc" | b"tc" | b"kc" => Some(Some(HelperKind::LongDouble)),
            b"di" if divides => Some(Some(HelperKind::Division64)),
            b"ti" if divides => Some(Some(HelperKind::Division128)),
            b"si" | b"di" | b"ti" => Some(None),
            _ => None,
        };
        modes.as_bytes().chunks(2).map(kind).collect::<Option<Vec<_>>>()
    };
    OPERATIONS.split_whitespace().find_map(split).into_iter().flatten().flatten().collect()
}

fn of_hexagon(name: &str) -> Vec<HelperKind> {
    let name = name.trim_start_matches("fast_").trim_start_matches("fast2_");
    of_math(name).map_or_else(|| of_libgcc(name), |kind| vec![kind])
}

/// As in `dadd`, `cfcmple`, `ui2d` and `uldivmod`.
fn of_arm(name: &str) -> Vec<HelperKind> {
    const OPERATIONS: [&str; 8] = ["add", "sub", "rsub", "mul", "div", "neg", "cmp", "rcmp"];
    let kind = |letter: &str| match letter {
        "h" => Some(HelperKind::Half),
        "f" | "cf" => Some(HelperKind::Float),
        "d" | "cd" => Some(HelperKind::Double),
        _ => None,
    };
    let name = name.split('_').next().unwrap_or(name);
    match name.split_once('2') {
        Some((from, to)) => [from, to].into_iter().filter_map(kind).collect(),
        None if matches!(name, "ldivmod" | "uldivmod") => vec![HelperKind::Division64],
        None => {
            OPERATIONS.iter().find_map(|operation| kind(name.split_once(operation)?.0)).into_iter().collect()
        }
    }
}

/// As in `mpyd`, `cvtfd`, `fixdli` and `divull`: three letters for the operation, then the types.
fn of_msp430(name: &str) -> Vec<HelperKind> {
    let Some((operation, types)) = name.split('_').next().and_then(|name| name.split_at_checked(3)) else {
        return Vec::new();
    };
    let kinds = [
        (types.contains('d'), HelperKind::Double),
        (types.contains('f'), HelperKind::Float),
        (matches!(operation, "div" | "rem") && types.contains("ll"), HelperKind::Division64),
    ];
    kinds.into_iter().filter_map(|(has, kind)| has.then_some(kind)).collect()
}

fn of_windows(symbol: &str) -> Option<HelperKind> {
    match symbol.strip_prefix('_')?.trim_start_matches('_') {
        "alldiv" | "aulldiv" | "allrem" | "aullrem" | "alldvrm" | "aulldvrm" | "rt_sdiv64" | "rt_udiv64" => {
            Some(HelperKind::Division64)
        }
        "dtoi64" | "dtou64" | "i64tod" | "u64tod" => Some(HelperKind::Double),
        "stoi64" | "stou64" | "i64tos" | "u64tos" => Some(HelperKind::Float),
        _ => None,
    }
}

/// A function of C's math library is one that LLVM knows in all three widths.
fn of_math(symbol: &str) -> Option<HelperKind> {
    thread_local! {
        // It knows the same names for every target.
        static LIBRARY: Library = Library::new(&Triple::new("unknown"));
    }
    // Before LLVM 22, `is_runtime_name` accepts any name with this prefix, and so all three widths of it.
    if symbol.starts_with("__aeabi_") {
        return None;
    }
    let is_known = |name: String| is_runtime_name(&name) || LIBRARY.with(|library| library.knows_name(&name));
    let is_math = |base: &str| ["", "f", "l"].iter().all(|suffix| is_known(format!("{base}{suffix}")));
    let widths = [
        ("", HelperKind::Double),
        ("f", HelperKind::Float),
        ("l", HelperKind::LongDouble),
        ("f128", HelperKind::LongDouble),
    ];
    widths.into_iter().find_map(|(suffix, kind)| is_math(symbol.strip_suffix(suffix)?).then_some(kind))
}
