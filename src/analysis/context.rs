//! One module under examination, with the cache of its analyses and the list of its gaps.

use std::cell::RefCell;
use std::marker::PhantomData;

use super::{BackendRun, BuildOptions, Compilation, HostBackend, Stage, SymbolTable};
use crate::llvm::{Function, Global, Instruction, Library, LlvmAnalyses, Module, Printer, Triple};
use crate::model::{Gap, Site};
use crate::sys::{TypeKey, TypeMap, log};

/// Something that is worked out once for a module, when it is first asked for. A result that holds
/// views implements this for its `'static` form, which serves as the key.
pub trait Analysis: 'static {
    type Output<'m>: 'm;

    fn run<'m>(cx: &ModuleContext<'m>) -> Self::Output<'m>;
}

/// The same for one function.
pub trait FunctionAnalysis: 'static {
    type Output<'m>: 'm;

    fn run<'m>(cx: &ModuleContext<'m>, function: Function<'m>) -> Self::Output<'m>;
}

struct ModuleKey<A>(PhantomData<A>);
struct FunctionKey<A>(PhantomData<A>);

impl<A: Analysis> TypeKey for ModuleKey<A> {
    type Value<'m> = A::Output<'m>;
}

impl<A: FunctionAnalysis> TypeKey for FunctionKey<A> {
    type Value<'m> = A::Output<'m>;
}

pub struct ModuleContext<'m> {
    pub module: Module<'m>,
    pub build: &'m BuildOptions,
    pub compilation: Compilation<'m>,
    triple: Triple,
    cache: TypeMap<'m>,
    gaps: RefCell<Vec<Gap>>,
}

impl<'m> ModuleContext<'m> {
    pub fn new(module: Module<'m>, build: &'m BuildOptions, compilation: Compilation<'m>) -> Self {
        // IR that names no target is not on its way to this machine's backend, so it gets none.
        let own = Some(module.triple()).filter(|triple| !triple.is_empty());
        let named = own.or_else(|| Some(compilation.host_machine?.triple()));
        let triple = Triple::new(build.triple.as_deref().or(named.as_deref()).unwrap_or("unknown"));
        Self { module, build, compilation, triple, cache: TypeMap::default(), gaps: RefCell::default() }
    }

    pub fn get<A: Analysis>(&self) -> &A::Output<'m> {
        self.cache.get_or_insert_with::<ModuleKey<A>>(0, || A::run(self))
    }

    /// The result, if something has asked for it already.
    pub fn cached<A: Analysis>(&self) -> Option<&A::Output<'m>> {
        self.cache.get::<ModuleKey<A>>(0)
    }

    pub fn get_for<A: FunctionAnalysis>(&self, function: Function<'m>) -> &A::Output<'m> {
        self.cache.get_or_insert_with::<FunctionKey<A>>(function.id().address(), || A::run(self, function))
    }

    /// Records that something was not checked. Gaps that differ only in their site become one.
    pub fn gap(&self, gap: Gap) {
        let mut gaps = self.gaps.borrow_mut();
        match gaps.iter_mut().find(|known| (&known.what, &known.cause) == (&gap.what, &gap.cause)) {
            Some(known) if known.site != gap.site => known.site = Site::default(),
            Some(_) => {}
            None => {
                log!("{}", gap.message());
                gaps.push(gap);
            }
        }
    }

    pub fn take_gaps(&self) -> Vec<Gap> {
        self.gaps.take()
    }

    pub fn triple(&self) -> &Triple {
        &self.triple
    }

    pub fn library(&self) -> &Library {
        self.get::<Library>()
    }

    /// Whether to judge the module as a backend's input.
    pub fn is_final(&self) -> bool {
        self.compilation.stage != Stage::BeforeLink
    }

    /// What the host's own backend did, if it has run.
    pub fn backend_run(&self) -> Option<&'m BackendRun> {
        if let HostBackend::Ran(run) = self.compilation.host_backend { Some(run) } else { None }
    }

    /// The symbols of the host's backend, if it has run and has read the module's assembly too.
    pub fn assembled_symbols(&self) -> Option<&'m SymbolTable> {
        self.backend_run()?.symbols.as_ref().filter(|_| self.integrates_assembler())
    }

    /// False if the host leaves assembly to another assembler than LLVM's.
    pub fn integrates_assembler(&self) -> bool {
        self.compilation.host_machine.is_none_or(|host| host.integrates_assembler())
    }

    /// The pass that erased or renamed the global of this name.
    pub fn remover_of(&self, name: &str) -> Option<String> {
        let history = self.compilation.history?;
        Some(history.name(history.removal(name)?.pass))
    }

    pub fn site(&self, instruction: Instruction<'m>) -> Site {
        let (function, position) = (instruction.function(), instruction.position());
        let chain = instruction.debug_location().filter(|_| position.is_some()).map(|at| at.positions());
        Site {
            inlined_at: chain.into_iter().flatten().skip(1).collect(),
            position: position.or_else(|| function?.position()),
            function: function.map(|function| function.name().into_owned()),
            instruction: Some(self.get::<Printer>().print(instruction)),
        }
    }

    /// The site of a function or a variable as a whole.
    pub fn site_of(&self, global: Global<'m>) -> Site {
        let function = global.as_function().filter(|function| !function.is_declaration());
        Site {
            position: global.position(),
            function: function.map(|function| function.name().into_owned()),
            ..Site::default()
        }
    }

    pub fn site_in(&self, function: Global<'m>, instruction: Option<Instruction<'m>>) -> Site {
        instruction.map_or_else(|| self.site_of(function), |instruction| self.site(instruction))
    }
}

impl Analysis for Library {
    type Output<'m> = Self;

    fn run(cx: &ModuleContext) -> Self {
        Self::new(cx.triple())
    }
}

impl Analysis for Printer<'static> {
    type Output<'m> = Printer<'m>;

    fn run<'m>(cx: &ModuleContext<'m>) -> Printer<'m> {
        Printer::new(cx.module)
    }
}

impl Analysis for LlvmAnalyses<'static> {
    type Output<'m> = LlvmAnalyses<'m>;

    fn run<'m>(cx: &ModuleContext<'m>) -> LlvmAnalyses<'m> {
        LlvmAnalyses::new(cx.module)
    }
}
