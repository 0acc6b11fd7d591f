// Runs a pipeline of the new pass manager.
#include "pass_plugin.h"
#include "unit.h"

#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

extern "C" {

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
