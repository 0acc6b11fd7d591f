use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::lints::spelling::always_inline;
use crate::llvm::{Topic, quoted};
use crate::model::Finding;

lint! {
    /// More arguments than the target has registers for, where it cannot use the stack.
    ///
    /// BPF passes at most five arguments, all in registers, and its backend stops at a function or a call
    /// that has more.
    ///
    /// A function that is inlined everywhere may have more, so judge the IR after its pipeline, with `-O2`.
    ///
    /// ## Example
    ///
    /// `flow.c`:
    /// ```c
    /// long flow_key(long a, long b, long c, long d, long e, long f) { return a + f; }
    /// ```
    /// ```sh
    /// clang --target=bpfel -g -O2 -c -emit-llvm flow.c
    /// irlint flow.bc
    /// ```
    /// ```text
    /// flow.c:1: error: `flow_key` takes more arguments than bpfel can pass [backend-argument-limit]
    ///   |
    /// 1 | long flow_key(long a, long b, long c, long d, long e, long f) { return a + f; }
    ///   | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
    ///   |
    ///   = note: in `flow_key`, in flow.bc
    ///   = note: LLVM: stack arguments are not supported
    ///   = help: pass a pointer to a struct, or make it `static inline __attribute__((always_inline))`
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc flow.bc
    /// ```
    /// ```text
    /// stack arguments are not supported
    /// ```
    ///
    /// ## Fix
    ///
    /// Pass a pointer to a struct, or make the function `static inline __attribute__((always_inline))`.
    ///
    /// ```diff
    /// -long flow_key(long a, long b, long c, long d, long e, long f) { return a + f; }
    /// +struct flow { long a, b, c, d, e, f; };
    /// +long flow_key(const struct flow *flow) { return flow->a + flow->f; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`BPFISelLowering.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/BPF/BPFISelLowering.cpp), which rejects such arguments
    "backend-argument-limit", Error, [Rejection(Rank::Limit, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    (rejection.signature().is_some() && rejection.diagnostic.mentions(Topic::StackArguments)).then(|| {
        Finding::new(format!(
            "{} takes more arguments than {} can pass",
            quoted(&rejection.name()),
            cx.triple().text
        ))
        .help(format!("pass a pointer to a struct, or make it `{}`", always_inline(cx.language())))
    })
}
