//! Checks a host's module, and ends the host if it has an error.

use std::cell::Cell;

use super::output::{fail_with, print, print_gap, uses_clang_diagnostics};
use crate::analysis::{Compilation, ModuleContext, Stage};
use crate::driver::{self, Driver, Options, Scope};
use crate::facts::Source;
use crate::llvm::{MachineView, Module, ModuleHandle, host, quoted};
use crate::model::escape;
use crate::sys::panics;

// Per thread, because ThinLTO runs a pipeline on each.
thread_local! {
    /// The module whose final form was checked last.
    static CHECKED: Cell<Option<ModuleHandle>> = const { Cell::new(None) };
    /// Whether clang has been given an error, and so must not run its backend.
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn was_checked(module: Module) -> bool {
    CHECKED.get().is_some_and(|checked| checked.is(module))
}

pub fn source(module: Module) -> Source {
    Source { input: module.identifier().into_owned(), ..Source::default() }
}

pub(super) fn options_from_environment() -> Options {
    Options::from_environment().unwrap_or_else(|error| fail_with(error))
}

pub fn check(module: Module, options: &Options, compilation: Compilation, scope: Scope) {
    if let Err(panic) = panics::catch(|| check_unguarded(module, options.clone(), compilation, scope)) {
        print_gap(options, &source(module), &panic.gap("this module"));
    }
}

fn check_unguarded(module: Module, mut options: Options, compilation: Compilation, scope: Scope) {
    panics::inject("module");
    options.read_provides().unwrap_or_else(|problem| fail_with(problem));
    let report = Driver::new(&options, scope)
        .lint_alone(&ModuleContext::new(module, &options.build, compilation), source(module));
    print(Some(module), &options, &report, true);
    if report.has_error() {
        // Clang ends tidily by itself, but only from LLVM 22 on can it be kept from its backend.
        if !(cfg!(llvm_since = "22") && uses_clang_diagnostics(&options)) {
            host::fail();
        }
        HAS_FAILED.set(true);
    }
    if matches!(compilation.stage, Stage::NearlyFinal | Stage::Final)
        && !options.watch_only
        && let Some(module) = ModuleHandle::new(module)
    {
        CHECKED.set(Some(module));
        host::on_backend_crash(move |pass| {
            module.with(|module| {
                explain_crash(&options, Stage::Final, module, &pass.description, pass.function.as_deref())
            });
        });
    }
}

/// For llc, which runs no pipeline of ours, and for the handles that clang still holds.
/// The answer says whether to skip the backend.
pub(super) fn check_before_codegen(module: Module, machine: MachineView) -> bool {
    let options = options_from_environment();
    let scope = match was_checked(module) {
        _ if options.watch_only => None,
        true => module.globals().any(|global| global.has_asserting_handle()).then_some(Scope::OnlyHandles),
        false => Some(Scope::All),
    };
    if let Some(scope) = scope {
        let compilation = Compilation {
            opt_level: machine.level(),
            host_machine: Some(machine),
            ..Compilation::at(Stage::Final)
        };
        check(module, &options, compilation, scope);
    }
    HAS_FAILED.take()
}

pub(super) fn explain_crash(
    options: &Options,
    stage: Stage,
    module: Module,
    pass: &str,
    function: Option<&str>,
) {
    let unit = function.map_or("the module".to_owned(), quoted);
    eprintln!("irlint: the host crashed in the pass `{pass}`, on {}", escape(&unit));
    let findings = Driver::post_mortem(
        options,
        module,
        Compilation { focus: function, ..Compilation::at(stage) },
        &source(module),
    );
    let mut out = anstream::AutoStream::new(std::io::stderr(), options.color_choice());
    driver::renderer().write_text(&mut out, &findings).ok();
}
