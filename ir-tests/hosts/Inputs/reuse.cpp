// Runs one pipeline again and again, as a JIT does, and changes the IR between the runs.
// Usage: reuse PLUGIN
#include "../../../src/llvm/shim/pass_plugin.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

static const char *const unused = R"(
  declare i64 @strlen(ptr)
  define i32 @same(i32 %value) {
    %same = add i32 %value, 0
    ret i32 %same
  })";

// The programmer wrote this call, so no pass is to blame for it.
static const char *const written = R"(
  declare i64 @strlen(ptr)
  define i64 @length(ptr %text) "no-builtins" {
    %length = call i64 @strlen(ptr %text)
    %same = add i64 %length, 0
    ret i64 %same
  })";

int main(int, char **arguments) {
  LLVMContext context;
  PassInstrumentationCallbacks callbacks;
  PassBuilder builder(nullptr, PipelineTuningOptions(), std::nullopt, &callbacks);
  cantFail(PassPlugin::Load(arguments[1])).registerPassBuilderCallbacks(builder);
  auto run = [&](Module &module) {
    LoopAnalysisManager loops;
    FunctionAnalysisManager functions;
    CGSCCAnalysisManager sccs;
    ModuleAnalysisManager modules;
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(sccs);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, sccs, modules);
    ModulePassManager passes;
    cantFail(builder.parsePassPipeline(passes, "function(instcombine),invalidate<all>,irlint"));
    passes.run(module, modules);
  };
  auto add = [](const char *text, Module &module) {
    SMDiagnostic problem;
    if (parseAssemblyInto(MemoryBufferRef(text, "text"), &module, nullptr, problem))
      abort();
  };

  // Each module in turn has the same address.
  std::optional<Module> module;
  add(unused, module.emplace("erased", context));
  run(*module);
  module->getFunction("strlen")->eraseFromParent();
  run(*module);

  add(written, module.emplace("replaced", context));
  run(*module);

  run(module.emplace("extended", context));
  add(written, *module);
  run(*module);
  outs() << "done\n";
}
