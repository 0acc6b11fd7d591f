//! Lints the files that the command line names.

use std::path::PathBuf;

use super::answer::Answer;
use super::reproducer::Reproducers;
use super::run;
use crate::driver::Options;
use crate::object;

pub(super) fn lint(files: &[PathBuf], options: &Options) -> Result<Answer, String> {
    if options.watch_only && options.pipeline.is_none() {
        return Err("--watch-only: there is nothing to watch without --passes or -O".to_owned());
    }
    let inputs: Vec<_> =
        files.iter().enumerate().flat_map(|(argument, path)| object::expand(argument, path)).collect();
    let run = run::lint(&inputs, options, true);
    let (mut problems, fruitful) = (run.problems(), run.fruitful_arguments());
    for (_, path) in files.iter().enumerate().filter(|(argument, _)| !fruitful.contains(argument)) {
        let why = if path.is_dir() {
            "no LLVM IR in this folder"
        } else {
            "machine code with no LLVM IR in it; compile with -flto or -emit-llvm, or give it to --provides"
        };
        problems.push(format!("{}: nothing to lint: {why}", object::display_name(path)));
    }
    let mut reproducers = Reproducers::default();
    reproducers.add(&run);
    Answer::with_reproducers(run.report, problems, options, reproducers)
}
