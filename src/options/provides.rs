//! `--provides`: the symbols that an object, an archive, a shared library or a list supplies.

use std::path::Path;

use crate::input::{self, native};
use crate::llvm::objects::{FileKind, archive_members, file_kind};
use crate::llvm::{Context, OwnedModule, isolate};

pub fn read(path: &Path) -> Result<Vec<String>, String> {
    let content = input::read_file(path).map_err(|error| error.to_string())?;
    match file_kind(&content) {
        FileKind::Other => names(&content),
        FileKind::Archive => {
            let members = archive_members(&content, path)?.into_iter();
            let each = members
                .map(|(name, member)| definitions(&member).map_err(|problem| format!("{name}: {problem}")));
            Ok(each.collect::<Result<Vec<_>, _>>()?.concat())
        }
        _ => definitions(&content),
    }
}

fn definitions(content: &[u8]) -> Result<Vec<String>, String> {
    match file_kind(content) {
        FileKind::Native => Ok(native::symbols(content)?.defined),
        FileKind::Bitcode => isolate::run(0, |_| {
            let context = Context::create();
            let module = OwnedModule::parse(&context, content, "", |_| None)?;
            let exported = module.view().globals().filter(|global| global.is_emitted() && !global.is_local());
            Ok(exported.map(|global| global.link_name()).collect())
        })
        .map_err(|crash| crash.reason())?,
        _ => Ok(Vec::new()),
    }
}

/// Names between white space. `#` starts a comment.
fn names(content: &[u8]) -> Result<Vec<String>, String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(content);
    if malformed || text.contains('\0') {
        return Err("neither an object, an archive, a library nor a list of names in UTF-8".to_owned());
    }
    let words: Vec<_> = text
        .split(['\n', '\r'])
        .flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace())
        .collect();
    if words.iter().any(|word| word.contains(['(', ',', ';'])) {
        return Err("not a list of names; for a linker script such as libc.so, give the files that it names"
            .to_owned());
    }
    Ok(words.into_iter().map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_list_reads_the_same_however_it_is_saved() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let name =
                |random: &mut fastrand::Rng| (0..random.usize(1..9)).map(|_| random.alphanumeric()).collect();
            let wanted: Vec<String> = (0..random.usize(..6)).map(|_| name(&mut random)).collect();
            let mut text = String::from(if random.bool() { "\u{feff}" } else { "" });
            for name in &wanted {
                text += name;
                text += random.choice(["\n", "\r\n", " ", "\t\n\n", " # a (remark)\r\n", "#\r"]).unwrap();
            }
            assert_eq!(names(text.as_bytes()).unwrap(), wanted);
        }
    }

    #[test]
    fn a_linker_script_is_refused() {
        assert!(names(b"GROUP ( /lib/libc.so.6 )").unwrap_err().contains("linker script"));
    }
}
