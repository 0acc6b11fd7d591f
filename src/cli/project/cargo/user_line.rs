//! Moves a finding out of the standard library, to the line that the user wrote.

use std::path::Path;

use crate::llvm::{Context, Function, Instruction, OwnedModule, isolate};
use crate::model::{Finding, Position};
use crate::object::read_file;
use crate::sys::{Child, Task};

fn is_in_library(position: &Position) -> bool {
    let path = position.path();
    // The last is where rustc points if the component `rust-src` is installed.
    path.starts_with("/rustc")
        || path.starts_with("/rust/deps")
        || path.to_string_lossy().contains("/lib/rustlib/src/rust/")
}

/// `bitcode` is that of the crate that the findings are in.
pub(super) fn move_out_of_library(findings: Vec<&mut Finding>, bitcode: &Path) {
    let mut findings: Vec<_> = findings
        .into_iter()
        .filter(|finding| finding.site.position.as_ref().is_some_and(is_in_library))
        .collect();
    findings.retain_mut(|finding| {
        let chain = finding.site.inlined_at.clone();
        !move_along(finding, chain)
    });
    if findings.is_empty() {
        return;
    }
    // Without optimisation, the library's generic and inline functions are not inlined, but copied into the crate.
    let search = |child: &Child| {
        let context = Context::new(child);
        let module = OwnedModule::parse(&context, &read_file(bitcode).ok()?, "", |_| None).ok()?;
        let chain =
            |finding: &&mut Finding| nearest_call(module.view().function(finding.site.function.as_ref()?)?);
        Some(findings.iter().map(|finding| chain(finding).unwrap_or_default()).collect::<Vec<_>>())
    };
    let chains = isolate::run(Task::new("find the callers of the standard library", 600), search);
    for (finding, chain) in findings.into_iter().zip(chains.ok().flatten().unwrap_or_default()) {
        move_along(finding, chain);
    }
}

/// To the first position of the chain that is outside the library. False if there is none.
fn move_along(finding: &mut Finding, chain: Vec<Position>) -> bool {
    let mut outside = chain.into_iter().skip_while(is_in_library);
    let Some(own) = outside.next() else { return false };
    if let Some(Position { file, line, .. }) = finding.site.position.replace(own) {
        let file = file.find("/library/").map_or(&*file, |start| &file[start + 1..]);
        finding
            .notes
            .insert(0, format!("this line calls the standard library, and the code is at {file}:{line}"));
    }
    finding.site.inlined_at = outside.collect();
    true
}

/// The inlined-at chain of the nearest use outside the library that leads to the function.
fn nearest_call(function: Function) -> Option<Vec<Position>> {
    let (mut callers, mut next) = (vec![function], 0);
    while let Some(&callee) = callers.get(next) {
        next += 1;
        let uses: Vec<Instruction> = callee.users().filter_map(|user| user.as_instruction()).collect();
        let chains = uses.iter().filter_map(|call| Some(call.debug_location()?.positions()));
        if let Some(chain) = chains.filter(|chain| !chain.iter().all(is_in_library)).min() {
            return Some(chain);
        }
        for caller in uses.into_iter().filter_map(Instruction::function) {
            if !callers.contains(&caller) {
                callers.push(caller);
            }
        }
    }
    None
}
