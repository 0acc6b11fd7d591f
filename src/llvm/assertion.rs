//! Finds the message of a failed assertion, behind the path and the C++ signature that precede it.

const ASSERTION: &str = "assertion failed";
const UNREACHABLE: &str = "UNREACHABLE executed";

/// What a failed `assert` or an `llvm_unreachable` said, and where.
pub fn find(output: &str) -> Option<String> {
    let mut previous = "";
    for line in output.lines() {
        if let Some(found) = assertion(line).or_else(|| unreachable(previous, line)) {
            return Some(found);
        }
        previous = line;
    }
    None
}

/// From glibc's ``PROGRAM: FILE:LINE: SIGNATURE: Assertion `CONDITION' failed.``, or from
/// libstdc++'s, which names no program and opens with another quote.
fn assertion(line: &str) -> Option<String> {
    let (origin, condition) = line.strip_suffix("' failed.")?.split_once(": Assertion ")?;
    let condition = condition.strip_prefix(['`', '\''])?;
    let place = origin.split(": ").find_map(place)?;
    Some(format!("{ASSERTION}: {} ({place})", message(condition).as_deref().unwrap_or(condition)))
}

/// `llvm_unreachable` prints its message on the line before.
fn unreachable(previous: &str, line: &str) -> Option<String> {
    let rest = line.strip_prefix(UNREACHABLE)?;
    let place = rest.strip_prefix(" at ").and_then(|at| place(at.trim_end_matches('!')));
    let place = place.map(|place| format!(" ({place})")).unwrap_or_default();
    let colon = if previous.is_empty() { "" } else { ": " };
    Some(format!("{UNREACHABLE}{colon}{previous}{place}"))
}

/// `FILE:LINE` without its folders.
fn place(text: &str) -> Option<&str> {
    text.rsplit_once(':')?.1.parse::<u32>().ok()?;
    text.rsplit('/').next()
}

/// The text of `CONDITION && "text"`, which may be written as several literals.
fn message(condition: &str) -> Option<String> {
    let literals = |start: usize| {
        let rest = condition[start..].trim_start_matches('&').trim().trim_end_matches(')');
        // A shell reads a C string literal as C does, but for the escapes of control characters.
        (rest.starts_with('"') && rest.ends_with('"')).then(|| shlex::split(rest))?
    };
    condition.match_indices("&&").find_map(|(start, _)| literals(start)).map(|parts| parts.concat())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::find;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn the_message_is_found_behind_any_path_and_signature(
            folder in "(/my trees/llvm:19){0,30}",
            signature in select(&["void f()", "decltype(auto) llvm::cast(From *) [To = llvm::A, From = B]"]),
            condition in select(&["X", "(A && B) || C", "isa<To>(V) && N != '\"'"]),
            parts in prop::collection::vec(
                select(&["Can't ", "A && B ", "cast<Ty>() ", "\"quoted\" ", "error: 100% ", "(see above) "]),
                1..4,
            ),
        ) {
            let literals = parts.iter().map(|part| format!("{part:?}")).collect::<Vec<_>>().join(" ");
            let failure = format!("{signature}: Assertion `{condition} && {literals}' failed.");
            let output = format!("noise\nllc: {folder}/DAG.cpp:42: {failure}\nStack dump:");
            prop_assert_eq!(find(&output), Some(format!("assertion failed: {} (DAG.cpp:42)", parts.concat())));
        }
    }

    #[test]
    fn without_a_message_the_condition_stands() {
        let glibc = "opt: /src/Use.cpp:7: void f(): Assertion `Name == \"x\"' failed.";
        assert_eq!(find(glibc).unwrap(), "assertion failed: Name == \"x\" (Use.cpp:7)");
        let library =
            "/usr/include/c++/12/optional:477: _Tp &get(): Assertion 'this->_M_is_engaged()' failed.";
        assert_eq!(find(library).unwrap(), "assertion failed: this->_M_is_engaged() (optional:477)");
    }

    #[test]
    fn unreachable_code_gives_the_line_before() {
        let output = "t3: i8 = add\nDo not know how!\nUNREACHABLE executed at /src/Legalize.cpp:90!\n";
        assert_eq!(find(output).unwrap(), "UNREACHABLE executed: Do not know how! (Legalize.cpp:90)");
        assert_eq!(find("UNREACHABLE executed!").unwrap(), "UNREACHABLE executed");
    }

    #[test]
    fn other_output_has_none() {
        assert_eq!(find("error: couldn't allocate 'Assertion' failed."), None);
    }
}
