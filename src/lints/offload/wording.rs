//! What the offload lints share in putting a finding together.

use rustc_hash::FxHashSet;

use crate::facts::offload::host::Host;
use crate::facts::offload::names::{POINTER_SUFFIX, shown};
use crate::facts::offload::runtime_calls::{CallOriginSite, HostObject};
use crate::link::Program;
use crate::link::offload::KernelPath;
use crate::lints::ProgramFindings;
use crate::model::{BlameMethod, Finding, Position, Site};

pub(super) const ONLY_IF_USED: &str = "CUDA fails only if the host uses it, and no input is seen to";

/// Takes the findings at calls of the CUDA or HIP runtime. A call is traced from each of its callers,
/// and keeps only its first finding about a symbol.
pub(super) struct CallFindings<'f> {
    findings: &'f mut ProgramFindings,
    seen: FxHashSet<(usize, Site, Option<String>)>,
}

/// Whether the compile of this unit has already judged a call that names only these.
pub(super) fn was_judged(program: &Program, objects: &[&HostObject]) -> bool {
    program.follows_compiles()
        && !objects.iter().any(|it| matches!(it, HostObject::Global { is_defined: false, .. }))
}

impl<'f> CallFindings<'f> {
    pub fn new(findings: &'f mut ProgramFindings) -> Self {
        Self { findings, seen: FxHashSet::default() }
    }

    pub fn add(&mut self, unit: usize, origin: &CallOriginSite, mut finding: Finding) {
        if !self.seen.insert((unit, origin.site.clone(), finding.symbol.clone())) {
            return;
        }
        if let Some(Site { function: Some(function), position, .. }) = &origin.caller {
            finding = finding
                .note(format!("when it is reached from {}", shown(function)))
                .related(position.clone(), "the call");
        }
        self.findings.add_in(unit, finding.at(origin.site.clone()).blame_by(BlameMethod::Known));
    }
}

pub(super) fn at_position(position: Option<&Position>) -> Site {
    Site { position: position.cloned(), ..Site::default() }
}

/// The variable, if the name is that of its pointer; else the name.
pub(super) fn behind_pointer<'a>(name: &'a str, host: Option<&'a Host>) -> &'a str {
    let Some(stripped) = name.strip_suffix(POINTER_SUFFIX) else { return name };
    let known = host.and_then(|host| host.pointers.get(name));
    known.map_or(stripped, |pointer| &pointer.variable)
}

/// Puts the finding where the path ends, and shows the way there.
pub(in crate::lints) fn along(finding: Finding, path: KernelPath) -> Finding {
    path.note().into_iter().fold(finding, Finding::note).at(path.site)
}
