//! Lowers a module's globals and constants.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::body::BodyLowering;
use super::runtime::RuntimeEntries;
use super::{Body, CodeDefinition, CodeGlobal, HostCode, Operand, SourcePlace, VariableName};
use crate::analysis::globals_in;
use crate::analysis::provenance::is_reduction_helper;
use crate::llvm::{ConstantKind, DebugTag, Global, Metadata, Module, Opcode, TypeKind, Value};

/// The content of a larger constant is not kept.
const MOST_CONSTANT_BYTES: u64 = 2048;

pub(super) struct Lowering<'m> {
    pub module: Module<'m>,
    pub code: HostCode,
    pub runtime: RuntimeEntries<'m>,
    /// In the order of their indices. Lowering one adds those that it names.
    globals: Vec<Global<'m>>,
    indices: FxHashMap<Global<'m>, u32>,
    /// Those of the global that is being lowered.
    references: Vec<u32>,
}

impl<'m> Lowering<'m> {
    pub fn run(module: Module<'m>, code: HostCode) -> HostCode {
        let (count, references) = (module.globals().count(), Vec::new());
        let (globals, indices) =
            (Vec::with_capacity(count), FxHashMap::with_capacity_and_hasher(count, FxBuildHasher));
        let mut this =
            Self { module, code, runtime: RuntimeEntries::new(module), globals, indices, references };
        // The entries for the runtime have a section, and no code names them.
        let is_root = |global: &Global| {
            !global.is_declaration()
                && (global.as_function().is_some() || (!global.is_local() && !global.has_section()))
                && !global.is_reserved()
        };
        module.globals().filter(is_root).for_each(|global| _ = this.index(global));
        let list = module.global("llvm.global_ctors").and_then(Global::initializer);
        for constructor in
            list.into_iter().flat_map(Value::operands).filter_map(|row| row.operand(1)?.as_global())
        {
            let index = this.index(constructor);
            this.code.constructors.push(index);
        }
        let entries = module.variables().filter(|variable| variable.section().contains("offload"));
        let registered: FxHashSet<_> = globals_in(entries.filter_map(Global::initializer)).collect();
        let mut lowered = Vec::with_capacity(count);
        while let Some(&global) = this.globals.get(lowered.len()) {
            this.references.clear();
            let definition = this.definition(global);
            this.references.sort_unstable();
            this.references.dedup();
            lowered.push(CodeGlobal {
                name: global.link_name(),
                is_local: global.is_local(),
                is_weak: global.is_interposable() || !global.is_emitted(),
                is_indirect: global.as_function().is_some() && registered.contains(&global),
                definition,
                references: this.references.clone(),
            });
        }
        HostCode { globals: lowered.into(), ..this.code }
    }

    fn index(&mut self, global: Global<'m>) -> u32 {
        let index = *self.indices.entry(global).or_insert(self.globals.len() as u32);
        self.globals.extend((index as usize == self.globals.len()).then_some(global));
        self.references.push(index);
        index
    }

    fn refer_to_all_in(&mut self, constant: Value<'m>) {
        globals_in(std::iter::once(constant)).for_each(|global| _ = self.index(global));
    }

    fn definition(&mut self, global: Global<'m>) -> CodeDefinition {
        if let Some(function) = global.as_function() {
            if function.is_declaration() {
                let result = function.value_type().parts().first().map(|ty| ty.kind());
                return CodeDefinition::DeclaredFunction {
                    returns_pointer: matches!(result, Some(TypeKind::Pointer { .. })),
                };
            }
            // The interpreter has one thread, and so no results to combine.
            if is_reduction_helper(function, false) {
                return CodeDefinition::Function(Body::empty());
            }
            let Some(body) = BodyLowering::run(self, function) else {
                let operands = function.instructions().flat_map(|instruction| instruction.operands());
                operands.filter(|operand| operand.is_constant()).for_each(|it| self.refer_to_all_in(it));
                return CodeDefinition::Unread;
            };
            return CodeDefinition::Function(body);
        }
        if let Some(object) = global.object().filter(|_| global.is_alias()) {
            return CodeDefinition::Alias(self.index(object));
        }
        let Some(initializer) = global.initializer() else { return CodeDefinition::DeclaredVariable };
        if global.is_thread_local() {
            self.refer_to_all_in(initializer);
            return CodeDefinition::Unread;
        }
        let is_constant = global.is_read_only();
        match initializer.as_string().filter(|_| is_constant) {
            Some(text) if text.starts_with(';') && text.ends_with(";;") => {
                CodeDefinition::Description(text.into())
            }
            text => CodeDefinition::Variable {
                bytes: global.size().unwrap_or_default(),
                is_constant,
                initial: if text.is_some() { Operand::Unknown } else { self.constant(initializer) },
                name: VariableName { name: String::new(), pointers: pointer_members(global.debug_type()) },
            },
        }
    }

    pub fn constant(&mut self, value: Value<'m>) -> Operand {
        match value.constant_kind() {
            Some(ConstantKind::Integer(-1)) if value.scalar_bits() == 1 => return Operand::Integer(1),
            Some(ConstantKind::Integer(number)) => return Operand::Integer(number),
            Some(ConstantKind::Undefined) => return Operand::Unknown,
            _ => {}
        }
        let (base, offset) = self.module.base_and_offset(value);
        if let Some(global) = base.as_global() {
            return Operand::Global(self.index(global), offset);
        }
        // This is also how flang writes a type's size: as an offset from null.
        if base.is_zero() {
            return Operand::Integer(offset);
        }
        if let (Some(Opcode::LLVMPtrToInt | Opcode::LLVMIntToPtr), Some(operand)) =
            (value.expression(), value.operand(0))
        {
            return self.constant(operand);
        }
        let ty = value.ty();
        let has_parts = matches!(ty.kind(), TypeKind::Aggregate | TypeKind::Vector);
        if !has_parts || self.module.store_size(ty) > MOST_CONSTANT_BYTES {
            self.refer_to_all_in(value);
            return Operand::Unknown;
        }
        let mut parts = Vec::new();
        for (index, element) in (0..).map_while(|index| Some((index, value.element(index)?))) {
            let bytes = self.module.store_size(element.ty());
            let offset = match ty.kind() {
                TypeKind::Vector => bytes * u64::from(index),
                _ => self.module.member_offset(ty, index),
            };
            parts.push((offset as u32, bytes as u32, self.constant(element)));
        }
        parts.retain(|(_, bytes, part)| *bytes > 0 && !matches!(part, Operand::Unknown));
        Operand::aggregate(parts)
    }

    pub fn place(&mut self, value: Value<'m>) -> SourcePlace {
        let Some((names, line, column)) = value.source_place() else { return SourcePlace::default() };
        let files = &mut self.code.files;
        let file = files
            .iter()
            .rposition(|known| known[1] == names[1] && known[0] == names[0])
            .unwrap_or_else(|| {
                files.push(names.map(String::from));
                files.len() - 1
            });
        let (line, column) = directive_place(value).unwrap_or((line, column));
        SourcePlace { file: file as u32, line, column }
    }
}

/// The line and the column in the `ident_t` that a call of the runtime gets. The call itself may have an earlier statement's.
fn directive_place(value: Value) -> Option<(u32, u32)> {
    const SOURCE: u32 = 4;
    value.as_instruction()?.callee().filter(|callee| callee.name_starts_with("__tgt_target_"))?;
    let ident = value.operand(0)?.as_global()?.initializer()?;
    let text = ident.element(SOURCE)?.as_global()?.initializer()?.as_string()?;
    let mut numbers = text.trim_end_matches(';').rsplit(';').map(|field| field.parse().ok());
    let (column, line) = (numbers.next()??, numbers.next()??);
    (line > 0).then_some((line, column))
}

pub(super) fn local_name(slot: Value) -> Option<Box<VariableName>> {
    let pointers = pointer_members(Some(slot.local_variable_type()?));
    Some(Box::new(VariableName { name: slot.local_variable_name().into(), pointers }))
}

/// Those of a variable of this type, with those of the structures in it.
fn pointer_members(ty: Option<Metadata>) -> Vec<(u64, String)> {
    const MOST_NODES: usize = 200;
    let (mut found, mut pending) = (Vec::new(), Vec::from_iter(ty.map(|ty| (ty, 0, String::new()))));
    for _ in 0..MOST_NODES {
        let Some((node, offset, path)) = pending.pop() else { break };
        let ty = node.as_debug_type();
        match ty.tag {
            DebugTag::Pointer | DebugTag::Reference if !path.is_empty() => found.push((offset, path)),
            DebugTag::Structure | DebugTag::Class => {
                let members = ty.elements().flatten().filter(|it| it.as_debug_type().tag == DebugTag::Member);
                pending.extend(members.map(|member| (member, offset, path.clone())));
            }
            DebugTag::Member => {
                let dot = if path.is_empty() || ty.name.is_empty() { "" } else { "." };
                pending.extend(
                    ty.base.map(|base| (base, offset + ty.offset, format!("{path}{dot}{}", ty.name))),
                );
            }
            DebugTag::Typedef | DebugTag::Const | DebugTag::Other => {
                pending.extend(ty.base.map(|base| (base, offset, path)));
            }
            _ => {}
        }
    }
    found
}
