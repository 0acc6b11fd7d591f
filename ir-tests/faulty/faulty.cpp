// A plugin whose passes have the faults that irlint looks for. For tests only.
//
//   hold<G>             keeps an asserting handle on the global G
//   hold-guarded<G>     the same, after a callback that releases the handle when G is deleted
//   hold-then-guard<G>  the same, with the callback registered second
//   erase<G>            erases G
//   add-call<F>         adds `F(first argument)` to each function, asking no questions
//   contend<N>          has another thread, and holds LLVM's pass registry during the next N forks
//   crash<F>            dereferences null on the function F
//   give-up<F>          reports a fatal error on the function F
//
// For hosts that take no pipeline, the variable FAULTY holds module passes to run first.
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueHandle.h"
#include "llvm/PassRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

#include <thread>
#include <unistd.h>

using namespace llvm;

namespace {

// What AssertingVH is in an LLVM with assertions. This one registers in any build.
struct AssertingHandle : ValueHandleBase {
  AssertingHandle() : ValueHandleBase(Assert) {}
  void set(Value *value) { ValueHandleBase::operator=(value); }
};

struct Guard final : CallbackVH {
  AssertingHandle *handle;

  Guard(Value *value, AssertingHandle *handle) : CallbackVH(value), handle(handle) {}
  void deleted() override {
    handle->set(nullptr);
    setValPtr(nullptr);
  }
};

// The handles outlive the pipeline, as a front end's do.
void hold(Module &module, StringRef kind, StringRef name) {
  GlobalValue *global = module.getNamedValue(name);
  auto *handle = new AssertingHandle;
  if (kind == "hold-guarded")
    new Guard(global, handle);
  handle->set(global);
  if (kind == "hold-then-guard")
    new Guard(global, handle);
}

void addCall(Function &function, StringRef name) {
  if (function.isDeclaration() || function.arg_empty())
    return;
  IRBuilder<> builder(&*function.getEntryBlock().getFirstInsertionPt());
  Module &module = *function.getParent();
  Type *size = builder.getIntPtrTy(module.getDataLayout());
  builder.CreateCall(module.getOrInsertFunction(name, size, function.getArg(0)->getType()), function.getArg(0));
}

// What a thread of ThinLTO does by chance.
void contend(int forks) {
  static int remaining = forks;
  static auto &lock = PassRegistry::getPassRegistry()->Lock;
  std::thread(pause).detach();
  pthread_atfork([] { remaining > 0 && lock.lock(); }, [] { remaining-- > 0 && lock.unlock(); }, nullptr);
}

struct FaultyPass : PassInfoMixin<FaultyPass> {
  std::string kind, argument;

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    if (kind == "erase")
      module.getNamedValue(argument)->eraseFromParent();
    else if (kind == "contend")
      contend(std::stoi(argument));
    else if (kind == "add-call")
      for (Function &function : module)
        addCall(function, argument);
    else
      hold(module, kind, argument);
    return PreservedAnalyses::none();
  }

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    if (kind == "add-call")
      addCall(function, argument);
    else if (function.getName() == argument && kind == "give-up")
      report_fatal_error("this pass gives up");
    else if (function.getName() == argument)
      *static_cast<volatile int *>(nullptr) = 0;
    return PreservedAnalyses::none();
  }

  static StringRef name() { return "faulty"; }
  static bool isRequired() { return true; }
};

template <typename Manager> bool parse(StringRef text, Manager &passes, ArrayRef<StringRef> kinds) {
  auto [kind, rest] = text.split('<');
  if (!is_contained(kinds, kind))
    return false;
  passes.addPass(FaultyPass{{}, kind.str(), rest.drop_back().str()});
  return true;
}

void registerPasses(PassBuilder &builder) {
  using Elements = ArrayRef<PassBuilder::PipelineElement>;
  builder.registerPipelineParsingCallback([](StringRef text, ModulePassManager &passes, Elements) {
    return parse(text, passes, {"hold", "hold-guarded", "hold-then-guard", "erase", "add-call", "contend"});
  });
  builder.registerPipelineParsingCallback([](StringRef text, FunctionPassManager &passes, Elements) {
    return parse(text, passes, {"add-call", "crash", "give-up"});
  });
  builder.registerPipelineStartEPCallback([&builder](ModulePassManager &passes, OptimizationLevel) {
    if (const char *pipeline = getenv("FAULTY"))
      cantFail(builder.parsePassPipeline(passes, pipeline));
  });
}

} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  PassPluginLibraryInfo info{LLVM_PLUGIN_API_VERSION, "faulty", "0", registerPasses};
#if LLVM_VERSION_MAJOR >= 22
  // llc builds no pipeline, so there the variable FAULTY_HOLD names a global to hold.
  info.PreCodeGenCallback = [](Module &module, TargetMachine &, CodeGenFileType, raw_pwrite_stream &) {
    if (const char *name = getenv("FAULTY_HOLD"))
      hold(module, "hold", name);
    return false;
  };
#endif
  return info;
}
