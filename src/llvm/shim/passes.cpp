// The new pass manager: instrumentation, the plugin's pass, and running a pipeline.
#include "shim.h"

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#if LLVM_SINCE(22)
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

using namespace llvm;

// Any compares these by address, so they must be the host's and not copies of our own.
extern template struct llvm::Any::TypeId<const Module *>;
extern template struct llvm::Any::TypeId<const Function *>;
extern template struct llvm::Any::TypeId<const Loop *>;
extern template struct llvm::Any::TypeId<const LazyCallGraph::SCC *>;

enum class UnitKind : uint8_t { Unknown, Module, Component, Function };

struct Observer {
  void *state;
  void (*before)(void *, Bytes passClass, UnitKind, const void *unit);
  void (*after)(void *, bool changed, bool unitSurvives);
  void (*analysesCleared)(void *, Bytes name);
  void (*drop)(void *);
};

enum class Place : uint8_t { Named, PipelineEnd, BeforeLink, AfterLink };

struct Checker {
  void *state;
  bool (*accepts)(void *, Bytes name, bool nested);
  void (*check)(void *, Module *, Place, unsigned level, Bytes name);
  void (*drop)(void *);
};

namespace {

struct CheckPass : PassInfoMixin<CheckPass> {
  std::shared_ptr<void> owner;
  Checker checker;
  Place place;
  unsigned level;
  std::string text;

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    checker.check(checker.state, &module, place, level, StringRef(text));
    return PreservedAnalyses::all();
  }
  static StringRef name() { return "irlint"; }
  static bool isRequired() { return true; }
  void printPipeline(raw_ostream &out, function_ref<StringRef(StringRef)>) { out << text; }
};

} // namespace

extern "C" {

PassInstrumentationCallbacks *irlint_instrumentation(PassBuilder *builder) {
  return builder->getPassInstrumentationCallbacks();
}

TargetMachine *irlint_builder_machine(PassBuilder *builder) { return builder->TM; }

Bytes irlint_pass_name(PassInstrumentationCallbacks *callbacks, Bytes passClass) {
  return callbacks->getPassNameForClassName(passClass.text());
}

void irlint_observe(PassInstrumentationCallbacks *callbacks, Observer observer) {
  std::shared_ptr<void> owner(observer.state, observer.drop);
  callbacks->registerBeforeNonSkippedPassCallback([owner, observer](StringRef pass, Any unit) {
    if (auto *function = any_cast<const Function *>(&unit))
      observer.before(observer.state, pass, UnitKind::Function, *function);
    else if (auto *loop = any_cast<const Loop *>(&unit))
      observer.before(observer.state, pass, UnitKind::Function, (*loop)->getHeader()->getParent());
    else if (auto *component = any_cast<const LazyCallGraph::SCC *>(&unit))
      observer.before(observer.state, pass, UnitKind::Component, *component);
    else if (auto *module = any_cast<const Module *>(&unit))
      observer.before(observer.state, pass, UnitKind::Module, *module);
    else
      observer.before(observer.state, pass, UnitKind::Unknown, nullptr);
  });
  callbacks->registerAfterPassCallback([observer](StringRef, Any, const PreservedAnalyses &kept) {
    observer.after(observer.state, !kept.areAllPreserved(), true);
  });
  callbacks->registerAfterPassInvalidatedCallback(
      [observer](StringRef, const PreservedAnalyses &) { observer.after(observer.state, true, false); });
  callbacks->registerAnalysesClearedCallback(
      [observer](StringRef name) { observer.analysesCleared(observer.state, name); });
}

const Function *irlint_component_function(const LazyCallGraph::SCC *component, size_t index) {
  return index < size_t(component->size()) ? &(component->begin() + index)->getFunction() : nullptr;
}

void irlint_register_checker(PassBuilder *builder, Checker checker) {
  std::shared_ptr<void> owner(checker.state, checker.drop);
  auto add = [=](ModulePassManager &passes, Place place, unsigned level, StringRef text = "irlint") {
    passes.addPass(CheckPass{{}, owner, checker, place, level, text.str()});
  };
  builder->registerPipelineParsingCallback(
      [=](StringRef name, ModulePassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (!checker.accepts(checker.state, name, false))
          return false;
        add(passes, Place::Named, 2, name);
        return true;
      });
  auto nested = [=](StringRef name, auto &, ArrayRef<PassBuilder::PipelineElement>) {
    return checker.accepts(checker.state, name, true);
  };
  using Elements = ArrayRef<PassBuilder::PipelineElement>;
  builder->registerPipelineParsingCallback(std::function<bool(StringRef, CGSCCPassManager &, Elements)>(nested));
  builder->registerPipelineParsingCallback(std::function<bool(StringRef, FunctionPassManager &, Elements)>(nested));
  builder->registerPipelineParsingCallback(std::function<bool(StringRef, LoopPassManager &, Elements)>(nested));
  builder->registerFullLinkTimeOptimizationLastEPCallback(
      [=](ModulePassManager &passes, OptimizationLevel level) {
        add(passes, Place::AfterLink, level.getSpeedupLevel());
      });
#if LLVM_SINCE(20)
  builder->registerOptimizerLastEPCallback(
      [=](ModulePassManager &passes, OptimizationLevel level, ThinOrFullLTOPhase phase) {
        Place place = phase == ThinOrFullLTOPhase::None              ? Place::PipelineEnd
                      : phase == ThinOrFullLTOPhase::ThinLTOPostLink ? Place::AfterLink
                                                                     : Place::BeforeLink;
        add(passes, place, level.getSpeedupLevel());
      });
#else
  // The phase is not passed, but shows: only a pipeline that feeds the backend
  // drops available_externally bodies.
  builder->registerOptimizerLastEPCallback([=](ModulePassManager &passes, OptimizationLevel level) {
    std::string text;
    raw_string_ostream out(text);
    passes.printPipeline(out, [](StringRef name) { return name; });
    bool last = level == OptimizationLevel::O0 || StringRef(text).contains("EliminateAvailableExternally");
    add(passes, last ? Place::PipelineEnd : Place::BeforeLink, level.getSpeedupLevel());
  });
#endif
}

uint32_t irlint_plugin_api_version() { return LLVM_PLUGIN_API_VERSION; }
uint32_t irlint_llvm_major() { return LLVM_VERSION_MAJOR; }

// Calls `hook` with the builder before the passes run, and with null after.
void irlint_run_pipeline(Module *module, TargetMachine *machine, Bytes pipeline, const Bytes *plugins,
                         size_t pluginCount, void (*hook)(void *, PassBuilder *), void *state,
                         Sink error) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassInstrumentationCallbacks callbacks;
  StandardInstrumentations standard(module->getContext(), false); // One of them honours optnone.
  standard.registerCallbacks(callbacks, &modules);
  PassBuilder builder(machine, PipelineTuningOptions(), std::nullopt, &callbacks);
  for (Bytes path : ArrayRef(plugins, pluginCount)) {
    Expected<PassPlugin> plugin = PassPlugin::Load(path.text().str());
    if (!plugin)
      return error(toString(plugin.takeError()));
    plugin->registerPassBuilderCallbacks(builder);
  }
  hook(state, &builder);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  if (Error failure = builder.parsePassPipeline(passes, pipeline.text()))
    return error(toString(std::move(failure)));
  passes.run(*module, modules);
  modules.clear(); // As before a backend: cached analyses hold handles of their own.
  hook(state, nullptr);
}
}
