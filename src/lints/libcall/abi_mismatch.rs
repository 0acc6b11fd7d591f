use rustc_hash::{FxHashMap, FxHashSet};

use super::{advice, finding_at};
use crate::facts::libcalls::{CallOrigin, Definition, LibraryCall};
use crate::facts::{Facts, Libcalls};
use crate::link::{Link, Program};
use crate::lints::{Check, ProgramFindings};
use crate::llvm::Triple;
use crate::model::{BlameMethod, Finding};

lint! {
    /// An emitted call whose definition has another signature, calling convention or `wchar_t`.
    ///
    /// The compiler calls `fmod` or `memset` by name, and gets whatever the program defines under
    /// that name. The link succeeds and the arguments arrive in the wrong places. A function of
    /// such a name that no emitted call reaches is harmless, and is not reported.
    ///
    /// Under `-fshort-wchar`, a scan over 16-bit units becomes `wcslen`, and the C library's counts
    /// 32-bit units. That is a warning if the inputs lack `main`, since another file may define it.
    ///
    /// ## Example
    ///
    /// `wrap.c`:
    /// ```c
    /// long fmod(long index, long mask) { return index & mask; }
    /// ```
    /// `main.c`:
    /// ```c
    /// volatile double angle = 370;
    /// int main(void) { return __builtin_fmod(angle, 360) != 10; }
    /// ```
    /// ```sh
    /// clang -g -O2 -w -fno-math-errno -c -emit-llvm main.c wrap.c
    /// irlint main.bc wrap.bc
    /// ```
    /// ```text
    /// main.c:2:25: error: the backend will lower `frem` to a call to `fmod` as `double (double, double)`, but it is defined as `i64 (i64, i64)` [libcall-abi-mismatch]
    ///   |
    /// 2 | int main(void) { return __builtin_fmod(angle, 360) != 10; }
    ///   |                         ^^^^^^^^^^^^^^
    ///   |
    ///  ::: wrap.c:1:1
    ///   |
    /// 1 | long fmod(long index, long mask) { return index & mask; }
    ///   | --------------------------------------------------------- the definition
    ///   |
    ///   = note: in `main`, in main.bc
    ///   = help: rename the program's own `fmod`, or make it a function with the standard signature
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The program links, gets a wrong remainder, and so exits with 1.
    /// ```sh
    /// clang main.bc wrap.bc -lm && ./a.out
    /// ```
    ///
    /// ## Fix
    ///
    /// Rename the function, or give it the standard signature and external linkage. For `wcslen`,
    /// compile with `-fno-builtin-wcslen`.
    ///
    /// ```diff
    /// -long fmod(long index, long mask) { return index & mask; }
    /// +long wrap_index(long index, long mask) { return index & mask; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`RuntimeLibcalls.def`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/include/llvm/IR/RuntimeLibcalls.def), which lists the names that a backend calls
    "libcall-abi-mismatch", Error, [Emitted(&Check::Program(super::NEEDS, check))]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    for link in program.links_with(|libcalls: &Libcalls| !libcalls.calls.is_empty()) {
        check_link(program, link, findings);
    }
}

#[inline(never)]
fn check_link(program: &Program, link: &Link, findings: &mut ProgramFindings) {
    let mut definitions = FxHashMap::default();
    for &(unit, facts) in &link.units {
        for definition in &facts.get::<Libcalls>().definitions {
            if definition.is_local || link.definer(&definition.name) == Some(unit) {
                let key = (definition.name.as_str(), definition.is_local.then_some(unit));
                definitions.insert(key, (facts, definition));
            }
        }
    }
    for &(unit, facts) in &link.units {
        // The watch also lists the calls that are still there.
        let mut reported = FxHashSet::default();
        for call in &facts.get::<Libcalls>().calls {
            let reached = definitions
                .get(&(call.symbol.as_str(), Some(unit)))
                .or_else(|| definitions.get(&(link.referent(&call.symbol, unit), None)))
                .copied();
            let finding = reached
                .and_then(|(_, definition)| check_definition(call, definition))
                .or_else(|| check_wchar(program, link, facts, call, reached));
            if let Some(finding) = finding.filter(|_| reported.insert((&call.symbol, &call.site.function))) {
                findings.add_in(unit, finding);
            }
        }
    }
}

fn check_definition(call: &LibraryCall, definition: &Definition) -> Option<Finding> {
    let (symbol, cause) = (&call.symbol, advice::cause(call));
    let finding = if call.origin == CallOrigin::Backend && definition.has_foreign_convention {
        let message =
            format!("{cause} `{symbol}` in the C calling convention, but the definition has another");
        let help = format!(
            "give `{symbol}` external linkage and the C convention, so that the optimiser leaves its convention alone"
        );
        finding_at(call, message).blame_by(BlameMethod::Relint).blame(None).help(help)
    } else {
        let problem = match (&call.signature, &definition.signature) {
            _ if matches!(call.origin, CallOrigin::Input | CallOrigin::FrontEnd) => return None,
            (_, None) if call.is_present => ", but the program defines that name as a variable".to_owned(),
            (Some(sent), Some(taken)) if sent.clashes_with(taken, symbol) => {
                format!(" as `{sent}`, but it is defined as `{taken}`")
            }
            _ => return None,
        };
        let finding = finding_at(call, format!("{cause} `{symbol}`{problem}"));
        if definition.is_local && definition.signature.is_some() && call.origin == CallOrigin::Backend {
            // The optimiser removes a local function's parameters, if it sees no use for them.
            finding.blame_by(BlameMethod::Relint).blame(None).help(format!(
                "rename the program's own `{symbol}`, or give it the standard signature and external linkage"
            ))
        } else {
            finding.help(format!(
                "rename the program's own `{symbol}`, or make it a function with the standard signature"
            ))
        }
    };
    Some(finding.related(definition.site.position.clone(), "the definition"))
}

fn check_wchar(
    program: &Program,
    link: &Link,
    facts: &Facts,
    call: &LibraryCall,
    reached: Option<(&Facts, &Definition)>,
) -> Option<Finding> {
    let own = facts.get::<Libcalls>().wchar_bytes.filter(|_| call.symbol == "wcslen" && call.is_present)?;
    let triple = Triple::new(&link.platform.triple);
    let is_supplied_otherwise = program.build.freestanding
        || program.build.provided.has("wcslen", &triple)
        || (link.defines("wcslen") && !is_from_c_library(program, link));
    let (theirs, whose) = match reached {
        Some((definer, _)) => {
            (definer.get::<Libcalls>().wchar_bytes?, format!("the one in {}", definer.source.input))
        }
        None if is_supplied_otherwise => return None,
        None => (library_wchar_bytes(&triple)?, "the C library's".to_owned()),
    };
    let is_certain = reached.is_some() || link.defines("main");
    if own == theirs || !(is_certain || call.origin == CallOrigin::Pass) {
        return None;
    }
    let message = format!(
        "{} `wcslen` for {}-bit units, but {whose} counts {}-bit units",
        advice::cause(call),
        8 * own,
        8 * theirs
    );
    let finding = finding_at(call, message)
        .help("count the units in a loop, and compile this file with `-fno-builtin-wcslen`");
    Some(if is_certain { finding } else { finding.uncertain() })
}

/// A real link has the C library among its units.
fn is_from_c_library(program: &Program, link: &Link) -> bool {
    let definer =
        link.definer("wcslen").filter(|_| link.real.is_some()).map(|unit| &program.units[unit].source.input);
    definer.is_some_and(|file| file.rsplit('/').next().is_some_and(|name| name.starts_with("libc.")))
}

/// None for a system whose C library is not known.
fn library_wchar_bytes(triple: &Triple) -> Option<u64> {
    match triple.system {
        "windows" => Some(2),
        "linux" | "darwin" | "macosx" | "ios" | "freebsd" | "netbsd" | "openbsd" | "fuchsia" | "wasi"
        | "emscripten" => Some(4),
        _ => None,
    }
}
