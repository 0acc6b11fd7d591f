//! The x86-64 machine code of an object or a linked file, for the tracer.

mod decode;
mod machine;

use std::cell::RefCell;
use std::rc::Rc;

use object::{Architecture, File, Object, ObjectKind, ObjectSymbol};
use rustc_hash::{FxHashMap, FxHashSet};

use super::RuntimeCalls;
use super::api::RuntimeFunction;
use super::listing::{ListedGlobal, Listing, TraceAbandoned, TraceOutcome};
use super::requests::RuntimeRequest;
use super::summary::{RuntimeImports, summarise};
use super::traced::{GlobalId, Traced, TracedObject};
use super::tracer::{CallArguments, CallPlace, TraceState, Tracer};
use crate::analysis::walk;
use crate::facts::offload::entry::{Entry, EntryKind, Registrar};
use crate::facts::offload::layout::ParameterLayout;
use crate::llvm::link_inputs::source_positions;
use crate::model::{Gap, Site};
use crate::object::address_space::{AddressSpace, Fixup};
use crate::object::images::holds_wrappers;
use crate::object::relocations::name;
use crate::sys::Child;
use decode::DecodedFunction;

/// The function that registers a container is among this many, counting up from one that registers its entries.
const MOST_REGISTERING_FUNCTIONS: usize = 4;

/// Where the shadow or the stub of an entry is.
#[derive(Clone, Copy, Default)]
pub struct EntryAddress {
    global: Option<GlobalId>,
    container: Option<u64>,
}

pub struct MachineCode<'d> {
    space: AddressSpace<'d>,
    imports: RuntimeImports,
    users: FxHashMap<GlobalId, Vec<GlobalId>>,
    bodies: RefCell<FxHashMap<GlobalId, Rc<DecodedFunction>>>,
    has_lines: bool,
    /// Whether the address sanitizer may have padded the variables.
    is_padded: bool,
}

/// With the file and a child to read its line tables in, if lines are wanted.
struct X86Listing<'c, 'd>(&'c MachineCode<'d>, Option<(&'c Child, &'c [u8])>);

impl<'d> MachineCode<'d> {
    /// None for a file that makes no use of the runtime, or whose code cannot be read.
    pub fn read(file: &File<'d>, gaps: &mut Vec<Gap>) -> Option<Self> {
        let is_import = |symbol: object::Symbol| {
            RuntimeFunction::named(&name(&symbol)).is_some_and(RuntimeFunction::is_traced)
        };
        let has_wrappers =
            || file.sections().any(|it| object::ObjectSection::name(&it).is_ok_and(holds_wrappers));
        if !file.symbols().chain(file.dynamic_symbols()).any(is_import) && !has_wrappers() {
            return None;
        }
        if !file.symbols().any(|symbol| symbol.is_definition()) {
            gaps.push(
                Gap::input("what the host registers, launches and copies", "the file has been stripped")
                    .cure("give irlint the file as the linker wrote it"),
            );
            return None;
        }
        if file.architecture() != Architecture::X86_64 {
            gaps.push(
                Gap::input("the host's launches and copies", "irlint follows only x86-64 machine code")
                    .cure("compile with -flto, or build under `irlint --wrap`"),
            );
            return None;
        }
        let space = AddressSpace::new(file);
        let names = space.objects.iter().map(|object| RuntimeFunction::named(&object.name));
        let imports = names.enumerate().filter_map(|(global, function)| Some((global, function?))).collect();
        let (users, has_lines) = (find_users(&space), file.has_debug_symbols());
        let is_padded = space.objects.iter().any(|object| object.name.starts_with("__asan_"));
        Some(Self { space, imports, users, bodies: RefCell::default(), has_lines, is_padded })
    }

    /// What the file registers by calls. None unless each of those can be read.
    pub fn registered(&self) -> Option<Vec<(Entry, EntryAddress)>> {
        let (listing, mut functions) = (X86Listing(self, None), Vec::new());
        for &(registrar, _) in
            self.imports.iter().filter(|(_, it)| matches!(it, RuntimeFunction::Register(_)))
        {
            let users = listing.users(registrar);
            // Something must call what the file imports.
            (self.space.objects[registrar].is_defined || !users.is_empty()).then_some(())?;
            functions.extend(users);
        }
        // Where a link has made a table, one function registers its entries, with no constants.
        let is_for_table = |function: GlobalId| {
            [".globals_reg", ".fatbin_reg"]
                .iter()
                .any(|mark| self.space.objects[function].name.contains(mark))
        };
        functions.retain(|&function| listing.has_body(function) && !is_for_table(function));
        functions.sort_unstable();
        functions.dedup();
        let (containers, mut registered) = (self.containers(), Vec::new());
        for function in functions {
            let mut callers =
                walk([function], |callee| listing.users(callee)).take(MOST_REGISTERING_FUNCTIONS);
            let container = callers.find_map(|caller| containers.get(&caller).copied());
            let events =
                Tracer::trace(&listing, &FxHashSet::default(), function).ok().filter(|it| !it.is_empty())?;
            for event in events {
                let RuntimeRequest::Register { registrar, words } = event.request else { continue };
                if registrar.extern_flag().is_none_or(|at| words[at as usize].low(32).as_number() != Some(1))
                {
                    let global = words[Registrar::ADDRESS as usize].as_global();
                    registered.push((self.entry(registrar, &words)?, EntryAddress { global, container }));
                }
            }
        }
        Some(registered)
    }

    /// For an entry of a table, whose address is at this offset of its section.
    pub fn address_in_table(&self, section: object::SectionIndex, offset: usize) -> EntryAddress {
        let pointer =
            self.space.section_start(section).and_then(|at| self.space.pointer_at(at + offset as u64));
        EntryAddress {
            global: pointer.and_then(|it| decode::address(&self.space, it).as_global()),
            container: None,
        }
    }

    pub fn calls(
        &self,
        child: Option<&Child>,
        content: &[u8],
        addresses: &[EntryAddress],
        gaps: &mut Vec<Gap>,
    ) -> RuntimeCalls {
        let listing = X86Listing(self, child.filter(|_| self.has_lines).map(|child| (child, content)));
        let globals: Vec<_> = addresses.iter().map(|address| address.global).collect();
        let mut calls = summarise(&listing, &self.imports, &globals, gaps);
        calls
            .entries
            .iter_mut()
            .zip(addresses)
            .for_each(|(entry, address)| entry.container = address.container);
        calls
    }

    fn entry(&self, registrar: &Registrar, words: &[Traced]) -> Option<Entry> {
        // nvcc registers the size that the device has, so only the shadow shows the host's.
        let shadow = words[Registrar::ADDRESS as usize].as_global().map(|global| &self.space.objects[global]);
        let shadow = shadow.filter(|it| {
            !self.is_padded && registrar.kind == EntryKind::Variable && it.is_defined && !it.is_section
        });
        Some(Entry {
            name: self.space.string_at(self.address(words[Registrar::NAME as usize])?)?.into_owned(),
            model: registrar.model,
            kind: registrar.kind,
            size: shadow.map(|it| it.bytes).or_else(|| words[registrar.size? as usize].as_number()),
            position: None,
        })
    }

    fn address(&self, value: Traced) -> Option<u64> {
        let Traced::Address(TracedObject::Global(global), offset) = value else { return None };
        self.space.objects[global].address.checked_add_signed(offset?)
    }

    /// For each function that registers a bundle or a fat binary, where that starts in the file.
    fn containers(&self) -> FxHashMap<GlobalId, u64> {
        // A wrapper has a magic number and a version before its pointer.
        const POINTER: u64 = 8;
        let registers =
            |(global, _): &&(GlobalId, _)| self.space.objects[*global].name.ends_with("RegisterFatBinary");
        let functions =
            self.imports.iter().filter(registers).flat_map(|(global, _)| self.users.get(global)).flatten();
        let container = |&function: &GlobalId| {
            let is_wrapper = |&at: &u64| self.space.section_at(at).is_some_and(|it| holds_wrappers(&it.name));
            let named =
                decode::instructions(&self.space, function).filter_map(|it| self.address(it.named()?));
            // A link with LTO may join the constructors of several files.
            let [wrapper] = Vec::from_iter(named.filter(is_wrapper))[..] else { return None };
            Some((function, self.space.file_offset(self.space.pointer_at(wrapper + POINTER)?)?))
        };
        functions.filter_map(container).collect()
    }
}

fn find_users(space: &AddressSpace) -> FxHashMap<GlobalId, Vec<GlobalId>> {
    let functions = (0..space.objects.len()).filter(|&global| has_body(space, global));
    let in_code = functions.flat_map(|user| {
        decode::instructions(space, user).filter_map(move |instruction| Some((instruction.named()?, user)))
    });
    let in_data = space.fixups.iter().filter_map(|(&place, fixup)| {
        let is_data = space.section_at(place).is_some_and(|it| !it.is_code && !it.name.starts_with(".got"));
        let &Fixup::Absolute(target) = fixup else { return None };
        Some((decode::address(space, target), space.locate(place).filter(|_| is_data)?.0))
    });
    let edge = |(used, user)| match used {
        Traced::Address(TracedObject::Global(used), _) if used != user => Some((used, user)),
        _ => None,
    };
    let mut edges: Vec<_> = in_code.chain(in_data).filter_map(edge).collect();
    edges.sort_unstable();
    edges.dedup();
    let mut users: FxHashMap<_, Vec<_>> = FxHashMap::default();
    edges.into_iter().for_each(|(used, user)| users.entry(used).or_default().push(user));
    users
}

fn has_body(space: &AddressSpace, global: GlobalId) -> bool {
    let object = &space.objects[global];
    object.is_function && object.is_defined && !space.bytes_at(object.address).is_empty()
}

impl Listing for X86Listing<'_, '_> {
    fn describe(&self, global: GlobalId) -> ListedGlobal<'_> {
        let object = &self.0.space.objects[global];
        ListedGlobal {
            name: object.name.as_ref().into(),
            is_defined: object.is_defined,
            is_local: object.is_local,
            is_literal: object.is_section || object.name.starts_with(".L"),
        }
    }

    fn users(&self, global: GlobalId) -> Vec<GlobalId> {
        self.0.users.get(&global).cloned().unwrap_or_default()
    }

    fn read_constant(&self, global: GlobalId, offset: i64, bytes: i64) -> Option<Traced> {
        let space = &self.0.space;
        let address = self.0.address(Traced::global(global, offset))?;
        space.section_at(address).filter(|section| section.is_constant)?;
        if let Some(&fixup) = space.fixups.get(&address) {
            return if let Fixup::Absolute(target) = fixup {
                Some(decode::address(space, target))
            } else {
                None
            };
        }
        let content = space.bytes_at(address).get(..bytes as usize)?;
        let number = content.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
        Some(decode::number_or_address(space, number))
    }

    fn run(
        tracer: &mut Tracer<Self>,
        function: GlobalId,
        arguments: &CallArguments,
        state: TraceState,
    ) -> TraceOutcome {
        let code = tracer.listing.0;
        let decode = || Rc::new(DecodedFunction::new(&code.space, function));
        let body = code.bodies.borrow_mut().entry(function).or_insert_with(decode).clone();
        if body.order.is_empty() {
            Err(TraceAbandoned)
        } else {
            machine::run(tracer, function, &body, arguments, state)
        }
    }

    fn has_body(&self, global: GlobalId) -> bool {
        has_body(&self.0.space, global)
    }

    fn layout(&self, _: TracedObject) -> Option<ParameterLayout> {
        None
    }

    fn sites(&self, places: &[CallPlace]) -> Vec<Site> {
        let space = &self.0.space;
        let in_section = |place: &CallPlace| {
            let (address, section) = (place.call as u64, space.section_at(place.call as u64));
            match section.filter(|_| space.kind == ObjectKind::Relocatable) {
                Some(section) => [section.index.0 as u64, address - section.address],
                // LLVM's number for no section in particular.
                None => [u64::MAX, address],
            }
        };
        let lines = self.1.filter(|_| !places.is_empty());
        let chains = lines.map(|(child, file)| {
            source_positions(child, file, &Vec::from_iter(places.iter().map(in_section)))
        });
        let mut chains = chains.into_iter().flatten();
        let site = |place: &CallPlace| {
            let mut chain = chains.next().into_iter().flatten();
            let function = Some(space.objects[place.function].name.to_string());
            Site { position: chain.next(), inlined_at: chain.collect(), function, instruction: None }
        };
        places.iter().map(site).collect()
    }
}
