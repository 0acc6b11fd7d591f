// Usage: llc INPUT [PLUGIN].  The least that an llc does, so it has fewer symbols than the real one.
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

int main(int count, char **words) {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  InitializeNativeTargetAsmParser();
  LLVMContext context;
  SMDiagnostic problem;
  std::string error;
  auto module = parseIRFile(words[1], problem, context);
  const Triple &triple = module->getTargetTriple();
  std::unique_ptr<TargetMachine> machine(
      TargetRegistry::lookupTarget(triple, error)->createTargetMachine(triple, "", "", {}, std::nullopt));
  module->setDataLayout(machine->createDataLayout());
  PassBuilder builder(machine.get()); // Every llc has one, for -enable-new-pm.
  if (count > 2) {
    PassPlugin plugin = ExitOnError()(PassPlugin::Load(words[2]));
    plugin.registerPassBuilderCallbacks(builder);
    if (plugin.invokePreCodeGenCallback(*module, *machine, CodeGenFileType::AssemblyFile, outs()))
      return 1;
  }
  legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, outs(), nullptr, CodeGenFileType::AssemblyFile);
  passes.run(*module);
}
