//! The links that device code still has before it.

use super::{Image, OffloadProgram};
use crate::facts::offload::device::CodeForm;

pub struct DeviceLink<'a> {
    /// It has no pairs.
    pub image: Image<'a>,
    pub extent: LinkExtent,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LinkExtent {
    /// CUDA or HIP without relocatable device code: the file is a device program by itself.
    OneFile,
    AllFiles,
    /// Only a host side tells which of the two it is.
    Unknown,
}

impl<'a> OffloadProgram<'a> {
    pub(super) fn find_device_links(&self) -> Vec<DeviceLink<'a>> {
        let mut links = Vec::new();
        for image in self.images.iter().filter(|image| !image.has_form(CodeForm::Linked) && !image.is_partial)
        {
            let hosts = image.hosts_of_units();
            let is_relocatable = |unit: usize| {
                let of_host = || self.hosts[*hosts.get(&unit)?].side.is_relocatable;
                image.units[unit].side.is_openmp.then_some(true).or_else(of_host)
            };
            let mut add = |units: &[usize], extent| {
                let units = units.iter().map(|&unit| image.units[unit]).collect();
                links.push(DeviceLink { image: Image::new(image.name.clone(), units), extent });
            };
            let (alone, rest): (Vec<_>, Vec<_>) =
                (0..image.units.len()).partition(|&unit| is_relocatable(unit) == Some(false));
            alone.iter().for_each(|&unit| add(&[unit], LinkExtent::OneFile));
            // A file that registers nothing does not tell, and is taken to be compiled like the others.
            if alone.is_empty() && rest.iter().any(|&unit| is_relocatable(unit).is_some()) {
                add(&rest, LinkExtent::AllFiles);
            } else if !rest.is_empty() {
                add(&rest, LinkExtent::Unknown);
            }
        }
        links
    }
}
