// LLVM's own analyses. A new question is one more function that asks `manager` for a result.
#include "shim.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

// Not the host's managers: a result that we left in them could change what a later pass does.
struct AnalysisManagers {
  PassBuilder builder;
  LoopAnalysisManager loops;
  FunctionAnalysisManager manager;
  CGSCCAnalysisManager sccs;
  ModuleAnalysisManager modules;

  AnalysisManagers() {
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(sccs);
    builder.registerFunctionAnalyses(manager);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, manager, sccs, modules);
  }
};

extern "C" {

AnalysisManagers *irlint_analyses_new() { return new AnalysisManagers; }
void irlint_analyses_free(AnalysisManagers *analyses) { delete analyses; }

bool irlint_has_loop(AnalysisManagers *analyses, Function *function) {
  return !function->isDeclaration() && !analyses->manager.getResult<LoopAnalysis>(*function).empty();
}
}
