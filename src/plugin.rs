//! The front door for opt, clang, llc, lld and the other hosts of a pass plugin.

mod output;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use rustc_hash::FxHashSet;

use crate::analysis;
use crate::facts::Source;
use crate::facts::libcalls::Demand;
use crate::lints::dangling_handle;
use crate::llvm::passes::PassBuilder;
use crate::llvm::{Id, MachineView, Module, host};
use crate::options::{OptionError, Options};
use crate::report::{self, Level, text};
use crate::subject::{Setting, Stage, Subject};
use crate::watch::{Dangling, Listener, Step, Watch};
use output::{print, tell_of_unread_bundles, uses_clang_diagnostics};

/// Where in a pipeline a check stands.
#[derive(Clone, Copy, PartialEq)]
pub enum Place<'a> {
    /// Where the user wrote this pass.
    Named(&'a str),
    PipelineEnd,
    BeforeLink,
    AfterLink,
}

/// What outlives a pipeline: a host may check one module several times, and then crash on it.
#[derive(Default)]
struct Memory {
    printed: FxHashSet<String>,
    /// The module whose final form was checked last.
    checked: Option<Id>,
    /// Whether clang has been given an error, and so must not run its backend.
    has_failed: bool,
}

thread_local! {
    // Per thread, because ThinLTO runs a pipeline on each.
    static MEMORY: RefCell<Memory> = RefCell::default();
}

/// One pass builder's share of the plugin.
pub struct Session {
    /// From the configuration and the environment.
    base: Options,
    /// With the parameters of the last `irlint<...>` in the pipeline, which the watch follows too.
    options: RefCell<Rc<Options>>,
    machine: Option<MachineView<'static>>,
    watch: Option<Rc<Watch>>,
    /// Our pass, if it stands among function, loop or call-graph passes. LLVM puts it there
    /// whenever the pipeline starts with such a pass, as `instcombine,irlint` does.
    nested: RefCell<Option<String>>,
    /// Set by an error that was printed in the middle of a pass.
    is_doomed: Cell<bool>,
}

pub fn require_version(built_for: u32, host: u32) {
    if built_for != host {
        eprintln!("irlint: error: this plugin was built for LLVM {built_for}, but its host has LLVM {host}");
        host::fail();
    }
}

fn or_fail<T>(result: Result<T, OptionError>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("irlint: error: {}", text::escape(&error.to_string()));
        host::fail()
    })
}

impl Session {
    pub fn start(builder: PassBuilder) -> Rc<Self> {
        let base = or_fail(Options::from_environment());
        let session = Rc::new_cyclic(|this: &Weak<Self>| Self {
            options: RefCell::new(Rc::new(base.clone())),
            base,
            machine: builder.machine(),
            watch: Watch::install(builder, this.clone()),
            nested: RefCell::default(),
            is_doomed: Cell::new(false),
        });
        let this = Rc::downgrade(&session);
        host::on_crash(move || this.upgrade().into_iter().for_each(|session| session.explain_crash()));
        session
    }

    /// Whether the pipeline's element is our pass.
    pub fn accepts(&self, pass: &str, is_nested: bool) -> bool {
        let Some(options) = self.options_of(pass) else { return false };
        self.options.replace(Rc::new(options));
        if is_nested {
            self.nested.replace(Some(pass.to_owned()));
        }
        true
    }

    fn options_of(&self, pass: &str) -> Option<Options> {
        let rest = pass.strip_prefix("irlint")?;
        let parameters = if rest.is_empty() { rest } else { rest.strip_prefix('<')?.strip_suffix('>')? };
        let mut options = self.base.clone();
        if !parameters.is_empty() {
            or_fail(options.apply_parameters(parameters));
        }
        Some(options)
    }

    /// Whether to add our pass to the end of a default pipeline, where `-debug-pass-manager` shows it.
    pub fn follows_pipelines(&self) -> bool {
        !self.options.borrow().watch_only
    }

    pub fn check(&self, module: Module, place: Place, level: u32) {
        let named = if let Place::Named(pass) = place { self.options_of(pass).map(Rc::new) } else { None };
        let (options, demand) = (named.unwrap_or_else(|| self.options.borrow().clone()), Demand::default());
        let stage = match place {
            Place::Named(_) if MEMORY.with_borrow(|memory| memory.checked == Some(module.id())) => {
                Stage::Final
            }
            Place::Named(_) => Stage::of(module),
            Place::BeforeLink => Stage::BeforeLink,
            Place::PipelineEnd if Stage::is_offload_bitcode(module) => Stage::BeforeLink,
            Place::PipelineEnd | Place::AfterLink if level == 0 => Stage::Final,
            Place::PipelineEnd | Place::AfterLink => Stage::NearlyFinal,
        };
        let is_named = matches!(place, Place::Named(_));
        let history = self.watch.as_deref();
        check(
            module,
            Setting {
                stage,
                level,
                host_machine: self.machine,
                history,
                handles_are_final: is_named,
                passes_may_follow: is_named || stage != Stage::Final,
                ..Setting::new(&options, &demand)
            },
        );
    }

    fn explain_crash(&self) {
        let Some((watch, step)) = self.watch.as_ref().and_then(|watch| Some((watch, watch.current()?)))
        else {
            return;
        };
        let (Some(module), Ok(options)) = (watch.module(), self.options.try_borrow()) else { return };
        if options.watch_only {
            return;
        }
        let function = step.unit.functions().first().map(|function| function.name());
        explain_crash(&options, Stage::BeforeLink, module.id(), &watch.name(step.pass), function.as_deref());
    }
}

impl Listener for Session {
    fn dangling(&self, watch: &Watch, event: &Dangling) -> bool {
        let options = self.options.borrow();
        let (Some(module), Some(mut finding)) =
            (watch.module(), dangling_handle::LINT.claim(dangling_handle::finding(watch, event), &options))
        else {
            return false;
        };
        finding.input = source(module).input;
        if options.exempts(&finding) {
            return false;
        }
        // An LLVM with assertions aborts next, unless the handle is taken off the global.
        let is_error = finding.level == Level::Error;
        print(module, &options, &[finding], false);
        if is_error {
            self.is_doomed.set(true);
            // The pass goes on, so that it shows its other faults, and may yet use the erased global.
            host::fail_on_crash();
        }
        is_error
    }

    fn group_ended(&self, module: Module) {
        if let Some(pass) = &*self.nested.borrow() {
            self.check(module, Place::Named(pass), 2);
        }
    }

    fn changed(&self, watch: &Watch, _: Step) {
        // The handle's owner must not run again: its global is gone.
        if self.is_doomed.get() {
            watch.module().into_iter().for_each(|module| self.check(module, Place::BeforeLink, 0));
            host::fail();
        }
        // No pass of ours need follow, so speak when a top-level pass has been over the whole module.
        let has_forbidden_call = || watch.added_calls().iter().any(|call| call.forbidden_by.is_some());
        if self.options.borrow().watch_only && watch.current().is_none() && has_forbidden_call() {
            watch.module().into_iter().for_each(|module| self.check(module, Place::BeforeLink, 0));
        }
    }
}

/// For llc, which runs no pipeline of ours, and for the handles that clang still holds.
/// The answer says whether to skip the backend.
pub fn check_before_codegen(module: Module, machine: MachineView) -> bool {
    let has_failed = || MEMORY.with_borrow(|memory| memory.has_failed);
    let mut options = or_fail(Options::from_environment());
    if options.watch_only {
        return has_failed();
    }
    if MEMORY.with_borrow(|memory| memory.checked == Some(module.id())) {
        if !module.globals().any(|global| global.has_asserting_handle()) {
            return has_failed();
        }
        options = options.only(&[dangling_handle::LINT.name]).unconfirmed();
    }
    let demand = Demand::default();
    check(
        module,
        Setting {
            level: machine.level(),
            host_machine: Some(machine),
            handles_are_final: true,
            ..Setting::new(&options, &demand)
        },
    );
    has_failed()
}

fn source(module: Module) -> Source {
    Source { input: module.identifier().into_owned(), ..Source::default() }
}

fn check(module: Module, setting: Setting) {
    let options = setting.options;
    or_fail(options.read_provides());
    tell_of_unread_bundles(module, options);
    let findings = analysis::lint_alone(&Subject::new(module, setting), source(module));
    print(module, options, &findings, true);
    if report::has_error(&findings) {
        // Clang ends tidily by itself, but only from LLVM 22 on can it be kept from its backend.
        if !(cfg!(llvm_since = "22") && uses_clang_diagnostics(options)) {
            host::fail();
        }
        MEMORY.with_borrow_mut(|memory| memory.has_failed = true);
    }
    if matches!(setting.stage, Stage::NearlyFinal | Stage::Final) && !options.watch_only {
        MEMORY.with_borrow_mut(|memory| memory.checked = Some(module.id()));
        let (options, module) = (options.clone(), module.id());
        host::on_backend_crash(move |activity| {
            explain_crash(&options, Stage::Final, module, &activity.pass, activity.function.as_deref())
        });
    }
}

fn explain_crash(options: &Options, stage: Stage, module: Id, pass: &str, function: Option<&str>) {
    let unit = function.map_or("the module".to_owned(), report::quoted);
    eprintln!("irlint: the host crashed in the pass `{pass}`, on {}", text::escape(&unit));
    let demand = Demand::default();
    let setting = Setting { stage, focus: function, ..Setting::new(options, &demand) };
    let findings = analysis::post_mortem(module, setting, &source);
    text::write_findings(
        &mut anstream::AutoStream::new(std::io::stderr(), options.color_choice()),
        &findings,
    )
    .ok();
}
