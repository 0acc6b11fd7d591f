//! Goes through the functions that a module can run, and keeps what is learnt of each.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::{Frame, FrameTables, Goal};
use super::outline::Outline;
use super::unset::Writes;
use super::{Callees, Suspect, UbScope};
use crate::analysis::ModuleContext;
use crate::analysis::liveness::is_discardable;
use crate::analysis::provenance::is_reduction_helper;
use crate::llvm::{Attribute, Function};
use crate::model::Gap;

pub struct ScanResult<'m> {
    pub suspects: Vec<Suspect<'m>>,
    /// The functions in which nobody has written that some code is unreachable, nor in their callees.
    pub unassuming: Vec<Function<'m>>,
}

pub(super) struct Scan<'s, 'm> {
    pub cx: &'s ModuleContext<'m>,
    pub scope: UbScope,
    pub is_optimised: bool,
    pub callees: Callees<'s, 'm>,
    pub writes: Writes<'m>,
    /// How many more instructions may be evaluated for the outermost call at hand.
    pub fuel: Cell<usize>,
    /// Empty ones, from the frames that have ended.
    pub spare_tables: RefCell<Vec<FrameTables<'m>>>,
    /// None while the function is being evaluated.
    summaries: RefCell<FxHashMap<Function<'m>, Option<Rc<Summary<'m>>>>>,
    depth: Cell<usize>,
    /// Functions that were called too deep down to be evaluated at once.
    deferred: RefCell<Vec<Function<'m>>>,
}

/// What holds for a function whatever its arguments are.
pub(super) struct Summary<'m> {
    function: Function<'m>,
    /// None unless the function is small enough to evaluate again for a call. Few calls need that, so the
    /// first outline is not kept.
    outline: Option<OnceCell<Box<Outline<'m>>>>,
    pub is_interposable: bool,
    pub may_return: bool,
    pub result: Option<i64>,
    /// Whether it, or what it calls, may have an `unreachable` or an `llvm.assume` of the programmer's.
    pub may_assume: bool,
    /// Each with whether some call can get to it.
    pub suspects: Vec<(Suspect<'m>, Cell<bool>)>,
}

impl<'m> Summary<'m> {
    pub fn outline(&self) -> Option<&Outline<'m>> {
        Some(self.outline.as_ref()?.get_or_init(|| Box::new(Outline::new(self.function, false))))
    }
}

/// Each level takes some of the host's stack.
const DEEPEST: usize = 24;
const MOST_BLOCKS_TO_REEVALUATE: usize = 48;

pub fn scan<'m>(cx: &ModuleContext<'m>, scope: UbScope, is_optimised: bool) -> ScanResult<'m> {
    let (writes, fuel, spare_tables, summaries, depth, deferred) = Default::default();
    let callees = Callees::new(cx, !is_optimised);
    let scan =
        Scan { cx, scope, is_optimised, callees, writes, fuel, spare_tables, summaries, depth, deferred };
    let is_openmp = cx.module.flag("openmp").is_some();
    // In optimised code, a local function may have been specialised for a call that never runs.
    let is_root = |function: Function| match is_optimised {
        true => !function.is_local(),
        false => {
            (!is_discardable(*function) || function.has_address_taken())
                && !(is_openmp && is_reduction_helper(function, cx.triple().is_gpu()))
        }
    };
    let roots: Vec<_> = cx.module.functions().filter(|&it| it.is_emitted() && is_root(it)).collect();
    let (mut unassuming, mut entered) = (Vec::new(), FxHashSet::default());
    for root in roots {
        let mut next = Some(root);
        while let Some(function) = next {
            let summary = scan.summary(function).expect("no function is being evaluated");
            if entered.insert(function) {
                summary.suspects.iter().for_each(|(_, is_reached)| is_reached.set(true));
                unassuming.extend((!summary.may_assume).then_some(function));
            }
            next = scan.deferred.borrow_mut().pop();
        }
    }
    let mut summaries = scan.summaries.take();
    summaries.retain(|_, summary| summary.as_ref().is_some_and(|it| !it.suspects.is_empty()));
    let functions = cx.module.functions().take_while(|_| !summaries.is_empty());
    let in_order = functions.filter_map(|function| summaries.get(&function)?.as_ref());
    let reached = in_order.flat_map(|summary| &summary.suspects).filter(|(_, is_reached)| is_reached.get());
    ScanResult { suspects: reached.map(|(suspect, _)| suspect.clone()).collect(), unassuming }
}

impl<'m> Scan<'_, 'm> {
    /// Evaluates a function that has a body, the first time. None in a recursion, or too deep down.
    pub fn summary(&self, function: Function<'m>) -> Option<Rc<Summary<'m>>> {
        if let Some(known) = self.summaries.borrow().get(&function) {
            return known.clone();
        }
        if self.depth.get() == DEEPEST {
            self.deferred.borrow_mut().push(function);
            return None;
        }
        self.summaries.borrow_mut().insert(function, None);
        self.depth.set(self.depth.get() + 1);
        let fuel = self.fuel.get();
        let summary = Rc::new(self.evaluate(function, self.may_stop_after_entry(function)));
        self.fuel.set(fuel);
        self.depth.set(self.depth.get() - 1);
        self.summaries.borrow_mut().insert(function, Some(summary.clone()));
        Some(summary)
    }

    /// In optimised code only what every call runs is evaluated, and that mostly ends at the first branch.
    fn may_stop_after_entry(&self, function: Function<'m>) -> bool {
        let branches = || function.entry_block().is_some_and(|entry| entry.successors().nth(1).is_some());
        self.is_optimised && !function.has(Attribute::NoReturn) && branches()
    }

    fn evaluate(&self, function: Function<'m>, is_entry_only: bool) -> Summary<'m> {
        let outline = Outline::new(function, is_entry_only);
        if outline.is_too_large {
            let cause = format!("its blocks times its variables are over {}", Outline::MOST_STATE);
            let gap = Gap::input("the local variables of a function for undefined behaviour", cause);
            self.cx.gap(gap.cure("split the function").at(self.cx.site_of(*function)));
        }
        let mut frame = Frame::new(self, &outline, Goal::Function);
        frame.run(&[]);
        if frame.goes_on_certainly() {
            return self.evaluate(function, false);
        }
        frame.check_whole_function();
        let suspects = std::mem::take(&mut frame.suspects).into_iter().map(|it| (it, Cell::new(false)));
        let is_small = !self.is_optimised && outline.blocks.len() <= MOST_BLOCKS_TO_REEVALUATE;
        Summary {
            function,
            outline: is_small.then(OnceCell::new),
            is_interposable: function.is_interposable(),
            may_return: frame.may_return(),
            result: frame.result(),
            may_assume: frame.may_assume,
            suspects: suspects.collect(),
        }
    }
}
