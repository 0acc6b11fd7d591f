//! Splits bitcode that holds several modules, since LLVM's reader takes one.
//!
//! A split LTO unit has two modules and one string table. `ld -r` joins whole files, with padding
//! between them, which no reader of LLVM's takes apart. Only the top level of the bitstream matters
//! here: <https://llvm.org/docs/BitCodeFormat.html>.

const MAGIC: &[u8] = b"BC\xc0\xde";
/// Darwin's header, which has five words.
const WRAPPER_MAGIC: &[u8] = b"\xde\xc0\x17\x0b";
const WRAPPER_SIZE: usize = 20;

const MODULE_BLOCK: u32 = 8;
const IDENTIFICATION_BLOCK: u32 = 13;
const STRTAB_BLOCK: u32 = 23;

/// Each module as a file of its own. Damaged bitcode stays whole, for LLVM to name the damage.
pub fn modules(content: Vec<u8>) -> Vec<Vec<u8>> {
    match split(&content) {
        Some(modules) if modules.len() > 1 => modules.iter().map(|blocks| blocks.concat()).collect(),
        _ => vec![content],
    }
}

/// For each module, the parts of its file.
fn split(mut rest: &[u8]) -> Option<Vec<Vec<&[u8]>>> {
    let mut modules: Vec<Vec<&[u8]>> = Vec::new();
    let (mut identification, mut with_strtab) = (None, 0);
    while let Some(&first) = rest.first() {
        let size = if first == 0 {
            1
        } else if rest.starts_with(WRAPPER_MAGIC) {
            WRAPPER_SIZE
        } else if rest.starts_with(MAGIC) {
            with_strtab = modules.len();
            MAGIC.len()
        } else {
            let (id, block) = block_at(rest)?;
            match id {
                IDENTIFICATION_BLOCK => identification = Some(block),
                MODULE_BLOCK => modules
                    .push([Some(MAGIC), identification.take(), Some(block)].into_iter().flatten().collect()),
                STRTAB_BLOCK => {
                    modules[with_strtab..].iter_mut().for_each(|module| module.push(block));
                    with_strtab = modules.len();
                }
                _ => {}
            }
            block.len()
        };
        rest = rest.get(size..)?;
    }
    Some(modules)
}

/// A block starts with a word that has `ENTER_SUBBLOCK` and its id, and a word with its length.
fn block_at(bytes: &[u8]) -> Option<(u32, &[u8])> {
    const ENTER_SUBBLOCK: u32 = 1;
    let word = |index: usize| Some(u32::from_le_bytes(*bytes.get(4 * index..)?.first_chunk()?));
    let (header, words) = (word(0)?, word(1)? as usize);
    (header & 3 == ENTER_SUBBLOCK).then_some((header >> 2 & 0xff, bytes.get(..8 + 4 * words)?))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn block(id: u32, words: &[u32]) -> Vec<u8> {
        [1 | id << 2 | 3 << 10, words.len() as u32]
            .iter()
            .chain(words)
            .flat_map(|word| word.to_le_bytes())
            .collect()
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn joined_files_come_apart(
            files in vec((vec(vec(any::<u32>(), 0..5), 1..3), vec(any::<u32>(), 0..3), 0..9usize), 2..4),
        ) {
            let (mut joined, mut wanted) = (Vec::new(), Vec::new());
            for (bodies, strings, padding) in files {
                let strtab = block(STRTAB_BLOCK, &strings);
                joined.extend(MAGIC);
                for body in bodies {
                    let module = [block(IDENTIFICATION_BLOCK, &[7]), block(MODULE_BLOCK, &body)].concat();
                    wanted.push([MAGIC, &module, &strtab].concat());
                    joined.extend(module);
                }
                joined.extend([block(25, &[0]), strtab, vec![0; padding]].concat());
            }
            prop_assert_eq!(modules(joined), wanted);
        }
    }
}
