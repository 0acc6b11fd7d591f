//! A linker script, as far as it decides which symbols exist and which sections stay.
//! The syntax is at <https://sourceware.org/binutils/docs/ld/Scripts.html>.

#[derive(Default, PartialEq, Debug)]
pub struct LinkerScript {
    /// Those that it assigns or provides.
    pub symbols: Vec<String>,
    /// Each assignment of one symbol to another, apart from those in `PROVIDE`.
    pub aliases: Vec<(String, String)>,
    /// The symbols in `EXTERN`, and in the expressions that it assigns.
    pub references: Vec<String>,
    pub entry: Option<String>,
    /// Paths, or libraries as `-lNAME`.
    pub files: Vec<String>,
    pub search_folders: Vec<String>,
    /// The patterns of the input sections in `KEEP`, and in `/DISCARD/`.
    pub kept: Vec<SectionPattern>,
    pub discarded: Vec<SectionPattern>,
}

#[derive(Clone, PartialEq, Debug)]
pub struct SectionPattern {
    pub file: String,
    pub section: String,
}

/// None if the text is no linker script.
pub fn parse(text: &str) -> Option<LinkerScript> {
    let tokens = tokens(text);
    let (mut script, mut has_command) = (LinkerScript::default(), false);
    for (index, &token) in tokens.iter().enumerate() {
        let rest = || &tokens[index + 2..];
        let arguments = || {
            let words =
                inside(rest()).iter().filter(|token| !matches!(**token, "(" | ")" | "," | "AS_NEEDED"));
            words.map(|token| unquoted(token))
        };
        match (token, tokens.get(index + 1).copied()) {
            ("INPUT" | "GROUP" | "STARTUP", Some("(")) => script.files.extend(arguments()),
            ("SEARCH_DIR", Some("(")) => script.search_folders.extend(arguments()),
            ("EXTERN", Some("(")) => script.references.extend(arguments()),
            ("ENTRY", Some("(")) => script.entry = arguments().next(),
            ("KEEP", Some("(")) => script.kept.extend(section_patterns(inside(rest()))),
            ("/DISCARD/", Some(":")) => {
                let end = rest().iter().position(|token| matches!(*token, "}" | "/DISCARD/"));
                script.discarded.extend(section_patterns(&rest()[..end.unwrap_or_default()]));
            }
            ("INCLUDE", Some(file)) => script.files.push(unquoted(file)),
            ("SECTIONS" | "MEMORY" | "OUTPUT_FORMAT" | "OUTPUT_ARCH", Some("(" | "{")) => {}
            // The attributes of a memory region.
            ("ORIGIN" | "org" | "o" | "LENGTH" | "len" | "l", Some("=")) => continue,
            (name, Some("=")) if is_symbol(name) => {
                script.assign(name, rest(), tokens[..index].last() == Some(&"("));
            }
            _ => continue,
        }
        has_command = true;
    }
    has_command.then_some(script)
}

impl LinkerScript {
    fn assign(&mut self, name: &str, rest: &[&str], is_provided: bool) {
        self.symbols.push(unquoted(name));
        let end = rest.iter().position(|token| matches!(*token, ";" | "=")).unwrap_or(rest.len());
        let expression = &rest[..end];
        self.references
            .extend(expression.iter().filter(|token| is_symbol(token)).map(|token| unquoted(token)));
        if let ([target], false) = (expression, is_provided)
            && is_symbol(target)
        {
            self.aliases.push((unquoted(name), unquoted(target)));
        }
    }
}

/// The tokens up to the parenthesis that closes one before them.
fn inside<'t, 's>(tokens: &'t [&'s str]) -> &'t [&'s str] {
    let mut depth = 1;
    let end = tokens.iter().position(|&token| {
        depth += i32::from(token == "(") - i32::from(token == ")");
        depth == 0 || is_command(token)
    });
    &tokens[..end.unwrap_or(tokens.len())]
}

/// Of descriptions such as `*crt0.o(.text SORT(.init.*))`. What `EXCLUDE_FILE` leaves out is not.
fn section_patterns(tokens: &[&str]) -> Vec<SectionPattern> {
    let (mut patterns, mut file, mut open) = (Vec::new(), "*", Vec::new());
    for (index, &token) in tokens.iter().enumerate() {
        let opens = tokens.get(index + 1) == Some(&"(");
        match token {
            "(" => open.push(index.checked_sub(1).map_or("", |before| tokens[before])),
            ")" => drop(open.pop()),
            _ if opens && open.is_empty() && token.contains(['*', '.']) => file = token,
            _ if opens || open.is_empty() || open.last() == Some(&"EXCLUDE_FILE") => {}
            _ => patterns.push(SectionPattern { file: unquoted(file), section: unquoted(token) }),
        }
    }
    patterns
}

/// A list that is never closed ends at the next one, which keeps the time linear.
fn is_command(token: &str) -> bool {
    matches!(token, "INPUT" | "GROUP" | "STARTUP" | "SEARCH_DIR" | "EXTERN" | "ENTRY" | "KEEP")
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
    fn roots_and_section_patterns_are_read() {
        let script = parse(
            "ENTRY(reset) EXTERN(a b) memcpy = fast_copy; PROVIDE(nmi = idle);
             SECTIONS { .text : { KEEP(*(.vectors)) KEEP (*crt0.o(EXCLUDE_FILE(x.o) SORT(.init.*))) *(.text) }
                        /DISCARD/ : { *(.exit.text .note*) } }",
        )
        .unwrap();
        let shown = |patterns: &[super::SectionPattern]| {
            patterns.iter().map(|pattern| format!("{} {}", pattern.file, pattern.section)).collect::<Vec<_>>()
        };
        assert_eq!(script.entry.unwrap(), "reset");
        assert_eq!(script.references, ["a", "b", "fast_copy", "idle"]);
        assert_eq!(script.aliases, [("memcpy".to_owned(), "fast_copy".to_owned())]);
        assert_eq!(shown(&script.kept), ["* .vectors", "*crt0.o .init.*"]);
        assert_eq!(shown(&script.discarded), ["* .exit.text", "* .note*"]);
    }

    #[test]
    fn other_text_is_no_script() {
        assert_eq!(parse("memcpy, memset"), None);
    }
}
