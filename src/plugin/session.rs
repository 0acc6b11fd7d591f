//! One pass builder's share of the plugin: it decides where in a pipeline to check.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::{Rc, Weak};

use super::blame::SecondRun;
use super::check::{
    check, check_before_backend, check_before_codegen, explain_crash, for_module, host_options, last_checked,
    source, was_checked,
};
use super::host::{HostProgram, arguments, fresh_containers, missing_import};
use super::joined;
use super::output::{fail_with, leave_out_known, print, print_gap};
use crate::analysis::ub::UbScope;
use crate::analysis::watch::{DanglingHandle, Listener, Watch};
use crate::analysis::{Compilation, Stage};
use crate::driver::{Driver, Options, Scope};
use crate::facts::{HostCode, Need, Source};
use crate::llvm::plugin::{PassPlugin, Place};
use crate::llvm::{MachineView, Module, PassBuilder, PassRun, host};
use crate::model::Gap;
use crate::sys::Child;

/// How LLVM's ThinLTO pipeline for `-O0` ends. It has no extension point to add our pass to.
const THIN_LTO_O0_ENDING: [&str; 3] =
    ["LowerTypeTestsPass", "EliminateAvailableExternallyPass", "GlobalDCEPass"];

/// The passes with which a host writes IR, in place of running its backend.
const IR_WRITERS: [&str; 3] = ["BitcodeWriterPass", "ThinLTOBitcodeWriterPass", "PrintModulePass"];

pub(super) struct Session {
    /// From the configuration and the environment.
    base: Options,
    /// With the parameters of the last `irlint<...>` in the pipeline, which the watch follows too.
    options: RefCell<Rc<Options>>,
    /// The same, for the module that was seen last, with its identifier and its source file.
    of_module: RefCell<Option<([String; 2], Rc<Options>)>>,
    watch: Option<Rc<Watch>>,
    /// Our pass, if it stands among function, loop or call-graph passes. LLVM puts it there
    /// whenever the pipeline starts with such a pass, as `instcombine,irlint` does.
    nested: RefCell<Option<String>>,
    /// Whether any pipeline has our pass.
    has_pass: Cell<bool>,
    /// How many passes of [`THIN_LTO_O0_ENDING`] have run.
    thin_lto_progress: Cell<usize>,
    /// Set by an error that was printed in the middle of a pass.
    has_failed: Cell<bool>,
    /// The optimisation level, once checks have been left for after the host's backend.
    awaits_backend: Cell<Option<u32>>,
    second_run: Option<SecondRun>,
}

impl PassPlugin for Session {
    fn mismatch(built_for: u32, host: Option<u32>) -> Option<String> {
        if let Some(host) = host.filter(|&host| host != built_for) {
            return Some(format!("this plugin was built for LLVM {built_for}, but its host has LLVM {host}"));
        }
        let symbol = missing_import()?;
        Some(format!("this plugin was built for LLVM {built_for}, and its host lacks `{symbol}`"))
    }

    fn loaded(mismatch: Option<String>) {
        if let Some(mismatch) = mismatch {
            fail_with(mismatch);
        }
        tell_of_distributed_thin_lto();
    }

    fn register(builder: PassBuilder) -> Rc<Self> {
        let base = host_options();
        let session = Rc::new_cyclic(|this: &Weak<Self>| Self {
            options: RefCell::new(Rc::new(base.clone())),
            base,
            of_module: RefCell::default(),
            watch: Watch::install(builder, this.clone()),
            nested: RefCell::default(),
            has_pass: Cell::default(),
            thin_lto_progress: Cell::default(),
            has_failed: Cell::default(),
            awaits_backend: Cell::default(),
            second_run: SecondRun::current(),
        });
        if session.watch.is_none() {
            // In watch-only mode, that leaves nothing to check.
            session.tell_of_missing_instrumentation(session.base.watch_only);
        }
        let this = Rc::downgrade(&session);
        host::on_crash(move || {
            if let Some(session) = this.upgrade() {
                session.explain_crash();
            }
        });
        session
    }

    fn accepts(&self, pass: &str, is_nested: bool) -> bool {
        let Some(options) = self.options_of(pass) else { return false };
        self.options.replace(Rc::new(options));
        self.of_module.take();
        self.has_pass.set(true);
        if is_nested {
            self.nested.replace(Some(pass.to_owned()));
            if self.watch.is_none() {
                self.tell_of_missing_instrumentation(true);
            }
        }
        true
    }

    fn follows_pipelines(&self) -> bool {
        self.has_pass.set(true);
        // `-debug-pass-manager` would show the pass.
        !self.options.borrow().watch_only
    }

    fn check(&self, module: Module, machine: Option<MachineView>, place: Place, opt_level: u32) {
        if self.second_run.is_some() {
            return;
        }
        let named = if let Place::Named(pass) = place { self.options_of(pass) } else { None };
        let stage = match place {
            Place::Named(_) if was_checked(module) => Stage::Final,
            Place::Named(_) => Stage::of(module),
            Place::BeforeLink => Stage::BeforeLink,
            Place::PipelineEnd if Stage::is_offload_bitcode(module) => Stage::BeforeLink,
            Place::PipelineEnd | Place::AfterLink if opt_level == 0 => Stage::Final,
            Place::PipelineEnd | Place::AfterLink => Stage::NearlyFinal,
        };
        let compilation = Compilation {
            opt_level,
            host_machine: machine,
            history: self.watch.as_deref(),
            passes_may_follow: named.is_some() || stage != Stage::Final,
            fresh_containers: fresh_containers(),
            ..Compilation::at(stage)
        };
        match named {
            Some(options) => check(module, &for_module(&options, module), compilation, Scope::All),
            None if stage != Stage::BeforeLink
                && HostProgram::current().runs_backend()
                && self.awaits_backend.get().is_none() =>
            {
                self.awaits_backend.set(Some(opt_level));
                check_before_backend(module, self.options_for(module), compilation, self.watch.clone());
            }
            None => check(module, &self.options_for(module), compilation, Scope::AllButHandles),
        }
    }

    fn before_codegen(module: Module, machine: MachineView) -> bool {
        // A second run checks nothing.
        Child::current().is_none() && check_before_codegen(module, machine)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Some(SecondRun::Pipeline(pipeline)) = &self.second_run {
            pipeline.ended();
        }
        if let (Some(watch), Some(_)) = (&self.watch, self.awaits_backend.get()) {
            let with_module =
                last_checked().and_then(|module| module.with(|module| watch.freeze(Some(module))));
            with_module.unwrap_or_else(|| watch.freeze(None));
        }
    }
}

impl Session {
    /// None if the element is not our pass.
    fn options_of(&self, pass: &str) -> Option<Options> {
        let rest = pass.strip_prefix("irlint")?;
        let parameters = if rest.is_empty() { rest } else { rest.strip_prefix('<')?.strip_suffix('>')? };
        if parameters.is_empty() {
            return Some(self.base.clone());
        }
        Some(self.base.with_parameters(parameters).unwrap_or_else(|error| fail_with(error)))
    }

    fn options_for(&self, module: Module) -> Rc<Options> {
        let names = [module.identifier(), module.source_file()].map(String::from);
        if let Some((_, options)) = self.of_module.borrow().as_ref().filter(|(known, _)| *known == names) {
            return options.clone();
        }
        let options = Rc::new(for_module(&self.options.borrow(), module));
        self.of_module.replace(Some((names, options.clone())));
        options
    }

    fn tell_of_missing_instrumentation(&self, is_needed: bool) {
        let cause = "this host runs them without instrumentation";
        let gap =
            if is_needed { Gap::failure(Watch::SUBJECT, cause) } else { Gap::input(Watch::SUBJECT, cause) };
        print_gap(&self.options.borrow(), &whole_host(), &gap.cure("put `irlint` among the module passes"));
    }

    fn explain_crash(&self) {
        let (Some(watch), Ok(options)) = (&self.watch, self.options.try_borrow()) else { return };
        if !options.watch_only {
            watch.with_current(|run| {
                let function = run.unit.functions().first().map(|function| function.name());
                explain_crash(
                    &for_module(&options, run.module),
                    Stage::BeforeLink,
                    run.module,
                    &watch.name(run.pass),
                    function.as_deref(),
                );
            });
        }
    }

    /// Whether this pass ends a pipeline that should have had our pass.
    fn ends_thin_lto_at_o0(&self, run: PassRun) -> bool {
        let done = self.thin_lto_progress.get();
        let done = done + usize::from(run.pass.is(THIN_LTO_O0_ENDING[done]));
        self.thin_lto_progress.set(done % THIN_LTO_O0_ENDING.len());
        done == THIN_LTO_O0_ENDING.len()
            && !self.has_pass.get()
            && !self.base.watch_only
            && Stage::is_for_lto(run.module)
    }
}

impl Listener for Session {
    fn dangling(&self, watch: &Watch, run: PassRun, event: &DanglingHandle) -> bool {
        let options = self.options_for(run.module);
        let mut report = Driver::new(&options, Scope::All).dangling_handle(&source(run.module), watch, event);
        leave_out_known(&options, &mut report);
        print(Some(run.module), &options, &report, false);
        if report.has_error() {
            self.has_failed.set(true);
            // The pass goes on, so that it shows its other faults, and may yet use the erased global.
            host::fail_on_crash();
        }
        // An LLVM with assertions aborts next, unless the handle is taken off the global.
        report.has_error()
    }

    fn wants_mismatched_calls(&self) -> bool {
        !self.base.build.is_in_lld && !self.options.borrow().watch_only
    }

    fn wants_host_code(&self, module: Module) -> bool {
        let options = self.options_for(module);
        // A record has it for the link, whose options may differ.
        let is_needed = || {
            options.build.is_wrapped
                || Driver::new(&options, Scope::All).needs().contains(&Need::of::<HostCode>())
        };
        self.second_run.is_none() && is_needed()
    }

    fn ub_scope(&self, module: Module) -> UbScope {
        match self.second_run {
            Some(_) => UbScope::Nothing,
            None => self.options_for(module).ub_scope(),
        }
    }

    fn started(&self, run: PassRun) {
        match &self.second_run {
            Some(SecondRun::Pipeline(pipeline)) => pipeline.started(&self.options_for(run.module), run),
            None if self.base.build.is_in_lld => joined::add(run.module, &self.options.borrow()),
            _ => {}
        }
    }

    fn wants_every_change(&self) -> bool {
        self.second_run.is_some()
    }

    fn changed(&self, watch: &Watch, run: PassRun) {
        match &self.second_run {
            Some(SecondRun::Pipeline(pipeline)) => return pipeline.changed(watch, run),
            Some(SecondRun::Backend) => return,
            None => {}
        }
        // No pass of ours need follow, so speak when a top-level pass has been over the whole module.
        let has_forbidden_call = || watch.added_calls().iter().any(|call| call.forbidden_by.is_some());
        if self.has_failed.get()
            || (self.options.borrow().watch_only && run.is_top_level && has_forbidden_call())
        {
            self.check(run.module, run.machine, Place::BeforeLink, 0);
        }
        // The handle's owner must not run again: its global is gone.
        if self.has_failed.get() {
            host::fail();
        }
    }

    fn top_level_ended(&self, run: PassRun) {
        // An adaptor runs no pass if the module has no function.
        let is_group = run.is_wrapper
            || run.pass.is("ModuleToFunctionPassAdaptor")
            || run.pass.is("ModuleToPostOrderCGSCCPassAdaptor");
        if let Some(pass) = self.nested.borrow().as_ref().filter(|_| is_group) {
            self.check(run.module, run.machine, Place::Named(pass), 2);
        }
        if let Some(opt_level) =
            self.awaits_backend.get().filter(|_| IR_WRITERS.iter().any(|&class| run.pass.is(class)))
        {
            self.check(run.module, run.machine, Place::PipelineEnd, opt_level);
        }
        if self.ends_thin_lto_at_o0(run) {
            self.check(run.module, run.machine, Place::AfterLink, 0);
        }
    }

    fn missed(&self, gap: &Gap) {
        // Otherwise a check follows, and reports it.
        let options = self.options.borrow();
        if options.watch_only || !self.has_pass.get() || self.nested.borrow().is_some() {
            let current = self.watch.as_ref().and_then(|watch| watch.with_current(|run| source(run.module)));
            print_gap(&options, &current.unwrap_or_else(whole_host), gap);
        }
    }
}

/// What a gap is put down to when no module is known.
fn whole_host() -> Source {
    Source { input: "irlint".to_owned(), ..Source::default() }
}

/// Clang loads the plugin for such a backend and then never calls it, so only its arguments tell.
fn tell_of_distributed_thin_lto() {
    const CURE: &str = "run ThinLTO in the linker, with --load-pass-plugin, \
                        or give the objects to `irlint --passes='thinlto<O2>'`";
    let has_index = arguments().iter().any(|argument| {
        let index = argument.strip_prefix("-fthinlto-index=");
        // With an empty index, clang runs its ordinary pipeline.
        index.is_some_and(|path| Path::new(path).metadata().is_ok_and(|file| file.len() > 0))
    });
    if has_index {
        let gap = Gap::failure(
            "this distributed ThinLTO backend",
            "clang runs no pass plugin under -fthinlto-index",
        )
        .cure(CURE);
        print_gap(&host_options(), &whole_host(), &gap);
    }
}
