//! What a kernel takes from its launch.

use serde::{Deserialize, Serialize};

use crate::facts::offload::layout::ParameterLayout;
use crate::llvm::{Function, Value};
use crate::object::kernels::KernelMetadata;

#[derive(Default, Serialize, Deserialize)]
pub struct KernelInterface {
    pub parameters: Vec<ParameterLayout>,
    /// In a block, by `__launch_bounds__`.
    pub most_threads: Option<u64>,
    /// Its static shared memory, once a link has laid that out.
    pub shared_bytes: Option<u64>,
}

impl KernelInterface {
    pub(super) fn of_function<'m>(kernel: Function<'m>) -> Self {
        let layout = |argument: Value<'m>| {
            ParameterLayout::of_type(kernel.module(), argument.type_in_memory().unwrap_or(argument.ty()))
        };
        let numbers = |key| -> Option<Vec<u64>> {
            kernel.string_attribute(key)?.split(',').map(|number| number.parse().ok()).collect()
        };
        let sides = numbers("nvvm.reqntid").or_else(|| numbers("nvvm.maxntid"));
        let most_threads = sides
            .and_then(|sides| sides.into_iter().reduce(u64::saturating_mul))
            .or_else(|| numbers("amdgpu-flat-work-group-size")?.pop());
        Self { parameters: kernel.arguments().map(layout).collect(), most_threads, shared_bytes: None }
    }
}

impl From<KernelMetadata> for KernelInterface {
    fn from(KernelMetadata { parameter_bytes, most_threads, shared_bytes }: KernelMetadata) -> Self {
        let parameters = parameter_bytes.into_iter().map(ParameterLayout::of_size).collect();
        Self { parameters, most_threads, shared_bytes }
    }
}
