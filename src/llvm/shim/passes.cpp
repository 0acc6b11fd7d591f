// The new pass manager: instrumentation, and running a pipeline.
#include "pass_plugin.h"

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/PrettyStackTrace.h"

using namespace llvm;

// Any compares these by address, so they must be the host's and not copies of our own.
extern template struct llvm::Any::TypeId<const Module *>;
extern template struct llvm::Any::TypeId<const Function *>;
extern template struct llvm::Any::TypeId<const Loop *>;
extern template struct llvm::Any::TypeId<const LazyCallGraph::SCC *>;

enum class UnitKind : uint8_t { Unknown, Module, Scc, Function, Deleted };

struct RawUnit {
  UnitKind kind;
  const void *pointer;
};

struct RawPass {
  Bytes passClass;
  bool isFunctionManager;
};

struct ObserverCallbacks {
  void *state;
  // While this is set, `after` is called only for a pass that changed something, or for a function pass manager.
  const bool *wantsOnlyChanges;
  // The unit is for `irlint_unit_of`, and null if the pass has deleted it.
  void (*after)(void *, const RawPass *, const void *unit, bool changed);
  void (*analysesCleared)(void *, Bytes name);
  void (*drop)(void *);
};

// The one function that a function pass or a loop pass is given.
static const Function *functionOf(const Any &unit) {
  if (auto *function = any_cast<const Function *>(&unit))
    return *function;
  auto *loop = any_cast<const Loop *>(&unit);
  return loop ? (*loop)->getHeader()->getParent() : nullptr;
}

// The manager's name depends on the compiler that built LLVM.
static RawPass describe(StringRef passClass) {
  return {passClass, passClass == "PassManager<Function>" || passClass == "PassManager<llvm::Function>"};
}

static RawUnit unitOf(const Any &unit) {
  if (const Function *function = functionOf(unit))
    return {UnitKind::Function, function};
  if (auto *scc = any_cast<const LazyCallGraph::SCC *>(&unit))
    return {UnitKind::Scc, *scc};
  if (auto *module = any_cast<const Module *>(&unit))
    return {UnitKind::Module, *module};
  return {UnitKind::Unknown, nullptr};
}

extern "C" {

PassInstrumentationCallbacks *irlint_instrumentation(PassBuilder *builder) {
  return builder->getPassInstrumentationCallbacks();
}

TargetMachine *irlint_builder_machine(PassBuilder *builder) { return builder->TM; }

Bytes irlint_pass_name(PassInstrumentationCallbacks *callbacks, Bytes passClass) {
  return callbacks->getPassNameForClassName(passClass.text());
}

// For when the host's own names are gone. It knows only the passes of LLVM itself.
void irlint_builtin_pass_name(Bytes passClass, Sink out) {
  PassInstrumentationCallbacks callbacks;
  PassBuilder builder(nullptr, PipelineTuningOptions(), std::nullopt, &callbacks);
  out(callbacks.getPassNameForClassName(passClass.text()));
}

RawUnit irlint_unit_of(const void *unit) {
  return unit ? unitOf(*static_cast<const Any *>(unit)) : RawUnit{UnitKind::Deleted, nullptr};
}

void irlint_observe(PassInstrumentationCallbacks *callbacks, ObserverCallbacks observer) {
  std::shared_ptr<void> owner(observer.state, observer.drop);
  callbacks->registerAfterPassCallback([owner, observer](StringRef name, const Any &unit, const PreservedAnalyses &kept) {
    RawPass pass = describe(name);
    bool changed = !kept.areAllPreserved();
    if (changed || pass.isFunctionManager || !*observer.wantsOnlyChanges)
      observer.after(observer.state, &pass, &unit, changed);
  });
  callbacks->registerAfterPassInvalidatedCallback([observer](StringRef name, const PreservedAnalyses &) {
    RawPass pass = describe(name);
    observer.after(observer.state, &pass, nullptr, true);
  });
  callbacks->registerAnalysesClearedCallback(
      [observer](StringRef name) { observer.analysesCleared(observer.state, name); });
}

// Gives the number of such callbacks, of which this is the last.
size_t irlint_observe_starts(PassInstrumentationCallbacks *callbacks, void *state,
                             void (*before)(void *, const RawPass *, RawUnit)) {
  callbacks->registerBeforeNonSkippedPassCallback([=](StringRef name, const Any &unit) {
    RawPass pass = describe(name);
    before(state, &pass, unitOf(unit));
  });
  return callbacks->BeforeNonSkippedPassCallbacks.size();
}

// Each running pass manager has its own. Null if LLVM was built to keep no stack dump.
const void *irlint_stack_entry() { return SavePrettyStackState(); }

// Undoes `irlint_observe_starts`, unless another callback has followed.
bool irlint_ignore_starts(PassInstrumentationCallbacks *callbacks, size_t count) {
  if (callbacks->BeforeNonSkippedPassCallbacks.size() != count)
    return false;
  callbacks->BeforeNonSkippedPassCallbacks.pop_back();
  return true;
}

const Function *irlint_scc_function(const LazyCallGraph::SCC *scc, size_t index) {
  return index < size_t(scc->size()) ? &(scc->begin() + index)->getFunction() : nullptr;
}

// Calls `hook` with the builder before the passes run, and with null after.
void irlint_run_pipeline(Module *module, TargetMachine *machine, Bytes pipeline, const Bytes *plugins,
                         size_t pluginCount, void (*hook)(void *, PassBuilder *), void *state,
                         Sink error) noexcept {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager sccs;
  ModuleAnalysisManager modules;
  PassInstrumentationCallbacks callbacks;
  // As in opt. Its StandardInstrumentations would also obey a host's -print-after-all and the like.
  callbacks.registerShouldRunOptionalPassCallback([](StringRef, Any unit) {
    const Function *function = functionOf(unit);
    return !function || !function->hasOptNone();
  });
  PassBuilder builder(machine, PipelineTuningOptions(), std::nullopt, &callbacks);
  for (Bytes path : ArrayRef(plugins, pluginCount)) {
    Expected<PassPlugin> plugin = PassPlugin::Load(path.text().str());
    if (!plugin)
      return error(toString(plugin.takeError()));
    plugin->registerPassBuilderCallbacks(builder);
  }
  hook(state, &builder);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(sccs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, sccs, modules);
  ModulePassManager passes;
  if (Error failure = builder.parsePassPipeline(passes, pipeline.text()))
    return error(toString(std::move(failure)));
  passes.run(*module, modules);
  modules.clear(); // As before a backend: cached analyses hold handles of their own.
  hook(state, nullptr);
}
}
