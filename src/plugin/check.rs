//! Checks a host's module, and ends the host if it has an error.

use std::cell::Cell;
use std::env;
use std::path::Path;
use std::rc::Rc;

use super::backend::{self, Handover};
use super::blame::blame;
use super::host::{HostProgram, compiles_build_tool};
use super::output::{fail_with, leave_out_known, print, print_gap, uses_clang_diagnostics};
use crate::analysis::watch::Watch;
use crate::analysis::{Compilation, HostBackend, ModuleContext, Stage};
use crate::driver::{self, Driver, Options, Scope};
use crate::facts::Source;
use crate::llvm::codegen::{BackendInterest, CAN_OBSERVE_BACKENDS};
use crate::llvm::{MachineView, Module, ModuleHandle, host, plugin, quoted};
use crate::model::{Report, escape};
use crate::sys::panics;

// Per thread, because ThinLTO runs a pipeline on each.
thread_local! {
    /// The module whose final form was checked last.
    static CHECKED: Cell<Option<ModuleHandle>> = const { Cell::new(None) };
    /// Whether clang has been given an error. It goes on, so that its own are not lost.
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn last_checked() -> Option<ModuleHandle> {
    CHECKED.get()
}

pub(super) fn was_checked(module: Module) -> bool {
    CHECKED.get().is_some_and(|checked| checked.is(module))
}

pub(super) fn has_failed() -> bool {
    HAS_FAILED.get()
}

pub fn source(module: Module) -> Source {
    // The host's side of an offload compile reaches its backend through a temporary file.
    let is_temporary = HostProgram::current() == HostProgram::Clang
        && Path::new(&*module.identifier()).starts_with(env::temp_dir());
    let is_intermediate = is_temporary && module.flag("openmp").is_some();
    let input = if is_intermediate { module.source_file() } else { module.identifier() };
    Source { input: input.into_owned(), ..Source::default() }
}

/// Those that hold before any module is known.
pub(super) fn host_options() -> Options {
    let mut options = Options::of_host(&plugin::option_values()).unwrap_or_else(|error| fail_with(error));
    (options.build.is_one_module, options.build.is_in_lld) =
        (true, HostProgram::current() == HostProgram::Lld);
    options
}

/// With the configuration beside the module's source, and the overrides for that file.
pub(super) fn for_module(options: &Options, module: Module) -> Options {
    let file = module.source_file();
    let near = match HostProgram::current() {
        HostProgram::Clang | HostProgram::Flang => options.near_sources(&[Path::new(&*file)]),
        _ => Ok(None),
    };
    let near = near.unwrap_or_else(|error| fail_with(error));
    let mut options = near.as_ref().unwrap_or(options).for_file(&[&module.identifier(), &file]);
    if compiles_build_tool() {
        (options.build.freestanding, options.build.bans) = (false, Rc::default());
    }
    options
}

pub(super) fn module_options(module: Module) -> Rc<Options> {
    Rc::new(for_module(&host_options(), module))
}

pub(super) fn with_provides(options: &Options) -> Options {
    let mut options = options.clone();
    options.read_provides().unwrap_or_else(|problem| fail_with(problem));
    options
}

/// Checks all that is in scope now, with a forecast of the backend.
pub fn check(module: Module, options: &Options, compilation: Compilation, scope: Scope) {
    check_with(module, options, compilation, scope, |_, _| ());
}

/// For a module that the host's backend gets next. What depends on that waits for it.
pub(super) fn check_before_backend(
    module: Module,
    options: Rc<Options>,
    compilation: Compilation,
    history: Option<Rc<Watch>>,
) {
    let (host_backend, scope) = match options.build.confirm {
        true => (HostBackend::Unwatched, Scope::AllButHandles),
        false => (HostBackend::Follows, Scope::BeforeBackend),
    };
    let look = |driver: &Driver, cx: &ModuleContext| match scope {
        Scope::BeforeBackend => (driver.suspicions(cx), backend::interest_in(cx)),
        _ => (Vec::new(), BackendInterest::Outcome),
    };
    let found = check_with(module, &options, Compilation { host_backend, ..compilation }, scope, look);
    let (suspicions, interest) = found.unwrap_or((Vec::new(), BackendInterest::References));
    backend::expect(Handover { module: module.id(), options, history, suspicions, interest });
}

/// None after a panic, which has been reported.
fn check_with<T>(
    module: Module,
    options: &Options,
    compilation: Compilation,
    scope: Scope,
    look: impl FnOnce(&Driver, &ModuleContext) -> T,
) -> Option<T> {
    let check = || {
        panics::inject("module");
        let options = with_provides(options);
        let driver = Driver::new(&options, scope);
        let cx =
            ModuleContext::new(module, &options.build, Compilation { outlasts_facts: true, ..compilation });
        let seen = look(&driver, &cx);
        report(module, &options, compilation, driver.lint_alone(&cx, source(module)));
        if matches!(compilation.stage, Stage::NearlyFinal | Stage::Final) && !options.watch_only {
            remember(module, options.clone());
        }
        seen
    };
    panics::catch(check).map_err(|panic| print_gap(options, &source(module), &panic.gap("this module"))).ok()
}

fn remember(module: Module, options: Options) {
    let Some(module) = ModuleHandle::new(module) else { return };
    CHECKED.set(Some(module));
    host::on_backend_crash(move |pass| {
        module.with(|module| {
            explain_crash(&options, Stage::Final, module, &pass.description, pass.function.as_deref())
        });
    });
}

pub(super) fn report(module: Module, options: &Options, compilation: Compilation, mut report: Report) {
    if report.findings.is_empty() && !options.update_baseline {
        return;
    }
    // First, since finding the pass to blame costs a second compile.
    leave_out_known(options, &mut report);
    blame(module, options, compilation, &mut report);
    print(Some(module), options, &report, true);
    if report.has_error() {
        HAS_FAILED.set(true);
        if let Some(path) = std::env::var_os(driver::ERROR_MARK_VARIABLE) {
            // At worst the error is explained twice.
            std::fs::write(path, "").ok();
        }
        // Clang ends tidily by itself, provided that a crash of its backend can be caught.
        match HostProgram::current() {
            HostProgram::Clang if CAN_OBSERVE_BACKENDS && uses_clang_diagnostics(options) => {}
            HostProgram::Clang
                if CAN_OBSERVE_BACKENDS && matches!(compilation.host_backend, HostBackend::Ran(_)) =>
            {
                host::fail_to_driver()
            }
            _ => host::fail(),
        }
    }
}

/// For llc, which runs no pipeline of ours, and for the handles that clang still holds.
/// The answer says whether to skip the backend.
pub(super) fn check_before_codegen(module: Module, machine: MachineView) -> bool {
    let expected = backend::options_of(module);
    let options = expected.clone().unwrap_or_else(|| module_options(module));
    if options.watch_only {
        return false;
    }
    let compilation = Compilation {
        opt_level: machine.level(),
        host_machine: Some(machine),
        ..Compilation::at(Stage::Final)
    };
    if expected.is_none() {
        check_before_backend(module, options.clone(), compilation, None);
    }
    let has_handles = module.globals().any(|global| global.has_asserting_handle());
    if has_handles {
        check(module, &options, compilation, Scope::OnlyHandles);
    }
    has_handles && has_failed()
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
    let mut out = anstream::AutoStream::new(std::io::stderr(), options.color);
    driver::renderer().write_text(&mut out, &findings).ok();
}
