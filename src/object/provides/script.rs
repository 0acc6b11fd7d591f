//! A linker script, as far as it supplies symbols: its assignments, and the files that it names.
//! The syntax is at <https://sourceware.org/binutils/docs/ld/Scripts.html>.

#[derive(Default, PartialEq, Debug)]
pub(in crate::object) struct LinkerScript {
    pub symbols: Vec<String>,
    /// Paths, or libraries as `-lNAME`.
    pub files: Vec<String>,
    pub(super) search_folders: Vec<String>,
}

/// None if the text is no linker script.
pub fn parse(text: &str) -> Option<LinkerScript> {
    let tokens = tokens(text);
    let (mut script, mut has_command) = (LinkerScript::default(), false);
    for (index, &token) in tokens.iter().enumerate() {
        let arguments = || {
            let mut depth = 1;
            let inside = tokens[index + 2..].iter().take_while(move |&&token| {
                depth += i32::from(token == "(") - i32::from(token == ")");
                depth > 0 && !is_command(token)
            });
            inside
                .filter(|token| !matches!(**token, "(" | ")" | "," | "AS_NEEDED"))
                .map(|token| unquoted(token))
        };
        match (token, tokens.get(index + 1).copied()) {
            ("INPUT" | "GROUP" | "STARTUP", Some("(")) => script.files.extend(arguments()),
            ("SEARCH_DIR", Some("(")) => script.search_folders.extend(arguments()),
            ("INCLUDE", Some(file)) => script.files.push(unquoted(file)),
            ("SECTIONS" | "MEMORY" | "ENTRY" | "OUTPUT_FORMAT" | "OUTPUT_ARCH", Some("(" | "{")) => {}
            // The attributes of a memory region.
            ("ORIGIN" | "org" | "o" | "LENGTH" | "len" | "l", Some("=")) => continue,
            (name, Some("=")) if is_symbol(name) => script.symbols.push(unquoted(name)),
            _ => continue,
        }
        has_command = true;
    }
    has_command.then_some(script)
}

/// A list that is never closed ends at the next one, which keeps the time linear.
fn is_command(token: &str) -> bool {
    matches!(token, "INPUT" | "GROUP" | "STARTUP" | "SEARCH_DIR")
}

fn is_symbol(token: &str) -> bool {
    token != "." && token.starts_with(|c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '.' | '$' | '"'))
}

fn unquoted(token: &str) -> String {
    token.trim_matches('"').to_owned()
}

/// Words, quoted strings and punctuation, without comments.
fn tokens(mut rest: &str) -> Vec<&str> {
    let is_punctuation = |c: char| "(){},;=:".contains(c);
    let end_of = |text: &str, start: usize, end: &str| {
        text[start..].find(end).map_or(text.len(), |at| start + at + end.len())
    };
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (size, is_token) = match first {
            _ if first.is_whitespace() => (first.len_utf8(), false),
            _ if rest.starts_with("/*") => (end_of(rest, 2, "*/"), false),
            '#' => (end_of(rest, 1, "\n"), false),
            '"' => (end_of(rest, 1, "\""), true),
            _ if rest.starts_with("==") => (2, true),
            // A path that starts with `=` is below the sysroot.
            _ if is_punctuation(first) && !rest.starts_with("=/") => (1, true),
            _ => {
                let mut later = rest.char_indices().skip(1);
                let end = later.find(|&(_, c)| c.is_whitespace() || is_punctuation(c));
                (end.map_or(rest.len(), |(at, _)| at), true)
            }
        };
        let (token, after) = rest.split_at(size);
        tokens.extend(is_token.then_some(token));
        rest = after;
    }
    tokens
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::parse;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn assignments_define_and_nothing_else_does(
            statements in vec(
                (
                    "_[a-z0-9_]{1,8}",
                    select(&["PROVIDE(@ = 0x40);", "@=.;", "PROVIDE_HIDDEN ( \"@\" = other );", "SECTIONS { .a : { @ = ALIGN(4); } =0xff }"]),
                    select(&["", "/* gone = 1; */", "ASSERT(a == b, \"c = d\");", ". = 4; e += 1;", "MEMORY { R (rx) : ORIGIN = 0, LENGTH = 1K }"]),
                ),
                1..5,
            ),
        ) {
            let lines = statements.iter().map(|(name, form, filler)| format!("{}\r\n{filler} ", form.replace('@', name)));
            let script = parse(&lines.collect::<String>()).unwrap();
            prop_assert_eq!(script.symbols, statements.into_iter().map(|(name, ..)| name).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_library_that_is_a_script_names_its_files() {
        let script =
            parse("OUTPUT_FORMAT(elf64-x86-64)\nGROUP ( /lib/libc.so.6, AS_NEEDED ( ld.so ) -lgcc )")
                .unwrap();
        assert_eq!(script.files, ["/lib/libc.so.6", "ld.so", "-lgcc"]);
    }

    #[test]
    fn other_text_is_no_script() {
        assert_eq!(parse("memcpy, memset"), None);
    }
}
