//! Turns the files of a real link into the facts that lints read. The records tell what the IR had,
//! and the relocations of the kept sections tell which calls there really are.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{LinkModel, RealLink};
use crate::analysis::HelperKind;
use crate::analysis::library::{is_abi_symbol, is_memory_function};
use crate::backend::is_needed_from_library;
use crate::facts::libcalls::{CallOrigin, LibraryCall};
use crate::facts::offload::RuntimeCalls;
use crate::facts::offload::entry::OffloadKind;
use crate::facts::record::{self, Record};
use crate::facts::{Facts, Interface, Libcalls, Need, Platform, SourceFile, Symbols};
use crate::llvm::link_inputs::source_positions;
use crate::llvm::{Triple, is_runtime_name};
use crate::model::Gap;
use crate::object::linker::LinkerInput;
use crate::object::sections::{self, RelocationGoal};
use crate::sys::Child;

const SUBJECT: &str = "the calls between files";
pub(super) const DECLARATIONS: &str = "its declarations against their definitions";

/// A file of the link, with what its compile recorded.
struct RecordedFile {
    index: usize,
    records: Vec<Record>,
    gap: Option<Gap>,
}

impl<'a> LinkModel<'a> {
    /// One for each file, and one more for each further record of a partial link. Finding a call's
    /// line is slow, so that is done only for the symbols in `to_locate`.
    pub fn units(
        &self,
        child: &Child,
        real: &RealLink,
        needs: &[Need],
        to_locate: &FxHashSet<String>,
    ) -> Vec<(Facts, Vec<Gap>)> {
        let is_present = |(_, file): &(usize, &LinkerInput)| !file.is_bitcode() || !self.has_lto_output();
        let mut files: Vec<_> =
            self.loaded().filter(is_present).map(|(index, _)| self.read_records(index)).collect();
        // The objects that LTO made must prevail over any bitcode that they came from.
        files.sort_by_key(|file| self.files[file.index].is_bitcode());
        let records = || files.iter().flat_map(|file| &file.records);
        // Without any record, the lints need only that the units are a host's.
        let triple = Triple::new(records().next().map_or("", |record| &record.triple));
        let definitions = records().flat_map(|record| &record.calls.libcalls.definitions);
        let names = definitions.map(|definition| &definition.name).chain(real.missing.keys());
        let names = names
            .chain(real.rules.redirected.keys())
            .chain(real.rules.assigned.keys().filter(|name| is_runtime_name(name)));
        let mut wanted: FxHashSet<String> =
            names.filter(|name| is_needed_from_library(&triple, name)).cloned().collect();
        wanted.insert("wcslen".to_owned());

        let (mut units, platform) = (Vec::new(), Platform::new(&triple, false));
        for RecordedFile { index, records, gap } in files {
            let input = &self.files[index];
            let mut calls = self.calls_in(child, index, &records, &wanted, to_locate);
            let empty = || {
                let mut facts = Facts::empty(self.source(index), needs);
                facts.platform = Some(platform.clone());
                facts
            };
            let mut own = empty();
            let mut symbols = Symbols::clone(&input.symbols);
            // What a shared library imports is no part of this program.
            symbols.undefined.retain(|_| !input.symbols.is_shared);
            own.set(symbols);
            let mut libcalls = Libcalls { is_final: true, ..Libcalls::default() };
            let mut further = Vec::new();
            let of_age = gaps_of_age(&records, needs);
            if records.is_empty() && !input.is_bitcode() && !input.symbols.is_shared {
                own.set(SourceFile(sections::source_file(input.content()).unwrap_or_default()));
            }
            for (place, record) in records.into_iter().enumerate() {
                further.extend((place > 0).then(empty));
                let facts = further.last_mut().unwrap_or(&mut own);
                facts.language = record.interface.as_ref().map_or(facts.language, |it| it.options.language);
                facts.set(record.source_file);
                facts.set(record.allowances);
                facts.set(record.sections);
                facts.set(record.side);
                facts.set(record.host_code);
                facts.set(record.runtime_calls.unwrap_or_default());
                facts.set(record.regions);
                // The bitcode that went into LTO tells more than what came out.
                facts.set(record.interface.filter(|_| !self.is_from_lto(index)).unwrap_or_default());
                libcalls.absorb(record.calls.libcalls);
            }
            let is_dead = |call: &LibraryCall| {
                !wanted.contains(&call.symbol)
                    || call.site.function.as_ref().is_some_and(|name| self.is_dropped(index, name))
            };
            calls.extend(libcalls.calls.drain(..).filter(|call| !is_dead(call)));
            own.set(Libcalls { calls, ..libcalls });
            units.push((own, gap.into_iter().chain(of_age).collect()));
            units.extend(further.into_iter().map(|facts| (facts, Vec::new())));
        }
        units
    }

    fn read_records(&self, index: usize) -> RecordedFile {
        let input = &self.files[index];
        let unusable = |gap: Gap| RecordedFile { index, records: Vec::new(), gap: Some(gap) };
        match record::read(input.content()) {
            Err(problem) => unusable(Gap::failure(SUBJECT, problem).cure("compile it again")),
            Ok(records) if is_stale(&records, input) => unusable(Gap::input(
                SUBJECT,
                "its symbols have been renamed or removed since it was compiled",
            )),
            Ok(records) => {
                let is_unwrapped =
                    records.is_empty() && !self.is_from_lto(index) && is_own_clang_object(input);
                let gap = is_unwrapped.then(|| {
                    Gap::input(SUBJECT, "its compile left no facts")
                        .cure("compile it straight to an object under `irlint --wrap`, with LLVM 22 or later")
                });
                RecordedFile { index, records, gap }
            }
        }
    }

    /// Whether the object has this function, and the linker leaves it out.
    fn is_dropped(&self, file: usize, function: &str) -> bool {
        self.sections(file).functions.get(function).is_some_and(|&section| !self.is_live(file, section))
    }

    /// The first reference from each kept function or variable to each wanted symbol.
    fn calls_in(
        &self,
        child: &Child,
        file: usize,
        records: &[Record],
        wanted: &FxHashSet<String>,
        to_locate: &FxHashSet<String>,
    ) -> Vec<LibraryCall> {
        let input = &self.files[file];
        let mut names = input.symbols.undefined.iter().chain(&input.symbols.defined);
        if input.is_bitcode() || input.symbols.is_shared || !names.any(|name| wanted.contains(name)) {
            return Vec::new();
        }
        let uses = records.iter().flat_map(|record| &record.calls.uses);
        let uses: FxHashMap<_, _> =
            uses.map(|call| ((call.site.function.as_deref(), call.symbol.as_str()), call)).collect();
        let graph = records.iter().flat_map(|record| &record.calls.libcalls.graph);
        let compiled: FxHashSet<_> = graph.map(|edges| edges.caller.as_str()).collect();
        let (mut calls, mut seen, mut places) = (Vec::new(), FxHashSet::default(), Vec::new());
        for (index, section) in self.sections(file).sections.iter().enumerate() {
            for &(offset, goal) in &section.relocations {
                let RelocationGoal::Global(symbol) = goal else { continue };
                if !wanted.contains(symbol) || !self.is_live(file, index) {
                    continue;
                }
                let holder = section.holder_at(offset);
                if seen.insert((holder, symbol)) {
                    let is_compiled = holder.is_some_and(|holder| compiled.contains(holder));
                    places
                        .extend(to_locate.contains(symbol).then_some((calls.len(), [index as u64, offset])));
                    let recorded = uses.get(&(holder, symbol)).copied().cloned();
                    calls.push(recorded.unwrap_or_else(|| unrecorded(symbol, holder, is_compiled)));
                }
            }
        }
        if !places.is_empty() {
            let (indices, places): (Vec<_>, Vec<_>) = places.into_iter().unzip();
            for (index, chain) in indices.into_iter().zip(source_positions(child, input.content(), &places)) {
                let (mut chain, site) = (chain.into_iter(), &mut calls[index].site);
                (site.position, site.inlined_at) = (chain.next(), chain.collect());
            }
        }
        calls
    }
}

/// What the lints would read, and an older version of a record lacks.
fn gaps_of_age(records: &[Record], needs: &[Need]) -> Vec<Gap> {
    let is_cuda = |record: &Record| {
        let mut entries = record.side.as_host().into_iter().flat_map(|host| &host.registrations.entries);
        entries.any(|entry| entry.model != OffloadKind::OpenMp)
    };
    let lacks_calls = records.iter().any(|it| it.runtime_calls.is_none() && is_cuda(it));
    let lacking = [
        (DECLARATIONS, Need::of::<Interface>(), records.iter().any(|it| it.interface.is_none())),
        ("the host's launches and copies", Need::of::<RuntimeCalls>(), lacks_calls),
    ];
    let wanted = lacking.into_iter().filter(|(_, need, is_lacking)| *is_lacking && needs.contains(need));
    wanted
        .map(|(what, ..)| Gap::input(what, "an older irlint compiled it").cure("compile it again"))
        .collect()
}

/// `is_compiled` says that a record has the holder, and so would have told of a written call.
fn unrecorded(symbol: &str, holder: Option<&str>, is_compiled: bool) -> LibraryCall {
    let is_runtime = is_runtime_name(symbol);
    let origin = match () {
        () if is_runtime && is_compiled => CallOrigin::Backend,
        () if is_abi_symbol(symbol) => CallOrigin::FrontEnd,
        () if is_runtime && symbol.starts_with("__") => CallOrigin::Backend,
        () => CallOrigin::Input,
    };
    // What a frame needs, such as a stack protector's handler, is called only on failure.
    let is_operation = is_memory_function(symbol) || HelperKind::of(symbol).is_some();
    let may_close_cycle = is_compiled && origin == CallOrigin::Backend && is_operation;
    LibraryCall {
        may_close_cycle,
        is_standard: origin != CallOrigin::Input,
        ..LibraryCall::bare(symbol, holder, origin)
    }
}

/// Whether a tool such as objcopy has made the records untrue of their object.
fn is_stale(records: &[Record], input: &LinkerInput) -> bool {
    if records.is_empty() {
        return false;
    }
    let defined: FxHashSet<_> = input.symbols.defined.iter().collect();
    records.iter().map(|record| &record.calls.libcalls).any(|libcalls| {
        let local: FxHashSet<_> = libcalls.local_names.iter().collect();
        libcalls.graph.iter().any(|edges| !local.contains(&edges.caller) && !defined.contains(&edges.caller))
    })
}

/// A toolchain's own files come by absolute paths, and nobody expects those to have facts.
fn is_own_clang_object(input: &LinkerInput) -> bool {
    let is_own = input.path.is_relative()
        || std::env::current_dir().is_ok_and(|folder| input.path.starts_with(folder));
    let names_clang = |comment: &&[u8]| bstr::ByteSlice::contains_str(*comment, "clang version");
    is_own
        && !input.symbols.is_shared
        && sections::contents(input.content(), ".comment").iter().any(names_clang)
}
