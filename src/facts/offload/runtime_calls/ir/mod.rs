//! A module's IR, for the tracer.

mod frame;

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::RuntimeCalls;
use super::api::{self, RuntimeFunction};
use super::listing::{ListedGlobal, Listing, TraceAbandoned, TraceOutcome, reverse_postorder};
use super::summary::{RuntimeImports, summarise};
use super::traced::{GlobalId, Traced, TracedObject};
use super::tracer::{CallArguments, CallPlace, TraceState, Tracer};
use crate::analysis::{AccessKind, MemoryAccess, ModuleContext, holders, visit_accesses};
use crate::facts::offload::host::registrations;
use crate::facts::offload::layout::ParameterLayout;
use crate::llvm::{Block, ConstantKind, Function, Global, Linkage, Module, Opcode, TypeKind, Value};
use crate::model::Site;

pub(super) fn calls(cx: &ModuleContext) -> RuntimeCalls {
    let listing = IrListing { module: cx.module, values: RefCell::default(), bodies: RefCell::default() };
    let import =
        |function: Function<'_>| Some((function.id().address(), RuntimeFunction::named(&function.name())?));
    let imports: RuntimeImports =
        cx.module.functions().filter(|it| it.is_declaration()).filter_map(import).collect();
    let has_table = || cx.module.variables().any(|it| it.name_starts_with(".offloading.entry."));
    if !imports.iter().any(|(_, function)| function.is_traced())
        && (cx.module.flag("openmp").is_some() || !has_table())
    {
        return RuntimeCalls::default();
    }
    cx.module.functions().filter(|it| it.is_declaration()).for_each(|it| _ = listing.key(**it));
    let (_, addresses) = registrations::read(cx.module);
    let entries: Vec<_> = addresses.into_iter().map(|global| Some(listing.key(*global?))).collect();
    let mut gaps = Vec::new();
    let calls = summarise(&listing, &imports, &entries, &mut gaps);
    gaps.into_iter().for_each(|gap| cx.gap(gap));
    calls
}

struct IrListing<'m> {
    module: Module<'m>,
    /// Those that have been given to the tracer, by their keys.
    values: RefCell<FxHashMap<usize, Value<'m>>>,
    bodies: RefCell<FxHashMap<GlobalId, Rc<IrBody<'m>>>>,
}

struct IrBody<'m> {
    /// Each with the number of its instructions.
    blocks: Vec<(Block<'m>, usize)>,
    numbers: FxHashMap<Block<'m>, usize>,
    order: Vec<usize>,
    /// For each `alloca` that has been met.
    escapes: RefCell<FxHashMap<Value<'m>, bool>>,
}

impl<'m> IrBody<'m> {
    fn new(function: Function<'m>) -> Self {
        let blocks: Vec<_> = function.blocks().map(|block| (block, block.instructions().count())).collect();
        let numbers: FxHashMap<_, _> = function.blocks().zip(0..).collect();
        let edges = function.blocks().flat_map(|block| block.successors().map(move |next| (block, next)));
        let order = reverse_postorder(blocks.len(), edges.map(|(from, to)| (numbers[&from], numbers[&to])));
        Self { blocks, numbers, order, escapes: RefCell::default() }
    }
}

impl<'m> IrListing<'m> {
    fn key(&self, value: Value<'m>) -> usize {
        self.values.borrow_mut().insert(value.id().address(), value);
        value.id().address()
    }

    fn value(&self, key: usize) -> Value<'m> {
        self.values.borrow()[&key]
    }

    fn global(&self, key: GlobalId) -> Global<'m> {
        self.value(key).as_global().expect("only a global's key is given out as one")
    }

    /// The address of an `alloca`, or of a `byval` argument.
    fn slot(&self, body: &IrBody<'m>, slot: Value<'m>, depth: usize) -> Traced {
        let mut stays = |access: MemoryAccess<'m>| match access.kind {
            AccessKind::Escape => access
                .instruction
                .and_then(|it| it.callee())
                .is_some_and(|it| api::constructs_dim3(&it.name())),
            kind => kind != AccessKind::Address,
        };
        let escapes = *body
            .escapes
            .borrow_mut()
            .entry(slot)
            .or_insert_with(|| !visit_accesses(self.module, slot, &mut stays));
        Traced::Address(TracedObject::Slot { key: self.key(slot), depth, escapes }, Some(0))
    }

    /// At most eight bytes of a constant.
    fn constant(&self, value: Value<'m>, offset: u64, bytes: u64) -> Traced {
        let ty = value.ty();
        if !matches!(ty.kind(), TypeKind::Aggregate | TypeKind::Vector) {
            return self.scalar_constant(value).field(8 * offset.min(8) as u32, 8 * bytes as u32);
        }
        let parts = ty.parts();
        let stride = parts.first().map_or(1, |&part| self.module.allocation_size(part).max(1));
        let is_uniform = ty.kind() == TypeKind::Vector || ty.array_length().is_some();
        let mut result = Traced::UNKNOWN;
        for index in (if is_uniform { offset / stride } else { 0 }).. {
            let Some(element) = u32::try_from(index).ok().and_then(|index| value.element(index)) else {
                break;
            };
            let start = if is_uniform { index * stride } else { self.module.member_offset(ty, index as u32) };
            let (from, to) =
                (start.max(offset), (start + self.module.store_size(element.ty())).min(offset + bytes));
            if start >= offset + bytes || index > offset + 64 {
                break;
            } else if from < to {
                let part = self.constant(element, from - start, to - from);
                result = result.with_field(8 * (from - offset) as u32, 8 * (to - from) as u32, part);
            }
        }
        result.low(8 * bytes as u32)
    }

    fn scalar_constant(&self, value: Value<'m>) -> Traced {
        if let Some(ConstantKind::Integer(number)) = value.constant_kind() {
            let width = Some(value.scalar_bits()).filter(|&bits| bits > 0).unwrap_or(64);
            return Traced::number(number as u64).low(width);
        }
        let is_cast = matches!(value.expression(), Some(Opcode::LLVMPtrToInt | Opcode::LLVMIntToPtr));
        let pointer = value.operand(0).filter(|_| is_cast).unwrap_or(value);
        let (base, offset) = self.module.base_and_offset(pointer);
        // The address sanitizer puts an alias in the place of a variable.
        let global = base.as_global().map(|global| global.object().unwrap_or(global));
        global.map_or(Traced::UNKNOWN, |global| Traced::global(self.key(*global), offset))
    }
}

impl<'m> Listing for IrListing<'m> {
    fn describe(&self, global: GlobalId) -> ListedGlobal<'_> {
        let global = self.global(global);
        ListedGlobal {
            name: global.name(),
            is_defined: !global.is_declaration(),
            is_local: global.is_local(),
            is_literal: global.linkage() == Linkage::Private && global.is_read_only(),
        }
    }

    fn users(&self, global: GlobalId) -> Vec<GlobalId> {
        holders(self.value(global)).map(|holder| self.key(*holder)).collect()
    }

    fn read_constant(&self, global: GlobalId, offset: i64, bytes: i64) -> Option<Traced> {
        let variable = Some(self.global(global)).filter(|it| it.is_read_only() && !it.is_interposable())?;
        Some(self.constant(variable.initializer()?, offset.try_into().ok()?, bytes as u64))
    }

    fn run(
        tracer: &mut Tracer<Self>,
        key: GlobalId,
        arguments: &CallArguments,
        state: TraceState,
    ) -> TraceOutcome {
        let listing = tracer.listing;
        let function = listing.value(key).as_function().ok_or(TraceAbandoned)?;
        let body =
            listing.bodies.borrow_mut().entry(key).or_insert_with(|| Rc::new(IrBody::new(function))).clone();
        frame::run(tracer, function, &body, arguments, state)
    }

    fn has_body(&self, global: GlobalId) -> bool {
        self.value(global).as_function().is_some_and(|function| !function.is_declaration())
    }

    fn layout(&self, slot: TracedObject) -> Option<ParameterLayout> {
        let TracedObject::Slot { key, .. } = slot else { return None };
        let slot = self.value(key);
        let ty = slot.type_in_memory().or_else(|| slot.as_instruction()?.allocated_type())?;
        // The address sanitizer moves all of a function's variables into one array of bytes.
        ty.array_length().is_none().then(|| ParameterLayout::of_type(self.module, ty))
    }

    fn sites(&self, places: &[CallPlace]) -> Vec<Site> {
        let site = |place: &CallPlace| {
            let location = self.value(place.call).as_instruction().and_then(|call| call.debug_location());
            let mut chain = location.into_iter().flat_map(|location| location.positions());
            let function = Some(self.global(place.function).name().into_owned());
            Site { position: chain.next(), inlined_at: chain.collect(), function, instruction: None }
        };
        places.iter().map(site).collect()
    }
}
