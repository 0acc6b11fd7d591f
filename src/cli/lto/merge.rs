//! Makes the module that LTO's pipeline gets. All of this runs in a worker.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::analysis::directives::{lasting_names, section_flags, weak_names};
use crate::analysis::{MergeRecord, words};
use crate::cli::worker::{Job, Worker};
use crate::facts::Source;
use crate::llvm::{Context, Module, OwnedModule, Triple};
use crate::object::Payload;
use crate::sys::Child;

pub(super) struct Merge<'a> {
    pub members: Vec<MergedUnit<'a>>,
    /// The symbols that stay visible. None if all do.
    pub kept: Option<&'a FxHashSet<&'a str>>,
    /// For a symbol of bitcode that LTO need not keep: its file, and whether that is part of the link.
    pub fate: Box<FateOfSymbol<'a>>,
    pub is_certain: bool,
}

type FateOfSymbol<'a> = dyn Fn(&str) -> Option<(String, bool)> + 'a;

pub(super) struct MergedUnit<'a> {
    pub job: Job,
    pub source: &'a Source,
    /// Its definitions that give way to another file's, each with whether that file is a member too.
    pub outdone: FxHashMap<&'a str, bool>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Merged {
    pub bitcode: Vec<u8>,
    /// The source file of each member.
    pub source_files: Vec<String>,
    /// For a name, the member that defines it.
    pub owners: FxHashMap<String, usize>,
}

impl Merge<'_> {
    /// An error of LLVM's IR linker ends the child.
    pub fn run(&self, child: &Child, worker: &Worker) -> Result<Merged, String> {
        let context = Context::new(child);
        let mut record = MergeRecord { is_certain: self.is_certain, ..MergeRecord::default() };
        let (mut modules, mut source_files, mut owners, mut size) =
            (Vec::new(), Vec::new(), FxHashMap::default(), 0);
        for (index, member) in self.members.iter().enumerate() {
            let parts = worker.parts(child, member.job.input);
            let payload = parts.get(member.job.part.unwrap_or(0)).map(|part| &part.payload);
            let content = payload.and_then(Payload::ir).ok_or("a file has changed")?;
            let is_bitcode = matches!(payload, Some(Payload::Bitcode(_)));
            let loaded = worker.loader(member.job.input).load(
                child,
                &context,
                content,
                member.source.file(),
                is_bitcode,
            );
            let (mut module, _) = loaded.map_err(|problem| problem.to_string())?;
            size += content.len() as u64;
            let text = module.view().assembly().into_owned();
            member.give_way(&mut module, &text);
            self.note_assembly(module.view(), &mut record);
            owners.extend(lasting_names(&text).iter().map(|name| (name.text().to_owned(), index)));
            owners.extend(section_flags(&text).map(|(section, _)| (section.to_owned(), index)));
            for global in module.view().globals().filter(|global| global.is_emitted()) {
                owners.entry(global.name().into_owned()).or_insert(index);
            }
            record.assembly.extend((!text.is_empty()).then(|| (member.source.origin(), text)));
            source_files.push(module.view().source_file().into_owned());
            modules.push(module);
        }
        child.set_time_limit(crate::object::time_to_read(size).saturating_mul(10));
        // The IR linker leaves out a `linkonce` definition that no earlier module uses.
        let declared =
            modules.iter().flat_map(|module| module.view().globals()).filter(|global| !global.is_emitted());
        let wanted: FxHashSet<_> = declared.map(|global| global.link_name()).collect();
        let is_kept = |name: &str| self.kept.is_some_and(|kept| kept.contains(name));
        for module in &mut modules {
            module.make_weak(|global| wanted.contains(&global.link_name()) || is_kept(&global.link_name()));
        }
        let mut merged = modules.remove(0);
        merged.link_in(modules);
        if self.kept.is_some() {
            merged.internalize(|global| is_kept(&global.link_name()));
        }
        record.write(&mut merged);
        Ok(Merged { bitcode: merged.bitcode(), source_files, owners })
    }

    /// Notes the symbols that the module's assembly may name in vain.
    fn note_assembly(&self, module: Module, record: &mut MergeRecord) {
        let triple = Triple::new(&module.triple());
        let instructions = module.functions().flat_map(|function| function.instructions());
        let inline = instructions.filter_map(|instruction| Some(instruction.inline_assembly()?.template));
        for text in inline.chain([module.assembly()]) {
            for name in words(&text).map(|word| triple.unmangled(word)) {
                // The file's own static hides any other of that name.
                let is_static = module.global(name).is_some_and(|global| global.is_local());
                if let Some((file, is_linked)) = (self.fate)(name).filter(|_| !is_static) {
                    if is_linked { &mut record.internalized } else { &mut record.unextracted }
                        .insert(name.to_owned(), file);
                }
            }
        }
    }
}

impl MergedUnit<'_> {
    fn give_way(&self, module: &mut OwnedModule, assembly: &str) {
        let triple = Triple::new(&module.view().triple());
        let discarded: Vec<_> =
            weak_names(assembly).filter(|name| self.outdone.contains_key(triple.unmangled(name))).collect();
        // LTO starts each file's text with such a list, which holds until the next.
        if !assembly.is_empty() {
            module.prepend_assembly(&format!(".lto_discard {}\n", discarded.join(", ")));
        }
        // The IR linker chooses between members. A comdat must stay whole, and an alias needs its aliasee.
        let aliased: FxHashSet<_> =
            module.view().aliases_and_ifuncs().filter_map(|it| Some(it.object()?.id())).collect();
        if self.outdone.values().any(|is_member| !is_member) {
            module.drop_definitions(|global| {
                self.outdone.get(global.link_name().as_str()) == Some(&false)
                    && global.comdat().is_none()
                    && !aliased.contains(&global.id())
            });
        }
    }
}
