//! Writes shrunk modules as a test for lit.

use std::path::Path;
use std::{fs, io};

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::Subject;
use super::reduce::Reducer;
use crate::model::{Finding, Level, escape};

pub(super) struct TestFolder<'a> {
    path: &'a Path,
    /// How many tests have had each name.
    names: FxHashMap<String, usize>,
    reducer: Reducer,
}

impl<'a> TestFolder<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, names: FxHashMap::default(), reducer: Reducer::new() }
    }

    pub fn add(&mut self, subject: &Subject, mut modules: Vec<Vec<u8>>) -> io::Result<()> {
        self.reducer.reduce(subject, &mut modules)?;
        fs::write(self.path.join(self.file_name(&subject.finding)), lit_test(subject, &modules))
    }

    fn file_name(&mut self, finding: &Finding) -> String {
        let name =
            finding.site.function.as_ref().or(finding.symbol.as_ref()).map_or("module", String::as_str);
        let plain: String =
            name.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let stem = format!("{}-{plain}", finding.lint);
        match *self.names.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => format!("{stem}.ll"),
            count => format!("{stem}-{count}.ll"),
        }
    }
}

impl Subject {
    /// The flags with which the command looks for this finding alone.
    pub(super) fn flags(&self) -> Vec<String> {
        let Self { finding, options, .. } = self;
        let level = if finding.level == Level::Error { "--deny" } else { "--warn" };
        let mut words =
            vec!["--format=json".to_owned(), "--allow=all".to_owned(), format!("{level}={}", finding.lint)];
        let path = |flag, path| Some(format!("--{flag}={}", std::path::absolute(path).ok()?.display()));
        words.extend(options.needed_config().and_then(|config| path("config", config)));
        words.extend(options.pipeline.iter().map(|pipeline| format!("--passes={pipeline}")));
        words.extend(options.pass_plugins.iter().filter_map(|plugin| path("load-pass-plugin", plugin)));
        let build = &options.build;
        words.extend((!build.cpu.is_empty()).then(|| format!("--mcpu={}", build.cpu)));
        words.extend((!build.features.is_empty()).then(|| format!("--mattr={}", build.features)));
        words.extend(build.freestanding.then(|| "--freestanding".to_owned()));
        words.extend(build.confirm.then(|| "--confirm".to_owned()));
        words
    }

    /// The part of its JSON that tells the finding from any other of its lint.
    pub(super) fn expected_json(&self) -> String {
        let Finding { symbol, site, pass, .. } = &self.finding;
        let [symbol, function, pass] =
            [symbol, &site.function, pass].map(|text| serde_json::to_string(text).unwrap_or_default());
        format!(r#""symbol":{symbol},"function":{function},"pass":{pass}"#)
    }
}

fn lit_test(subject: &Subject, modules: &[Vec<u8>]) -> Vec<u8> {
    let words: Vec<_> = subject.flags().iter().map(|word| escape(word).replace('%', "%%")).collect();
    let flags = shlex::try_join(words.iter().map(String::as_str)).expect("control characters are escaped");
    let (split, files) =
        if modules.len() > 1 { ("; RUN: rm -rf %t && split-file %s %t\n", "%t") } else { ("", "%s") };
    let negation = if subject.finding.level == Level::Error { "not " } else { "" };
    let (message, expected) = (escape(&subject.finding.message), subject.expected_json());
    // FileCheck reads the whole file, so it would take a name that has the prefix for a check.
    let texts = [modules, &[format!("{flags}{message}{expected}").into_bytes()]].concat();
    let mut prefix = "IRLINT-FINDING".to_owned();
    while texts.iter().any(|text| text.contains_str(&prefix)) {
        prefix.push('X');
    }
    // lit reads no commands after `END.`, so nothing from the IR can become one.
    let mut test = format!(
        "{split}; RUN: {negation}irlint {flags} {files} | FileCheck %s --check-prefix={prefix}\n; END.\n\
         ; {message}\n; {prefix}{{LITERAL}}: {expected}\n"
    )
    .into_bytes();
    for (index, module) in modules.iter().enumerate() {
        test.extend(if modules.len() > 1 { format!("\n;--- {index}.ll\n") } else { "\n".to_owned() }.bytes());
        test.extend(module);
    }
    test
}
