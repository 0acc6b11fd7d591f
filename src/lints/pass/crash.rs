use serde::{Deserialize, Serialize};

use crate::report::{Finding, Site, Trace, quoted, text};

lint! {
    /// A pass that crashes, asserts or reports a fatal error under `--passes` or `-O`.
    ///
    /// The finding names the pass and the function that it was working on. Its notes list what
    /// irlint knows of that function, `libcall-idiom` included. The module is not linted further.
    ///
    /// ## Example
    ///
    /// `libfaulty.so` is the plugin in `ir-tests/faulty`, whose `crash` pass does just that.
    ///
    /// `ok.ll`:
    /// ```llvm
    /// define void @work() {
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint --load-pass-plugin=./libfaulty.so --passes='function(crash<work>)' ok.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Report it to the pass's authors, with the test that `--reproducer=DIR` writes.
    "pass-crash", Error, []
}

/// What a worker knew when it died.
#[derive(Serialize, Deserialize)]
pub struct Wreck {
    pub pass: String,
    pub site: Site,
    pub hazards: Vec<Finding>,
}

pub fn finding(wreck: Wreck, reason: &str) -> Finding {
    let unit = wreck.site.function.as_deref().map_or("the module".to_owned(), quoted);
    let mut finding = Finding::new(format!("the pass `{}` fails on {unit}: {reason}", wreck.pass));
    finding.symbol.clone_from(&wreck.site.function);
    for hazard in &wreck.hazards {
        let place = hazard.site.position.as_ref().map(|_| format!("{}: ", text::place(hazard)));
        finding = finding.note(format!("{}{} [{}]", place.unwrap_or_default(), hazard.message, hazard.lint));
    }
    finding
        .at(wreck.site)
        .blame(Some(wreck.pass))
        .trace(Trace::Settled)
        .help("report it with the test that `--reproducer=DIR` writes")
}
