// The new pass manager: instrumentation, and running a pipeline.
#include "pass_plugin.h"

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

// Any compares these by address, so they must be the host's and not copies of our own.
extern template struct llvm::Any::TypeId<const Module *>;
extern template struct llvm::Any::TypeId<const Function *>;
extern template struct llvm::Any::TypeId<const Loop *>;
extern template struct llvm::Any::TypeId<const LazyCallGraph::SCC *>;

enum class UnitKind : uint8_t { Unknown, Module, Scc, Function };

struct ObserverCallbacks {
  void *state;
  void (*before)(void *, Bytes passClass, UnitKind, const void *unit);
  void (*after)(void *, bool changed, bool unitSurvives);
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

void irlint_observe(PassInstrumentationCallbacks *callbacks, ObserverCallbacks observer) {
  std::shared_ptr<void> owner(observer.state, observer.drop);
  callbacks->registerBeforeNonSkippedPassCallback([owner, observer](StringRef pass, const Any &unit) {
    if (const Function *function = functionOf(unit))
      observer.before(observer.state, pass, UnitKind::Function, function);
    else if (auto *scc = any_cast<const LazyCallGraph::SCC *>(&unit))
      observer.before(observer.state, pass, UnitKind::Scc, *scc);
    else if (auto *module = any_cast<const Module *>(&unit))
      observer.before(observer.state, pass, UnitKind::Module, *module);
    else
      observer.before(observer.state, pass, UnitKind::Unknown, nullptr);
  });
  callbacks->registerAfterPassCallback([observer](StringRef, const Any &, const PreservedAnalyses &kept) {
    observer.after(observer.state, !kept.areAllPreserved(), true);
  });
  callbacks->registerAfterPassInvalidatedCallback(
      [observer](StringRef, const PreservedAnalyses &) { observer.after(observer.state, true, false); });
  callbacks->registerAnalysesClearedCallback(
      [observer](StringRef name) { observer.analysesCleared(observer.state, name); });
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
