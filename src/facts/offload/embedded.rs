//! The device images inside a host module, as clang has it before its backend runs.

use std::cell::OnceCell;
use std::rc::Rc;

use super::device::{Device, kernels, read_references};
use super::{Side, native};
use crate::analysis::ModuleContext;
use crate::facts::{Facts, Need, Source};
use crate::llvm::isolate::ReadPermit;
use crate::llvm::objects::{FileKind, file_kind};
use crate::llvm::{Context, Function, OwnedModule, Triple, isolate};
use crate::model::{Gap, GapKind};
use crate::object::images::{self, ImageTarget, PackedImage};
use crate::object::{Packing, time_to_read};
use crate::sys::Task;

const WHAT: &str = "the device code";

pub(in crate::facts) fn embedded_images(cx: &ModuleContext, source: &Source, needs: &[Need]) -> Vec<Facts> {
    let containers = images::containers_in(cx.module);
    let read = |permit, container| read_container(permit, container, cx.compilation.host_machine.is_some());
    let contents: Vec<_> = if containers.len() == cx.compilation.fresh_containers {
        containers.iter().map(|container| read(ReadPermit::FreshInput, container)).collect()
    } else {
        let size: usize = containers.iter().map(|container| container.len()).sum();
        let task = Task::new("read the device images in the module", time_to_read(size as u64));
        let results =
            isolate::map(task, &containers, |child, container| read(child.into(), container), |_| ());
        results
            .into_iter()
            .map(|it| it.unwrap_or_else(|failure| (Vec::new(), vec![failure.gap(WHAT)])))
            .collect()
    };
    let mut all = Vec::new();
    for (sides, gaps) in contents {
        gaps.into_iter().for_each(|gap| cx.gap(gap));
        for (side, target) in sides {
            let member = Some(target.member_of(source.member.as_deref()));
            let packing = Packing { target: Some(target), ..source.packing.clone() };
            let mut facts = Facts::empty(Source { input: source.input.clone(), member, packing }, needs);
            facts.store.insert(side);
            all.push(facts);
        }
    }
    all
}

#[inline(never)]
fn read_container(
    permit: ReadPermit,
    container: &[u8],
    is_in_host: bool,
) -> (Vec<(Side, ImageTarget)>, Vec<Gap>) {
    let found = match images::in_file(permit, container) {
        Ok(found) => found,
        Err(problem) => return (Vec::new(), vec![Gap::failure(WHAT, problem)]),
    };
    // The user of a host has no other sign that the plugin does less there than elsewhere.
    let kind = if is_in_host { GapKind::Failure } else { GapKind::Input };
    let mut gaps: Vec<_> = found.unread.map(|gap| Gap { kind, ..gap }).into_iter().collect();
    if file_kind(container) == FileKind::Other {
        gaps.push(Gap::input(WHAT, "its container is damaged, or of a kind that irlint does not know"));
    }
    let read = |PackedImage { target, content }| {
        Some((read_image(permit, content.into(), target.as_ref()?, &mut gaps), target?))
    };
    (found.images.into_iter().filter_map(read).collect(), gaps)
}

fn read_image(permit: ReadPermit, content: Rc<Vec<u8>>, target: &ImageTarget, gaps: &mut Vec<Gap>) -> Side {
    if file_kind(&content) != FileKind::Bitcode {
        return native::of_image(&content, target, gaps);
    }
    let triple = Triple::new(&target.triple);
    let in_part = matches!(permit, ReadPermit::FreshInput).then(|| read_in_part(&content, &triple)).flatten();
    let device =
        in_part.map_or_else(|| read_in_full(permit, &content, &triple), Ok).unwrap_or_else(|problem| {
            gaps.push(Gap::failure(WHAT, format!("damaged bitcode, or bitcode of a newer LLVM: {problem}")));
            Device::unreadable(&triple)
        });
    Side::Device(Box::new(device))
}

fn read_in_full(permit: ReadPermit, content: &[u8], triple: &Triple) -> Result<Device, String> {
    let context = Context::new(permit);
    OwnedModule::parse(&context, content, "", |_| None)
        .map(|module| Device::gather(module.view(), triple, None))
}

/// Parses the bodies of the functions only if a lint asks what they use.
fn read_in_part(content: &Rc<Vec<u8>>, triple: &Triple) -> Option<Device> {
    let (context, all_kernels) = (Context::new(ReadPermit::FreshInput), OnceCell::new());
    // Bitcode keeps a kernel's place in the source with its body.
    let has_position = |function: Function| {
        function.module().named_metadata("llvm.dbg.cu").next().is_some()
            && all_kernels.get_or_init(|| kernels(function.module(), triple)).contains(&function.id())
    };
    let module = OwnedModule::parse_in_part(&context, content, has_position)?;
    // Such a symbol is in the image only if some code uses it.
    if module.view().globals().any(|global| global.is_hidden() && !global.is_emitted()) {
        return None;
    }
    let content = content.clone();
    Some(Device::gather_lazily(module.view(), triple, None, move || {
        let context = Context::new(ReadPermit::FreshInput);
        let whole = OwnedModule::parse(&context, &content, "", |_| None).expect("this compile wrote it");
        read_references(whole.view())
    }))
}
