//! The device images inside a host module, as clang has it before its backend runs.

use super::device::Device;
use super::{Half, of_machine_code};
use crate::facts::{Facts, Source};
use crate::input::Packing;
use crate::input::images::{self, Image, Label};
use crate::llvm::objects::{FileKind, file_kind};
use crate::llvm::{Context, Module, OwnedModule, Triple, isolate};

pub fn embedded_images(module: Module, source: &Source) -> Vec<Facts> {
    let containers = images::containers_in(module);
    if containers.is_empty() {
        return Vec::new();
    }
    // LLVM's readers can abort. A damaged image is then the linker's to complain of.
    let halves = isolate::run(0, |_| {
        let images = containers.iter().flat_map(|container| images::in_file(container).unwrap_or_default());
        images
            .filter_map(|Image { label, content }| Some((read(&content, label.as_ref()?), label?)))
            .collect::<Vec<_>>()
    });
    let facts = |(offload, label): (Half, Label)| {
        let member = Some(label.member_of(source.member.as_deref()));
        let packing = Packing { label: Some(label), ..source.packing.clone() };
        Facts { source: Source { input: source.input.clone(), member, packing }, offload, ..Facts::default() }
    };
    halves.unwrap_or_default().into_iter().map(facts).collect()
}

fn read(content: &[u8], label: &Label) -> Half {
    if file_kind(content) != FileKind::Bitcode {
        return of_machine_code(content, Some(label));
    }
    let (context, triple) = (Context::create(), Triple::new(&label.triple));
    let module = OwnedModule::parse(&context, content, "", |_| None);
    Half::Device(Box::new(
        module.map_or_else(
            |_| Device::unreadable(&triple),
            |module| Device::gather(module.view(), &triple, None),
        ),
    ))
}
