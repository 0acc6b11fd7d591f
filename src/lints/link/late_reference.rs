use rustc_hash::FxHashSet;

use crate::analysis::BuildOptions;
use crate::facts::{Libcalls, LtoUnit, Need, Symbols};
use crate::link::{LateReference, Link, MissingSymbol, Program, RealLink};
use crate::lints::drop_repeats;
use crate::lints::libcall::advice;
use crate::lints::{Check, ProgramFindings};
use crate::llvm::{Triple, quoted};
use crate::model::{BlameMethod, Finding};

lint! {
    /// A reference that comes after LTO has decided against the bitcode that defines its symbol.
    ///
    /// The optimiser and the backend add calls, such as `puts` for a `printf`, or a helper for a division.
    /// Such a call may also extract machine code from an archive, which has references of its own. By then
    /// it is too late for bitcode, so the link fails or the program crashes.
    ///
    /// - A definition that took part in LTO has been dropped as unused, or made local. The link fails.
    /// - A bitcode member that was not extracted is never compiled. lld may even finish the link, with a
    ///   call that goes nowhere.
    ///
    /// The lint needs `--passes='lto<O2>'` or `'thinlto<O2>'` and the whole program, with its archives
    /// among the inputs. It is a warning, because an option or a script of the linker may keep the symbol.
    /// Under `--wrap`, irlint sees the result of the real link, and it is an error.
    ///
    /// ## Example
    ///
    /// `app.c`:
    /// ```c
    /// volatile unsigned __int128 ticks = 90000, rate = 1000;
    /// void _start(void) { ticks /= rate; }
    /// ```
    /// `helper.c`:
    /// ```c
    /// unsigned __int128 divide(unsigned __int128, unsigned __int128);
    /// unsigned __int128 __udivti3(unsigned __int128 a, unsigned __int128 b) { return divide(a, b); }
    /// ```
    /// `divide.c`:
    /// ```c
    /// unsigned __int128 divide(unsigned __int128 a, unsigned __int128 b) { return a >> (b & 7); }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -g -O2 -flto -c app.c divide.c
    /// clang --target=x86_64-linux-gnu -O2 -c helper.c
    /// llvm-ar rc librt.a helper.o
    /// irlint --passes='lto<O2>' app.o divide.o librt.a
    /// ```
    /// ```text
    /// app.c:2:27: warning: the backend will lower `udiv` to a call to `__udivti3`, and that, in librt.a(helper.o), needs `divide`, which LTO has dropped [link-late-reference]
    ///   |
    /// 2 | void _start(void) { ticks /= rate; }
    ///   |                           ^^
    ///   |
    ///   = note: in `_start`, in app.o
    ///   = note: divide.o defines `divide`, but nothing needed it when LTO began
    ///   = help: compile its definition without `-flto`, or mark it `__attribute__((used))`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// ld.lld app.o divide.o librt.a
    /// ```
    /// ```text
    /// undefined symbol: divide
    /// ```
    ///
    /// ## Fix
    ///
    /// Compile the definition without `-flto`. Or keep it: mark it `__attribute__((used))`, and link
    /// with `-u NAME` if it is in an archive.
    ///
    /// ```diff
    /// -clang --target=x86_64-linux-gnu -g -O2 -flto -c app.c divide.c
    /// -clang --target=x86_64-linux-gnu -O2 -c helper.c
    /// +clang --target=x86_64-linux-gnu -g -O2 -flto -c app.c
    /// +clang --target=x86_64-linux-gnu -O2 -c helper.c divide.c
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`Driver.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/lld/ELF/Driver.cpp), whose `handleLibcall` extracts only the library functions themselves before LTO
    "link-late-reference", Error, [Emitted(&Check::Program(NEEDS, check)), Review(replace_vaguer)]
}

const NEEDS: &[Need] = &[Need::of::<LtoUnit>(), Need::of::<Symbols>(), Need::of::<Libcalls>()];

fn check(program: &Program, findings: &mut ProgramFindings) {
    for link in &program.links {
        if let Some(real) = link.real {
            check_real_link(link, real, findings);
        }
        let (triple, mut reported) = (Triple::new(&link.platform.triple), FxHashSet::default());
        for late in link.late_references() {
            // A library that `--provides` names may come first in the link.
            if !program.build.provided.has(&late.symbol, &triple) && reported.insert(late.symbol.clone()) {
                let (unit, finding) = describe(program, link, &late);
                findings.add_in(unit, finding);
            }
        }
    }
}

/// A call of a library's function is left to `libcall-unavailable`, which knows how to avoid it.
#[inline(never)]
fn check_real_link(link: &Link, real: &RealLink, findings: &mut ProgramFindings) {
    for &(unit, facts) in &link.units {
        for call in facts.get::<Libcalls>().calls.iter().filter(|call| call.is_present && !call.is_standard) {
            let (file, was_dropped) = match real.missing.get(&call.symbol) {
                Some(MissingSymbol::Dropped(file)) => (file, true),
                Some(MissingSymbol::Late(file)) => (file, false),
                _ => continue,
            };
            let finding = explain("this code refers to", &call.symbol, file, was_dropped);
            findings.add_in(unit, finding.at(call.site.clone()));
        }
    }
}

/// `subject` starts the message, and `definer` is a file.
fn explain(subject: &str, symbol: &str, definer: &str, was_dropped: bool) -> Finding {
    let name = quoted(symbol);
    let (fate, why, keep) = if was_dropped {
        ("LTO has dropped", "nothing needed it when LTO began", "mark it `__attribute__((used))`".to_owned())
    } else {
        (
            "LTO never compiles",
            "is bitcode, and nothing extracts it before LTO",
            format!("link with `-u {symbol}`"),
        )
    };
    Finding::new(format!("{subject} {name}, which {fate}"))
        .symbol(symbol)
        .note(format!("{definer} defines {name}, but {why}"))
        .blame_by(BlameMethod::Known)
        .help(format!("compile its definition without `-flto`, or {keep}"))
}

#[inline(never)]
fn describe(program: &Program, link: &Link, late: &LateReference) -> (usize, Finding) {
    let file = |unit: usize| program.units[unit].source.origin();
    let (unit, called) =
        late.extracted_by.as_ref().map_or((late.user, &late.symbol), |(unit, called)| (*unit, called));
    let calls = program.units[unit].get::<Libcalls>().calls.iter().filter(|call| call.symbol == *called);
    let call = calls.max_by_key(|call| call.is_present);
    let mut subject = call.map_or("this code refers to".to_owned(), advice::cause);
    if unit != late.user {
        subject = format!("{subject} {}, and that, in {}, needs", quoted(called), file(late.user));
    }
    let mut finding = explain(&subject, &late.symbol, &file(late.definer), late.was_dropped);
    if let Some(call) = call {
        finding = finding.at(call.site.clone()).blame(call.pass.clone()).blame_by(call.blame_method());
    }
    let is_certain = link.units.iter().any(|(_, facts)| facts.get::<LtoUnit>().is_certain);
    (unit, if is_certain { finding } else { finding.uncertain() })
}

/// The other lint sees only that nothing defines the symbol any more.
fn replace_vaguer(_: &BuildOptions, findings: &mut Vec<Finding>) {
    drop_repeats(findings, &["libcall-unavailable"], &[LINT.info.name]);
}
