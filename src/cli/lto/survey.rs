//! Reads of each input what a linker needs to know before LTO.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::analysis::abi::InterfaceScope;
use crate::analysis::directives::weak_names;
use crate::analysis::{Compilation, ModuleAssembly, ModuleContext, Stage};
use crate::cli::worker::{Job, Worker};
use crate::facts::{
    Allowances, Facts, Interface, LtoMode, LtoUnit, Need, Side, Source, SourceFile, Strength, Symbols,
};
use crate::llvm::{Context, Global, Linkage, is_thin_lto, isolate};
use crate::object::native::Binding;
use crate::object::{Part, Payload};
use crate::sys::{Child, Task};

const NEEDS: &[Need] = &[
    Need::of::<Symbols>(),
    Need::of::<Side>(),
    Need::of::<LtoUnit>(),
    Need::of::<Allowances>(),
    Need::of::<SourceFile>(),
];

/// One module or piece of machine code.
#[derive(Serialize, Deserialize)]
pub(super) struct Surveyed {
    pub job: Job,
    pub facts: Facts,
    /// Whether it goes through LTO here. The two sides of an offload program must stay as they are.
    pub is_bitcode: bool,
    /// Whether it is compiled by itself, as under ThinLTO.
    pub is_apart: bool,
    /// What LTO keeps whatever the linker says.
    pub roots: Vec<String>,
    /// The functions that it takes from other files. A variable may as well come from a linker script.
    pub calls_out: Vec<String>,
    pub weak_references: Vec<String>,
    /// What its module assembly defines for other files.
    pub assembly_names: Vec<String>,
    /// Each definition that has a section, with that section.
    pub section_members: Vec<(String, String)>,
    pub unknown_words: Vec<String>,
}

/// None if an input cannot be read, since the link is then unknown.
pub(super) fn run(worker: &Worker, inputs: Range<usize>, is_thin: bool) -> Option<Vec<Surveyed>> {
    let survey = |child: &Child, &input: &usize| {
        let (parts, mut units) = (worker.parts(child, input), Vec::new());
        for (index, part) in parts.iter().enumerate() {
            let job = Job { input, part: (parts.len() > 1).then_some(index) };
            if part.packing.target.is_none() && !matches!(part.payload, Payload::PassedOver(_)) {
                match survey_part(worker, child, job, part, is_thin) {
                    Some(unit) => units.push(unit),
                    None if part.may_be_stray => {}
                    None => return None,
                }
            }
        }
        Some(units)
    };
    let task = Task { parallelism: worker.parallelism(), ..Task::new("read the symbols of the inputs", 600) };
    let results = isolate::map(task, &Vec::from_iter(inputs), survey, |_| ());
    let units: Option<Vec<_>> = results.into_iter().map(|result| result.ok().flatten()).collect();
    Some(units?.into_iter().flatten().collect())
}

impl Surveyed {
    fn new(job: Job, facts: Facts) -> Self {
        let (roots, calls_out, weak_references, assembly_names, section_members, unknown_words) =
            Default::default();
        let (is_bitcode, is_apart) = (false, false);
        Self {
            job,
            facts,
            is_bitcode,
            is_apart,
            roots,
            calls_out,
            weak_references,
            assembly_names,
            section_members,
            unknown_words,
        }
    }
}

fn survey_part(worker: &Worker, child: &Child, job: Job, part: &Part, is_thin: bool) -> Option<Surveyed> {
    let source: Source = worker.source(job, part);
    if let Payload::Native(content) = &part.payload {
        return Some(Surveyed::new(job, Facts::of_machine_code(None, content, source, NEEDS).ok()?.0));
    }
    let (context, content, is_bitcode) =
        (Context::new(child), part.payload.ir()?, matches!(part.payload, Payload::Bitcode(_)));
    let (owned, target) =
        worker.loader(job.input).load(child, &context, content, source.file(), is_bitcode).ok()?;
    let module = owned.view();
    let cx = ModuleContext::new(module, &worker.options.build, Compilation::at(Stage::BeforeLink));
    let mut facts = Facts::gather(&cx, source, NEEDS).swap_remove(0);
    // LTO will hide what the files take for granted about each other.
    let is_compared = worker.driver().needs().contains(&Need::of::<Interface>());
    facts.set(if is_compared {
        Interface::of(&cx, InterfaceScope::Both, None)
    } else {
        Interface::default()
    });
    // Only the machine code around the module may define more, and LTO would then lose that.
    let own: rustc_hash::FxHashSet<_> = facts.get::<Symbols>().defined.iter().collect();
    let has_more =
        part.native_definitions.iter().any(|name| !own.contains(name)) && module.assembly().is_empty();

    let (assembly, text) = (cx.get::<ModuleAssembly>(), module.assembly());
    let mut symbols = facts.get::<Symbols>().clone();
    let weak: Vec<_> = weak_names(&text).map(|name| cx.triple().unmangled(name)).collect();
    for name in &assembly.exported {
        let strength = if weak.contains(&name.as_str()) { Strength::Weak } else { Strength::Strong };
        symbols.define(name.clone(), Binding { strength, comdat: None });
    }
    let is_foreign = |name: &&String| module.global(name).is_none_or(|global| !global.is_emitted());
    symbols.undefined.extend(assembly.undefined.iter().filter(is_foreign).cloned());
    facts.set(symbols);
    facts.add_definitions(&part.native_definitions);

    let names = |picks: &dyn Fn(Global) -> bool| {
        module.globals().filter(|&it| picks(it)).map(Global::link_name).collect()
    };
    let is_called = |global: Global| {
        global.is_declaration()
            && global.linkage() == Linkage::External
            && !global.is_reserved()
            && global
                .users()
                .filter_map(|user| user.as_instruction())
                .any(|call| call.called() == Some(*global))
            && !assembly.local.contains(&global.link_name())
    };
    let in_sections =
        module.globals().filter(|global| global.is_emitted() && !global.is_local() && global.has_section());
    // LLVM cannot list the symbols of assembly that it cannot parse, and the backend's lints tell of that.
    let can_parse = !assembly.may_define_more && cx.take_gaps().is_empty();
    let roots = can_parse.then(|| owned.lto_roots().ok()).flatten();
    let is_plain = !facts.offloads();
    let is_apart = (is_bitcode && is_thin_lto(child, content))
        || (is_thin && facts.get::<LtoUnit>().mode != LtoMode::Full);
    Some(Surveyed {
        is_bitcode: is_plain && roots.is_some() && !has_more && !cx.triple().lacks_runtime(),
        is_apart,
        roots: roots.iter().flatten().map(|name| cx.triple().unmangled(name).to_owned()).collect(),
        calls_out: names(&is_called),
        weak_references: names(&|global| global.linkage() == Linkage::ExternalWeak),
        assembly_names: assembly.exported.clone(),
        section_members: in_sections
            .map(|global| (global.link_name(), global.section().into_owned()))
            .collect(),
        unknown_words: target.unknown.clone(),
        ..Surveyed::new(job, facts)
    })
}
