//! Compares the modules of lld's LTO with each other. ThinLTO shows them one at a time, on several
//! threads, so each leaves its facts here, and they are judged when the linker ends.

use std::sync::{Mutex, Once, OnceLock};

use super::check::{host_options, source};
use super::output::{leave_out_known, print, print_gap};
use crate::analysis::abi::InterfaceScope;
use crate::analysis::{Compilation, ModuleContext, Stage};
use crate::driver::{Driver, ModuleResult, Options, Scope};
use crate::facts::{Facts, Interface, Need, Source};
use crate::llvm::{Module, host};
use crate::object::linker::LinkerArguments;
use crate::sys::{Child, panics};

/// Each module's name and facts. They are encoded, since facts belong to one thread.
static MODULES: Mutex<Vec<(String, Vec<u8>)>> = Mutex::new(Vec::new());

fn arguments() -> &'static LinkerArguments {
    static ARGUMENTS: OnceLock<LinkerArguments> = OnceLock::new();
    ARGUMENTS.get_or_init(|| LinkerArguments::parse(&Vec::from_iter(std::env::args_os().skip(1))))
}

/// With only the lints that compare modules. None if all of those are off.
fn for_comparing(options: &Options) -> Option<Options> {
    let lints = Driver::new(options, Scope::All).lints_needing(Need::of::<Interface>());
    (!lints.is_empty()).then(|| options.only(&lints))
}

/// For a module on which none of LTO's passes has run yet.
pub(super) fn add(module: Module, options: &Options) {
    // Under `--wrap` the check of the link reads the files themselves, which tell more.
    let is_judged_later = options.build.is_wrapped && !arguments().is_relocatable;
    let Some(options) = for_comparing(options).filter(|_| !is_judged_later) else { return };
    let cx = ModuleContext::new(module, &options.build, Compilation::at(Stage::BeforeLink));
    let mut facts = Facts::gather(&cx, source(module), Driver::new(&options, Scope::All).needs());
    facts[0].set(Interface::of(&cx, InterfaceScope::Joined, None));
    let result = ModuleResult { facts, findings: Vec::new(), gaps: cx.take_gaps() };
    let encoded = postcard::to_stdvec(&result).expect("postcard takes every fact");
    MODULES.lock().expect("nothing panics while it holds the lock").push((source(module).input, encoded));
    static HOOK: Once = Once::new();
    HOOK.call_once(|| host::on_shutdown(judge_all));
}

extern "C" fn judge_all() {
    let Some(options) = for_comparing(&host_options()).filter(|_| Child::current().is_none()) else { return };
    if let Err(panic) = panics::catch(|| judge(&options)) {
        let source = Source { input: "LTO".to_owned(), ..Source::default() };
        print_gap(&options, &source, &panic.gap("the modules against each other"));
    }
}

fn judge(options: &Options) {
    let mut modules = std::mem::take(&mut *MODULES.lock().expect("nothing panics while it holds the lock"));
    // The threads have ended in any order.
    modules.sort();
    let decode =
        |(_, bytes): (String, Vec<u8>)| postcard::from_bytes(&bytes).expect("it was encoded as this type");
    let results: Vec<ModuleResult> = modules.into_iter().map(decode).collect();
    let mut report = Driver::new(options, Scope::All).conclude(&Vec::from_iter(&results));
    leave_out_known(options, &mut report);
    print(None, options, &report, true);
    if report.has_error() {
        // Or the next `make` would take the link for done. The status tells of the error either way.
        let output = &arguments().output;
        if output.is_file() && std::env::args_os().any(|word| word == "-o") {
            std::fs::remove_file(output).ok();
        }
        host::fail();
    }
}
