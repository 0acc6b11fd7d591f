//! The kernels and variables of a SPIR-V module, which is what HIP embeds for `amdgcnspirv`.
//! The numbers are those of the SPIR-V specification.

use rustc_hash::FxHashMap;

use crate::model::to_text;

const MAGIC: [u8; 4] = 0x0723_0203u32.to_le_bytes();
const HEADER_WORDS: usize = 5;

const NAME: u32 = 5;
const ENTRY_POINT: u32 = 15;
const EXECUTION_MODE: u32 = 16;
const TYPE_BOOL: u32 = 20;
const TYPE_INT: u32 = 21;
const TYPE_FLOAT: u32 = 22;
const TYPE_VECTOR: u32 = 23;
const TYPE_ARRAY: u32 = 28;
const TYPE_STRUCT: u32 = 30;
const TYPE_POINTER: u32 = 32;
const CONSTANT: u32 = 43;
const VARIABLE: u32 = 59;
const DECORATE: u32 = 71;

const CROSS_WORKGROUP: u32 = 5;
const C_PACKED: u32 = 10;
const LINKAGE_ATTRIBUTES: u32 = 41;
const MAX_WORKGROUP_SIZE: u32 = 5893;

#[derive(Default)]
pub struct SpirvModule {
    /// Each with the most threads that a block of it may have.
    pub kernels: Vec<(String, Option<u64>)>,
    /// Each with its size.
    pub variables: Vec<(String, Option<u64>)>,
}

pub fn is_spirv(content: &[u8]) -> bool {
    content.starts_with(&MAGIC)
}

/// None if it is damaged.
pub fn parse(content: &[u8]) -> Option<SpirvModule> {
    let words: Vec<_> = content.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let (mut rest, mut reader) = (words.get(HEADER_WORDS..)?, SpirvReader::default());
    while let Some(&first) = rest.first() {
        reader.read(first & 0xffff, rest.split_off(..first as usize >> 16)?.get(1..)?);
    }
    let named = |(id, value): (u32, Option<u64>)| Some((reader.names.get(&id)?.clone(), value));
    Some(SpirvModule {
        kernels: reader
            .kernels
            .iter()
            .filter_map(|id| named((*id, reader.threads.get(id).copied())))
            .collect(),
        variables: reader.variables.iter().copied().filter_map(named).collect(),
    })
}

/// Its tables go by result identifiers. The order of a module's sections lets one pass fill them.
#[derive(Default)]
struct SpirvReader {
    names: FxHashMap<u32, String>,
    packed: Vec<u32>,
    constants: FxHashMap<u32, u64>,
    /// The size and the alignment of each type.
    layouts: FxHashMap<u32, (u64, u64)>,
    pointees: FxHashMap<u32, u32>,
    threads: FxHashMap<u32, u64>,
    kernels: Vec<u32>,
    variables: Vec<(u32, Option<u64>)>,
}

impl SpirvReader {
    fn read(&mut self, opcode: u32, operands: &[u32]) {
        match (opcode, operands) {
            (ENTRY_POINT, &[_, id, ref name @ ..]) => {
                self.kernels.push(id);
                self.names.insert(id, string(name));
            }
            (EXECUTION_MODE, &[id, MAX_WORKGROUP_SIZE, ref sides @ ..]) => {
                self.threads.insert(id, sides.iter().map(|&side| side.into()).fold(1, u64::saturating_mul));
            }
            (NAME, &[id, ref name @ ..]) => _ = self.names.entry(id).or_insert_with(|| string(name)),
            (DECORATE, &[id, LINKAGE_ATTRIBUTES, ref name @ ..]) => _ = self.names.insert(id, string(name)),
            (DECORATE, &[id, C_PACKED]) => self.packed.push(id),
            (CONSTANT, &[_, id, value] | &[_, id, value, 0]) => _ = self.constants.insert(id, value.into()),
            (VARIABLE, &[pointer, id, CROSS_WORKGROUP, ..]) => {
                let layout = self.pointees.get(&pointer).and_then(|pointee| self.layouts.get(pointee));
                self.variables.push((id, layout.map(|&(bytes, _)| bytes)));
            }
            (TYPE_POINTER, &[id, _, pointee]) => {
                self.pointees.insert(id, pointee);
                self.layouts.insert(id, (8, 8));
            }
            (_, &[id, ref rest @ ..]) => {
                self.layouts.extend(self.layout(opcode, id, rest).map(|it| (id, it)))
            }
            _ => {}
        }
    }

    fn layout(&self, opcode: u32, id: u32, operands: &[u32]) -> Option<(u64, u64)> {
        let natural = |bytes: u64| Some((bytes, bytes.max(1)));
        match (opcode, operands) {
            (TYPE_BOOL, _) => natural(1),
            (TYPE_INT | TYPE_FLOAT, &[bits, ..]) => natural(u64::from(bits).div_ceil(8)),
            (TYPE_VECTOR, &[element, lanes]) => {
                natural(self.layouts.get(&element)?.0.checked_mul(u64::from(lanes).next_power_of_two())?)
            }
            (TYPE_ARRAY, &[element, length]) => {
                let &(bytes, alignment) = self.layouts.get(&element)?;
                Some((bytes.checked_mul(*self.constants.get(&length)?)?, alignment))
            }
            (TYPE_STRUCT, members) => {
                let (mut end, mut widest, is_packed) = (0u64, 1, self.packed.contains(&id));
                for member in members {
                    let &(bytes, alignment) = self.layouts.get(member)?;
                    let alignment = if is_packed { 1 } else { alignment };
                    (end, widest) =
                        (end.checked_next_multiple_of(alignment)?.checked_add(bytes)?, widest.max(alignment));
                }
                Some((end.checked_next_multiple_of(widest)?, widest))
            }
            _ => None,
        }
    }
}

fn string(words: &[u32]) -> String {
    let bytes: Vec<_> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    to_text(&bytes).into_owned()
}
