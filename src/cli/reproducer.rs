//! `--reproducer`: shrinks the inputs around each finding, and writes what is left as a lit test.

use std::fs;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::load::Loader;
use super::run::{self, LintRun};
use crate::analysis::{globals_in, walk};
use crate::driver::Options;
use crate::llvm::{Context, Global, Module, OwnedModule, isolate};
use crate::model::{Finding, Level, escape};
use crate::object::Input;
use crate::sys::{Child, Task};

/// How many smaller versions are tried for one finding.
const ATTEMPTS: usize = 80;

pub fn write_all(folder: &Path, run: &LintRun) -> Result<(), String> {
    let failed = |error| format!("--reproducer: {}: {error}", folder.display());
    fs::create_dir_all(folder).map_err(failed)?;
    let (programs, mut taken) = (run.programs(), FxHashSet::default());
    for finding in run.report.findings.iter().filter(|finding| finding.gap.is_none()) {
        let mut options = run.worker.options.only(&[&finding.lint]);
        options.each = false;
        options.build.tracked_symbols = Rc::default();
        let mut shrinker = Shrinker { finding, options: &options, attempts: ATTEMPTS };
        let program =
            programs.iter().find(|program| program.contains(&finding.module)).cloned().unwrap_or_default();
        let companions = program.filter(|&unit| unit != finding.module);
        match shrinker.shrink(content_of(run, finding.module), || {
            companions.filter_map(|unit| content_of(run, unit)).collect()
        }) {
            Some(modules) => {
                fs::write(folder.join(file_name(finding, &mut taken)), lit_test(finding, &options, &modules))
                    .map_err(failed)?
            }
            None => eprintln!(
                "irlint: note: no reproducer for {}: the IR alone did not show it again",
                escape(&finding.message)
            ),
        }
    }
    Ok(())
}

fn content_of(run: &LintRun, unit: usize) -> Option<Vec<u8>> {
    let job = run.modules[unit].0;
    let read = |child: &Child| {
        Some(run.worker.parts(child, job.input).get(job.part.unwrap_or(0))?.payload.ir()?.to_vec())
    };
    isolate::run(Task::new("read a module for a reproducer", 600), read).ok()?
}

struct Shrinker<'a> {
    finding: &'a Finding,
    options: &'a Options,
    attempts: usize,
}

impl Shrinker<'_> {
    /// The text of the fewest and smallest modules found that still show the finding.
    fn shrink(
        &mut self,
        own: Option<Vec<u8>>,
        companions: impl FnOnce() -> Vec<Vec<u8>>,
    ) -> Option<Vec<Vec<u8>>> {
        let mut modules: Vec<_> = own.into_iter().collect();
        if !self.shows(&modules) {
            modules.extend(companions());
            self.shows(&modules).then_some(())?;
            modules = self.fewest(modules, |this, modules| this.shows(modules));
        }
        for index in 0..modules.len() {
            modules[index] = self.shrink_module(&modules, index)?;
        }
        Some(modules)
    }

    fn shrink_module(&mut self, modules: &[Vec<u8>], index: usize) -> Option<Vec<u8>> {
        let mut best = self.edit(&modules[index], |_| ())?;
        let mut try_edit = |this: &mut Self, source: &[u8], change: &dyn Fn(&mut OwnedModule)| {
            let text = this.edit(source, change)?;
            let mut modules = modules.to_vec();
            modules[index].clone_from(&text);
            this.shows(&modules).then(|| best.clone_from(&text)).map(|()| text)
        };
        let mut source = modules[index].clone();
        let simplifications: [fn(&mut OwnedModule); 2] =
            [|module| module.strip_debug_info(), |module| module.clear_assembly()];
        for change in simplifications {
            source = try_edit(self, &source, &change).unwrap_or(source);
        }
        let keep_only = |kept: &[usize]| {
            let kept: FxHashSet<_> = kept.iter().copied().collect();
            move |module: &mut OwnedModule| {
                let mut positions = 0..;
                module
                    .drop_definitions(|_| positions.next().is_some_and(|position| !kept.contains(&position)));
            }
        };
        let guesses = self.read(&source, |module| guesses(module.view(), self.finding))?;
        let start = guesses
            .into_iter()
            .find(|kept| try_edit(self, &source, &keep_only(kept)).is_some())
            .unwrap_or_default();
        self.fewest(start, |this, kept| try_edit(this, &source, &keep_only(kept)).is_some());
        Some(best)
    }

    /// Removes ever smaller runs of items, for as long as `suffices` agrees.
    fn fewest<T: Clone>(
        &mut self,
        mut items: Vec<T>,
        mut suffices: impl FnMut(&mut Self, &[T]) -> bool,
    ) -> Vec<T> {
        let mut length = items.len();
        while length > 1 {
            length = length.div_ceil(2);
            let mut start = 0;
            while start < items.len() && items.len() > 1 && self.attempts > 0 {
                self.attempts -= 1;
                let rest = [&items[..start], &items[items.len().min(start + length)..]].concat();
                if suffices(self, &rest) { items = rest } else { start += length }
            }
        }
        items
    }

    fn read<T: serde::Serialize + serde::de::DeserializeOwned>(
        &self,
        content: &[u8],
        ask: impl Fn(&mut OwnedModule) -> T,
    ) -> Option<T> {
        let work = |child: &Child| {
            let context = Context::new(child);
            let (mut module, _) = Loader::new(Rc::new(self.options.clone()))
                .load(child, &context, content, "input", false)
                .ok()?;
            Some(ask(&mut module))
        };
        isolate::run(Task::new("shrink a reproducer", 600), work).ok()?
    }

    fn edit(&self, content: &[u8], change: impl Fn(&mut OwnedModule)) -> Option<Vec<u8>> {
        self.read(content, |module| {
            change(module);
            module.text()
        })
    }

    fn shows(&self, modules: &[Vec<u8>]) -> bool {
        let input = |(argument, content): (usize, &Vec<u8>)| {
            Input::from_bytes(argument.to_string(), argument, content.clone())
        };
        let inputs: Vec<_> = modules.iter().enumerate().map(input).collect();
        let run = run::lint(&inputs, self.options, false);
        let is_same = |found: &Finding| {
            found.is_like(self.finding)
                && (&found.pass, found.level) == (&self.finding.pass, self.finding.level)
        };
        run.problems().is_empty() && run.report.findings.iter().any(is_same)
    }
}

/// Sets of definitions, by position, that may be enough: those that the finding names, those
/// and all that they refer to, and everything.
fn guesses<'m>(module: Module<'m>, finding: &Finding) -> [Vec<usize>; 3] {
    let definitions: Vec<_> = module.globals().filter(|global| !global.is_declaration()).collect();
    let named: Vec<Global> = [&finding.symbol, &finding.site.function]
        .into_iter()
        .flatten()
        .filter_map(|name| module.global(name))
        .collect();
    let used = |global: Global<'m>| {
        let body = global.as_function().into_iter().flat_map(|function| function.instructions());
        globals_in(body.flat_map(|instruction| instruction.operands()).chain(global.operands()))
    };
    let reached: FxHashSet<_> = walk(named.iter().copied(), used).collect();
    let positions = |keeps: &dyn Fn(Global<'m>) -> bool| {
        (0..definitions.len()).filter(|&position| keeps(definitions[position])).collect()
    };
    [
        positions(&|global| named.contains(&global)),
        positions(&|global| reached.contains(&global)),
        positions(&|_| true),
    ]
}

fn file_name(finding: &Finding, taken: &mut FxHashSet<String>) -> String {
    let subject = finding.site.function.as_ref().or(finding.symbol.as_ref()).map_or("module", String::as_str);
    let plain: String =
        subject.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let name = |count| {
        if count == 1 {
            format!("{}-{plain}.ll", finding.lint)
        } else {
            format!("{}-{plain}-{count}.ll", finding.lint)
        }
    };
    (1..).map(name).find(|name| taken.insert(name.clone())).expect("some number is free")
}

fn lit_test(finding: &Finding, options: &Options, modules: &[Vec<u8>]) -> Vec<u8> {
    let level = if finding.level == Level::Error { "--deny" } else { "--warn" };
    let mut words =
        vec!["--format=json".to_owned(), "--allow=all".to_owned(), format!("{level}={}", finding.lint)];
    words.extend(options.needed_config().map(|path| format!("--config={}", path.display())));
    words.extend(options.pipeline.iter().map(|pipeline| format!("--passes={pipeline}")));
    words.extend(options.pass_plugins.iter().filter_map(|path| {
        Some(format!("--load-pass-plugin={}", std::path::absolute(path).ok()?.display()))
    }));
    words.extend((!options.build.cpu.is_empty()).then(|| format!("--mcpu={}", options.build.cpu)));
    words.extend((!options.build.features.is_empty()).then(|| format!("--mattr={}", options.build.features)));
    words.extend(options.build.freestanding.then(|| "--freestanding".to_owned()));
    words.extend(options.build.confirm.then(|| "--confirm".to_owned()));
    let words: Vec<_> = words.iter().map(|word| escape(word).replace('%', "%%")).collect();
    let flags = shlex::try_join(words.iter().map(String::as_str)).expect("control characters are escaped");
    let (split, files) =
        if modules.len() > 1 { ("; RUN: rm -rf %t && split-file %s %t\n", "%t") } else { ("", "%s") };
    let expected = if finding.level == Level::Error { "not " } else { "" };
    let json = |text: &Option<String>| serde_json::to_string(text).unwrap_or_default();
    // lit reads no commands after `END.`, so nothing from the IR can become one.
    let mut test = format!(
        "{split}; RUN: {expected}irlint {flags} {files} | FileCheck %s --check-prefix=IRLINT-FINDING\n; END.\n\
         ; {}\n; IRLINT-FINDING{{LITERAL}}: \"symbol\":{},\"function\":{},\"pass\":{}\n",
        escape(&finding.message),
        json(&finding.symbol),
        json(&finding.site.function),
        json(&finding.pass),
    )
    .into_bytes();
    for (index, module) in modules.iter().enumerate() {
        test.extend(if modules.len() > 1 { format!("\n;--- {index}.ll\n") } else { "\n".to_owned() }.bytes());
        test.extend(module);
    }
    test
}
