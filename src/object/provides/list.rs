//! A list of names. Each line is either a line of `nm`'s output, or names between white space.

/// None if the text has the punctuation of a linker script. `#` starts a comment.
pub fn names(text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for line in text.split(['\n', '\r']) {
        let words: Vec<_> = line.split_whitespace().collect();
        let supplied = match nm_entry(&words) {
            // Capitals are global, and so are a unique symbol and an ifunc. `U` is undefined, and `N` is for debuggers.
            Some((letter, name))
                if matches!(letter, 'A'..='Z' | 'u' | 'i') && !matches!(letter, 'U' | 'N') =>
            {
                vec![name]
            }
            Some(_) => continue,
            // The heading of an archive's member.
            None if (line.trim_end().ends_with(':') && !line.contains('#'))
                || line.ends_with(": no symbols") =>
            {
                continue;
            }
            None => {
                let line = line.split('#').next().unwrap_or_default();
                if line.contains(['(', ',', ';', '{', '=']) {
                    return None;
                }
                line.split_whitespace().collect()
            }
        };
        for name in supplied {
            // After the `@` comes a version, or on Windows a size that is part of the name.
            names.extend(name.split_once('@').map(|(plain, _)| plain.to_owned()));
            names.push(name.to_owned());
        }
    }
    Some(names)
}

/// The type letter and the name, from `[FILE:] [ADDRESS [SIZE]] LETTER NAME` or from POSIX's
/// `[FILE:] NAME LETTER [ADDRESS [SIZE]]`.
fn nm_entry<'a>(words: &[&'a str]) -> Option<(char, &'a str)> {
    let letter =
        |word: &str| word.parse().ok().filter(|&c: &char| "AaBbCcDdGgIiNnpRrSsTtUuVvWw?".contains(c));
    // Bitcode has no addresses, and GNU's `nm -A` joins the file's name to the address.
    let is_number = |word: &&str| {
        let digits = word.rsplit(':').next().unwrap_or_default();
        !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_hexdigit() || digit == b'-')
    };
    let words = match words {
        [file, rest @ ..] if file.ends_with(':') => rest,
        _ => words,
    };
    let numbers = words.iter().take_while(|word| word.len() >= 4 && is_number(word)).count();
    match (&words[numbers..], words) {
        // A demangled name may have spaces.
        ([kind, name, rest @ ..], _)
            if let Some(kind) = letter(kind)
                && (numbers > 0 || rest.is_empty() || matches!(kind, 'U' | 'w' | 'v')) =>
        {
            Some((kind, name))
        }
        (_, [name, kind, rest @ ..]) if rest.len() <= 2 && rest.iter().all(is_number) => {
            Some((letter(kind)?, name))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::names;

    const NAME: &str = "[g-z_][a-z0-9_]{1,8}";

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_list_reads_the_same_however_it_is_saved(
            entries in vec((NAME, select(&["\n", "\r\n", " ", "\t\n\n", " # a (remark)\r\n", "#\r", " # from:\n"])), 0..6),
        ) {
            let text: String = entries.iter().map(|(name, end)| format!("{name}{end}")).collect();
            prop_assert_eq!(names(&text), Some(entries.into_iter().map(|(name, _)| name).collect()));
        }

        #[test]
        fn only_the_global_definitions_of_nm_count(
            entries in vec((NAME, select(&["T", "W", "D", "i", "U", "w", "t", "b"]), select(&["", "@@V_1.0"])), 1..6),
            form in 0..6usize,
        ) {
            let mut text = String::from("\nlib.a[f.o]:\n");
            for (name, letter, version) in &entries {
                let address = if ["U", "w"].contains(letter) { "        " } else { "00001a2b" };
                text += &[
                    format!("{address} {letter} {name}{version}\n"),
                    format!("{address} {address} {letter} {name}{version}\n"),
                    format!("lib.a:f.o:{address} {letter} {name}{version}\n"),
                    format!("lib.a:f.o: {address} {letter} {name}{version}\r\n"),
                    format!("{name}{version} {letter} 1a 0\n"),
                    format!("-------- {letter} {name}{version}\n"),
                ][form];
            }
            let found: Vec<_> = names(&text).unwrap().into_iter().filter(|name| !name.contains('@')).collect();
            let defined = entries.into_iter().filter(|(_, letter, _)| "TWDi".contains(letter));
            prop_assert_eq!(found, defined.map(|(name, ..)| name).collect::<Vec<_>>());
        }
    }
}
