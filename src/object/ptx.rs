//! The declarations in PTX, and the names that each mentions. It does not read instructions.

use std::iter::Peekable;

use bstr::ByteSlice;

#[derive(Default, PartialEq, Debug)]
pub struct PtxModule<'t> {
    /// 81 for version 8.1.
    pub version: Option<u32>,
    pub target: &'t str,
    pub declarations: Vec<PtxDeclaration<'t>>,
}

#[derive(Default, PartialEq, Debug)]
pub struct PtxDeclaration<'t> {
    pub name: &'t str,
    /// `.entry`, `.func`, or a variable's state space such as `.global`.
    pub kind: &'t str,
    /// `.visible`, `.extern`, `.weak`, `.common`, or empty.
    pub linkage: &'t str,
    pub is_defined: bool,
    pub bytes: Option<u64>,
    /// Whether it has an initial value other than zero.
    pub has_content: bool,
    pub parameter_bytes: Vec<u64>,
    pub most_threads: Option<u64>,
    /// The identifiers in its body or its initial value, each with whether a `call` has it.
    pub mentions: Vec<(&'t str, bool)>,
}

/// PTX must start with its version, after any comments.
pub fn is_ptx(content: &[u8]) -> bool {
    PtxTokens(content).next() == Some(".version")
}

/// The error says what is damaged.
pub fn parse(content: &[u8]) -> Result<PtxModule<'_>, &'static str> {
    let mut parser = PtxParser { tokens: PtxTokens(content).peekable(), module: PtxModule::default() };
    let mut linkage = "";
    while let Some(token) = parser.tokens.next() {
        match token {
            ".version" => parser.module.version = parser.take()?.replace('.', "").parse().ok(),
            ".target" => parser.module.target = parser.take()?,
            ".visible" | ".extern" | ".weak" | ".common" => linkage = token,
            ".entry" | ".func" => parser.function(token, std::mem::take(&mut linkage))?,
            ".global" | ".const" | ".shared" => parser.variables(token, std::mem::take(&mut linkage))?,
            ".alias" => parser.alias()?,
            // A section of debug information.
            "{" => while parser.take()? != "}" {},
            _ => {}
        }
    }
    Ok(parser.module)
}

/// Words, directives, strings and single marks.
struct PtxTokens<'t>(&'t [u8]);

impl<'t> Iterator for PtxTokens<'t> {
    type Item = &'t str;

    fn next(&mut self) -> Option<&'t str> {
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$%".contains(byte);
        loop {
            let rest = self.0.trim_ascii_start().trim_start_with(|mark| matches!(mark, '\0' | '\u{feff}'));
            let past = |end: &str| rest[1..].find(end).map_or(rest.len(), |place| 1 + place + end.len());
            let length = match rest {
                [] => return None,
                [b'/', b'/', ..] => past("\n"),
                [b'/', b'*', ..] => past("*/"),
                [b'"', ..] => past("\""),
                [b'0'..=b'9', ..] => {
                    rest.iter().take_while(|byte| is_in_word(byte) || **byte == b'.').count()
                }
                [first, more @ ..] if *first == b'.' || is_in_word(first) => {
                    1 + more.iter().take_while(|byte| is_in_word(byte)).count()
                }
                _ => 1,
            };
            let token;
            (token, self.0) = rest.split_at(length);
            if !matches!(token, [b'/', b'/' | b'*', ..] | [b'"', ..] | [..=b' ']) {
                return Some(str::from_utf8(token).unwrap_or_default());
            }
        }
    }
}

fn is_identifier(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || "_$".contains(first))
}

fn number(token: &str) -> Option<u64> {
    token.strip_prefix("0x").map_or_else(|| token.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok())
}

/// What a directive such as `.u32` or `.v4` multiplies a variable's size by.
fn size_factor(directive: &str) -> Option<u64> {
    let (letter, count) = directive.strip_prefix('.')?.split_at_checked(1)?;
    match letter {
        "b" | "f" | "s" | "u" => Some(count.parse::<u64>().ok()? / 8),
        "v" => count.parse().ok(),
        _ => None,
    }
}

struct PtxParser<'t> {
    tokens: Peekable<PtxTokens<'t>>,
    module: PtxModule<'t>,
}

impl<'t> PtxParser<'t> {
    fn take(&mut self) -> Result<&'t str, &'static str> {
        self.tokens.next().ok_or("it ends inside a declaration")
    }

    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    /// Reads up to the next name, and gives it with the size of the type before it.
    fn typed_name(&mut self) -> Result<(&'t str, Option<u64>), &'static str> {
        let mut bytes: Option<u64> = None;
        loop {
            match self.take()? {
                name if is_identifier(name) => return Ok((name, bytes)),
                "(" => while self.take()? != ")" {},
                token => bytes = size_factor(token).map(|it| it.saturating_mul(bytes.unwrap_or(1))).or(bytes),
            }
        }
    }

    /// The size of an array with the lengths that follow. None if one is left open.
    fn with_lengths(&mut self, mut bytes: Option<u64>) -> Option<u64> {
        while self.takes("[") {
            let length = self.tokens.next_if(|&token| token != "]").and_then(number);
            bytes = bytes.zip(length).map(|(bytes, length)| bytes.saturating_mul(length));
            self.takes("]");
        }
        bytes
    }

    fn variables(&mut self, kind: &'t str, linkage: &'t str) -> Result<(), &'static str> {
        let (mut name, element_bytes) = self.typed_name()?;
        loop {
            let (bytes, is_defined) = (self.with_lengths(element_bytes), linkage != ".extern");
            let mut variable =
                PtxDeclaration { name, kind, linkage, is_defined, bytes, ..Default::default() };
            let mut depth = 0usize;
            let end = loop {
                match self.take()? {
                    "{" => depth += 1,
                    "}" => depth = depth.saturating_sub(1),
                    end @ (";" | ",") if depth == 0 => break end,
                    "," | "=" | "0" | "0f00000000" | "0d0000000000000000" => {}
                    token => {
                        variable.has_content = true;
                        variable.mentions.extend(is_identifier(token).then_some((token, false)));
                    }
                }
            };
            self.module.declarations.push(variable);
            if end == ";" {
                return Ok(());
            }
            name = self.take()?;
        }
    }

    fn function(&mut self, kind: &'t str, linkage: &'t str) -> Result<(), &'static str> {
        let mut function = PtxDeclaration { name: self.typed_name()?.0, kind, linkage, ..Default::default() };
        while !function.is_defined {
            match self.take()? {
                ".param" => {
                    let (_, bytes) = self.typed_name()?;
                    function.parameter_bytes.push(self.with_lengths(bytes).unwrap_or(0));
                }
                ".maxntid" | ".reqntid" => {
                    let mut threads = number(self.take()?);
                    while self.takes(",") {
                        threads =
                            threads.zip(number(self.take()?)).map(|(some, side)| some.saturating_mul(side));
                    }
                    function.most_threads = threads;
                }
                ".pragma" => _ = self.takes(";"),
                ";" => break,
                "{" => (function.is_defined, function.mentions) = (true, self.body()?),
                _ => {}
            }
        }
        self.module.declarations.push(function);
        Ok(())
    }

    fn body(&mut self) -> Result<Vec<(&'t str, bool)>, &'static str> {
        let (mut mentions, mut depth, mut instruction) = (Vec::new(), 1usize, None);
        while depth > 0 {
            match self.take()? {
                "{" => depth += 1,
                "}" => depth -= 1,
                ";" | ":" => instruction = None,
                // This one ends with its line, and names no variable.
                ".loc" => while self.tokens.next_if(|&token| is_part_of_location(token)).is_some() {},
                "@" => _ = (self.takes("!"), self.take()?),
                // Compilers declare a variable inside the one function that uses it.
                ".shared" if instruction.is_none() => self.variables(".shared", "")?,
                token if is_identifier(token) => match instruction {
                    Some(opcode) => mentions.push((token, opcode == "call")),
                    None => instruction = Some(token),
                },
                _ => {}
            }
        }
        mentions.sort_unstable();
        mentions.dedup();
        Ok(mentions)
    }

    fn alias(&mut self) -> Result<(), &'static str> {
        let (name, _, function) = (self.take()?, self.take()?, self.take()?);
        let declaration = self.module.declarations.iter_mut().rfind(|known| known.name == name);
        declaration.into_iter().for_each(|it| (it.is_defined, it.mentions) = (true, vec![(function, true)]));
        Ok(())
    }
}

fn is_part_of_location(token: &str) -> bool {
    number(token).is_some()
        || token.starts_with("$L__info")
        || matches!(token, "," | "+" | "function_name" | "inlined_at")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn space_and_comments_change_nothing(
            gaps in prop::collection::vec("( |\t|\r\n| // \\{ .entry x\n| /\\* ; \\} \\*/ ){1,3}", 80),
            length in 1..5000u64,
            threads in 1..32u64,
        ) {
            let text = format!(
                ".version 8.1 .target sm_90 .visible .const .align 4 .v2 .u32 table [ {length} ] = {{ 0 , 7 }} ; \
                 .extern .func ( .param .b32 result ) helper ( ) ; \
                 .weak .entry work ( .param .u64 out , .param .align 8 .b8 step [ 24 ] ) .maxntid {threads} , 2 {{ \
                 .loc 1 2 3 .shared .f64 tile [ 4 ] ; ld.shared.f64 %fd1 , [ tile ] ; @ %p1 call.uni helper ; }}"
            );
            let spread: String = text.split(' ').zip(gaps.iter().cycle()).flat_map(|(word, gap)| [gap, word]).collect();
            prop_assert!(is_ptx(spread.as_bytes()));
            let module = parse(spread.as_bytes()).unwrap();
            prop_assert_eq!((module.version, module.target), (Some(81), "sm_90"));
            let [table, helper, tile, work] = &module.declarations[..] else { panic!("{module:?}") };
            prop_assert_eq!((table.name, table.bytes, table.has_content), ("table", Some(8 * length), true));
            prop_assert_eq!((helper.name, helper.is_defined), ("helper", false));
            prop_assert_eq!((tile.kind, tile.bytes), (".shared", Some(32)));
            prop_assert_eq!((work.linkage, work.most_threads), (".weak", Some(2 * threads)));
            prop_assert_eq!(&work.parameter_bytes, &[8, 24]);
            prop_assert_eq!(&work.mentions, &[("helper", true), ("tile", false)]);
        }

        #[test]
        fn a_body_that_is_cut_short_is_refused(start in "(\\{|;|/\\*|\"|é|x|\\.shared| ){0,9}") {
            let text = format!(".version 8.0 .entry work() {{ {start}");
            prop_assert!(parse(text.as_bytes()).is_err());
        }
    }
}
