//! What assembly text seems to tell the assembler. This only picks suspects: the assembler judges them.

use super::labels;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub enum AssemblyName<'t> {
    Macro(&'t str),
    /// A label, or a constant that may be defined only once.
    Symbol(&'t str),
}

impl<'t> AssemblyName<'t> {
    pub fn text(self) -> &'t str {
        let (Self::Macro(name) | Self::Symbol(name)) = self;
        name
    }
}

/// One statement that the assembler is sure to come to.
struct Statement<'t> {
    text: &'t str,
    /// The first word after any labels.
    directive: &'t str,
    operands: &'t str,
}

impl<'t> Statement<'t> {
    fn name(&self) -> &'t str {
        self.operands.split([',', ' ', '\t']).next().unwrap_or_default().trim_matches('"')
    }
}

/// It leaves out what stands under a condition, or in the body of a macro or a loop.
fn statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let mut depth = 0usize;
    text.split(['\n', ';']).filter_map(move |text| {
        let mut rest = text.trim();
        while let Some((_, after)) = rest.split_once(':').filter(|(label, _)| !label.contains([' ', '\t'])) {
            rest = after.trim_start();
        }
        let (directive, operands) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
        let is_sure = depth == 0;
        match directive {
            ".macro" | ".rept" | ".irp" | ".irpc" => depth += 1,
            ".endm" | ".endmacro" | ".endr" | ".endif" => depth = depth.saturating_sub(1),
            _ => depth += usize::from(directive.starts_with(".if")),
        }
        is_sure.then(|| Statement { text, directive, operands: operands.trim_start() })
    })
}

/// The names that stay defined after the text, once for each definition.
pub fn lasting_names(text: &str) -> Vec<AssemblyName<'_>> {
    let mut names = Vec::new();
    for statement in statements(text) {
        names.extend(labels(statement.text).map(AssemblyName::Symbol));
        match (statement.directive, statement.name()) {
            // An operand, such as `${:uid}`, makes each copy's name another.
            (_, name) if name.contains("${") => {}
            (".macro", name) => names.push(AssemblyName::Macro(name)),
            (".equiv", name) => names.push(AssemblyName::Symbol(name)),
            (".purgem", name) => names.retain(|known| *known != AssemblyName::Macro(name)),
            _ => {}
        }
    }
    names
}

pub fn weak_names(text: &str) -> impl Iterator<Item = &str> {
    let is_weak = |statement: &Statement| matches!(statement.directive, ".weak" | ".weak_definition");
    statements(text).filter(is_weak).flat_map(|statement| statement.operands.split(',').map(str::trim))
}

/// Each ELF section that the text gives flags to, with those flags in their alphabetical order.
pub fn section_flags(text: &str) -> impl Iterator<Item = (&str, String)> {
    let is_section = |statement: &Statement| matches!(statement.directive, ".section" | ".pushsection");
    statements(text).filter(is_section).filter_map(|statement| {
        let mut operands = statement.operands.split(',').map(str::trim).skip(1);
        let mut flags = Vec::from_iter(operands.next()?.strip_prefix('"')?.split('"').next()?.chars());
        flags.sort_unstable();
        // A group, a linked symbol or `unique` makes it another section of the same name.
        let is_apart =
            flags.iter().any(|flag| "Go?".contains(*flag)) || statement.operands.contains("unique,");
        let rest = operands.flat_map(|operand| [",", operand.trim_start_matches(['@', '%'])]);
        let flags = format!("\"{}\"{}", String::from_iter(flags), String::from_iter(rest));
        (!is_apart).then(|| (statement.name(), flags.trim_end_matches(",progbits").to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn only_sure_and_lasting_definitions_count(
            pieces in prop::collection::vec((0..7usize, "[a-z]{2,5}", select(&["\n", "; ", "\r\n\t"])), 0..6),
        ) {
            let (mut text, mut wanted) = (String::new(), Vec::new());
            let names: Vec<_> = pieces.iter().enumerate().map(|(index, (_, name, _))| format!("{name}{index}")).collect();
            for ((kind, _, end), name) in pieces.iter().zip(&names) {
                let (piece, defines) = [
                    (".macro N a, b|inner: nop|.endm", Some(AssemblyName::Macro(name))),
                    ("N: mov %fs:8, %rax", Some(AssemblyName::Symbol(name))),
                    (".equiv N, 4", Some(AssemblyName::Symbol(name))),
                    (".macro N|.endm|N|.purgem N", None),
                    (".ifndef N|.macro N|.endm|N: nop|.endif", None),
                    (".macro N${:uid}|.endm", None),
                    (".set N, 1", None),
                ][*kind];
                text += &(piece.replace('N', name).replace('|', end) + end);
                wanted.extend(defines);
            }
            prop_assert_eq!(lasting_names(&text), wanted);
        }
    }

    #[test]
    fn spellings_of_the_same_flags_are_equal() {
        let text = ".section k,\"aw\",@progbits\n.pushsection \"k\", \"wa\"\n.section k\n.section k,\"aG\",@progbits,g";
        let same = ("k", "\"aw\"".to_owned());
        assert_eq!(Vec::from_iter(section_flags(text)), [same.clone(), same]);
    }
}
