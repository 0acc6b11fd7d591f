//! Traces each function that can come to the runtime, and turns what they ask of it into facts.

use rustc_hash::{FxHashMap, FxHashSet};

use super::api::{self, RuntimeFunction};
use super::listing::Listing;
use super::requests::{RuntimeEvent, RuntimeRequest, TracedArgument};
use super::traced::{GlobalId, Traced, TracedObject};
use super::tracer::{CallPlace, MOST_DEPTH, Tracer};
use super::{
    CallOriginSite, EntryUse, HostAddress, HostObject, KernelLaunch, PassedAddress, RuntimeCalls,
    SharedOptIn, SymbolCall,
};
use crate::analysis::walk;
use crate::model::{Gap, Site};

/// The functions of the runtime that a file names.
pub(super) type RuntimeImports = Vec<(GlobalId, RuntimeFunction)>;

/// `entries` has the shadow or the stub of each of the host's entries.
pub(super) fn summarise(
    listing: &impl Listing,
    imports: &RuntimeImports,
    entries: &[Option<GlobalId>],
    gaps: &mut Vec<Gap>,
) -> RuntimeCalls {
    let registrars = imports.iter().filter(|(_, function)| matches!(function, RuntimeFunction::Register(_)));
    let registering = registrars.flat_map(|&(registrar, _)| listing.users(registrar)).collect();
    let (entry_of, handles, calls) = Default::default();
    let mut summary = CallSummary { listing, entry_of, handles, calls };
    entries.iter().for_each(|&global| summary.add_entry(global, &registering));
    let events = summary.trace_all(imports, gaps);
    let places: Vec<_> = events.iter().flat_map(|event| [event.place, event.first_call]).collect();
    for (event, sites) in events.into_iter().zip(listing.sites(&places).chunks(2)) {
        let caller = (event.first_call.function != event.place.function).then(|| sites[1].clone());
        summary.add(event.request, CallOriginSite { site: outside_headers(sites[0].clone()), caller });
    }
    summary.calls
}

/// Nearest first, so that a call is first seen without its callers.
fn functions_leading_to(listing: &impl Listing, imports: &RuntimeImports) -> Vec<GlobalId> {
    let mut all: Vec<_> =
        imports.iter().filter(|(_, it)| it.is_request()).map(|&(global, _)| global).collect();
    let (mut seen, imported, mut done): (FxHashSet<_>, _, _) = (all.iter().copied().collect(), all.len(), 0);
    for _ in 0..MOST_DEPTH {
        let callers: Vec<_> = all[done..].iter().flat_map(|&callee| listing.users(callee)).collect();
        done = all.len();
        all.extend(callers.into_iter().filter(|&caller| seen.insert(caller)));
    }
    all.drain(imported..).filter(|&global| listing.has_body(global) && !is_inert(listing, global)).collect()
}

/// Inlining puts a call's position in the runtime's header.
fn outside_headers(mut site: Site) -> Site {
    let headers = ["cuda_runtime.h", "hip_runtime_api.h"];
    while site.position.as_ref().is_some_and(|at| headers.iter().any(|header| at.file.ends_with(header)))
        && !site.inlined_at.is_empty()
    {
        site.position = Some(site.inlined_at.remove(0));
    }
    site
}

/// Whether it is a table, or a static function that nothing calls. GCC keeps those at `-O0`.
fn is_inert(listing: &impl Listing, global: GlobalId) -> bool {
    let name = listing.describe(global).name;
    let is_unused =
        || listing.users(global).into_iter().all(|user| listing.describe(user).name == ".eh_frame");
    is_table(&name) || (name.starts_with("_ZL") && listing.has_body(global) && is_unused())
}

/// Whether a global of this name only lists others, for a tool or for the runtime.
fn is_table(name: &str) -> bool {
    name.is_empty()
        || name.contains("offload") && name.contains("entr")
        || ["llvm.", ".eh_frame", "asan_", "__asan_", "__odr_asan"]
            .iter()
            .any(|start| name.starts_with(start))
}

struct CallSummary<'l, L> {
    listing: &'l L,
    entry_of: FxHashMap<GlobalId, usize>,
    /// The kernel that each of nvcc's handles is for.
    handles: FxHashMap<GlobalId, GlobalId>,
    calls: RuntimeCalls,
}

impl<L: Listing> CallSummary<'_, L> {
    fn add_entry(&mut self, global: Option<GlobalId>, registering: &FxHashSet<GlobalId>) {
        let listing = self.listing;
        // The address that stands for a kernel may be that of its stub, or of something that the stub names.
        let stubs =
            |used| listing.users(used).into_iter().filter(|&it| api::is_stub(&listing.describe(it).name));
        let own: Vec<_> = walk(global, stubs).collect();
        let is_use =
            |user: GlobalId| !own.contains(&user) && !registering.contains(&user) && !is_inert(listing, user);
        let exported = own.iter().map(|&part| listing.describe(part)).filter(|part| !part.is_local);
        self.entry_of.extend(own.iter().map(|&part| (part, self.calls.entries.len())));
        self.calls.entries.push(EntryUse {
            is_used: own.is_empty() || own.iter().flat_map(|&part| listing.users(part)).any(is_use),
            host_names: exported.map(|part| part.name.into_owned()).collect(),
            ..EntryUse::default()
        });
    }

    /// Each once, without those of which nothing is known.
    fn trace_all(&mut self, imports: &RuntimeImports, gaps: &mut Vec<Gap>) -> Vec<RuntimeEvent> {
        let functions = functions_leading_to(self.listing, imports);
        let (relevant, mut events) = (functions.iter().copied().collect(), Vec::new());
        for function in functions {
            let name = self.listing.describe(function).name;
            // A wrapper is traced from each of its callers.
            if api::is_wrapper(&name) {
                continue;
            }
            match Tracer::trace(self.listing, &relevant, function) {
                Ok(found) => events.extend(found.into_iter().map(|event| (event, api::is_stub(&name)))),
                Err(_) => gaps.push(
                    Gap::input(
                        "the launches and copies in a function",
                        "irlint cannot follow its control flow",
                    )
                    .at(Site { function: Some(name.into_owned()), ..Site::default() }),
                ),
            }
        }
        for (event, is_in_stub) in &events {
            match event.request {
                RuntimeRequest::Handle { handle, kernel } => _ = self.handles.insert(handle, kernel),
                RuntimeRequest::Launch { kernel, ref arguments, .. } if *is_in_stub => {
                    self.add_parameters(kernel, arguments)
                }
                _ => {}
            }
        }
        let mut seen: FxHashSet<(CallPlace, RuntimeRequest)> = FxHashSet::default();
        let is_new =
            |event: &RuntimeEvent| tells(&event.request) && seen.insert((event.place, event.request.clone()));
        events.into_iter().map(|(event, _)| event).filter(is_new).collect()
    }

    fn add_parameters(&mut self, kernel: Traced, arguments: &[TracedArgument]) {
        let Some(HostObject::Entry(entry)) = self.kernel(kernel) else { return };
        let parameters = &mut self.calls.entries[entry].parameters;
        for (index, slot) in arguments.iter().filter_map(|argument| argument.index.zip(argument.slot)) {
            if let Some(layout) = self.listing.layout(slot) {
                parameters.resize(parameters.len().max(index + 1), None);
                parameters[index] = Some(layout);
            }
        }
    }

    fn add(&mut self, request: RuntimeRequest, origin: CallOriginSite) {
        match request {
            RuntimeRequest::Symbol { function, symbol: Traced::Address(object, at), bytes, offset } => {
                let object =
                    if let TracedObject::Global(it) = object { self.object(it) } else { HostObject::Stack };
                let function = api::plain_name(&self.listing.describe(function).name).to_owned();
                let symbol = HostAddress { object, offset: at };
                self.calls.symbol_calls.push(SymbolCall { function, symbol, bytes, offset, origin });
            }
            RuntimeRequest::Launch { kernel, words, arguments } => {
                let Some(kernel) = self.kernel(kernel) else { return };
                let sides = |first: usize| {
                    let sides = [words[first].low(32), words[first].field(32, 32), words[first + 1].low(32)];
                    sides.map(|side| side.as_number().map(|side| side as u32))
                };
                let addresses =
                    arguments.iter().flat_map(|argument| self.passed_addresses(argument)).collect();
                let (grid, block, shared_bytes) = (sides(0), sides(2), words[4].as_number());
                self.calls.launches.push(KernelLaunch {
                    kernel,
                    grid,
                    block,
                    shared_bytes,
                    addresses,
                    origin,
                });
            }
            RuntimeRequest::OptIn { kernel, bytes } => {
                let kernel = kernel.as_global().map(|kernel| self.object(kernel));
                self.calls.opt_ins.push(SharedOptIn { kernel, bytes });
            }
            _ => {}
        }
    }

    fn passed_addresses(&self, argument: &TracedArgument) -> impl Iterator<Item = PassedAddress> {
        argument.addresses.iter().map(|&(offset, global)| PassedAddress {
            place: argument.index.map(|index| (index, offset)),
            object: self.object(global),
        })
    }

    fn kernel(&self, value: Traced) -> Option<HostObject> {
        match value {
            // HIP's handle of a kernel holds the address of its stub.
            Traced::ContentOf(handle) => Some(self.object(*self.handles.get(&handle).unwrap_or(&handle))),
            _ => Some(self.object(value.as_global()?)),
        }
    }

    fn object(&self, global: GlobalId) -> HostObject {
        let it = self.listing.describe(global);
        match self.entry_of.get(&global) {
            Some(&entry) => HostObject::Entry(entry),
            None if it.is_literal => HostObject::Literal,
            None => HostObject::Global {
                name: it.name.into_owned(),
                is_local: it.is_local,
                is_defined: it.is_defined,
            },
        }
    }
}

fn tells(request: &RuntimeRequest) -> bool {
    match request {
        RuntimeRequest::Symbol { symbol, .. } => matches!(symbol, Traced::Address(..)),
        RuntimeRequest::Launch { words, arguments, .. } => {
            words.iter().any(|word| word.is_informative())
                || arguments.iter().any(|it| !it.addresses.is_empty())
        }
        RuntimeRequest::OptIn { .. } => true,
        RuntimeRequest::Register { .. } | RuntimeRequest::Handle { .. } => false,
    }
}
