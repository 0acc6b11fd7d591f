// A plugin whose passes have the faults that irlint looks for. For tests only.
//
//   hold<G>             keeps an asserting handle on the global G
//   hold-guarded<G>     the same, after a callback that releases the handle when G is deleted
//   hold-then-guard<G>  the same, with the callback registered second
//   erase<G>            erases G, and says so only if it is a module pass
//   index               caches an analysis whose map has an asserting handle on each global as a key
//   sweep<HOW>          erases the unused local globals, and then grows that map. HOW is `tidy` to drop
//                       their keys first, `quiet` to claim that nothing changed, `crash` to end in one
//   add-call<F>         adds `F(first argument)` to each function, asking no questions
//   contend<N>          has another thread, and holds LLVM's pass registry during the next N forks
//   crash<F>            dereferences null on the function F, or on a loop in it
//   crash-in-loop<F>    the same on a loop, in an adaptor that holds no pass manager
//   assert<F>           fails an assertion on the function F
//   unreachable<F>      reaches llvm_unreachable on the function F
//   spin<F>             never ends on the function F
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

#if LLVM_ENABLE_ABI_BREAKING_CHECKS
using AssertingHandle = AssertingVH<Constant>;
#else
// Without those checks AssertingVH is a bare pointer. This is what it is with them.
struct AssertingHandle : ValueHandleBase {
  AssertingHandle(Value *value = nullptr) : ValueHandleBase(Assert, value) {}
  AssertingHandle(const AssertingHandle &other) : ValueHandleBase(Assert, other) {}
  AssertingHandle &operator=(const AssertingHandle &) = default;
  operator Value *() const { return getValPtr(); }
};

template <> struct llvm::DenseMapInfo<AssertingHandle> : DenseMapInfo<Value *> {};
#endif

namespace {

struct Guard final : CallbackVH {
  std::weak_ptr<AssertingHandle> handle;

  Guard(Value *value, std::weak_ptr<AssertingHandle> handle) : CallbackVH(value), handle(handle) {}
  void deleted() override {
    if (auto held = handle.lock())
      *held = AssertingHandle();
    setValPtr(nullptr);
  }
};

std::shared_ptr<AssertingHandle> hold(Module &module, StringRef kind, StringRef name) {
  GlobalValue *global = module.getNamedValue(name);
  auto handle = std::make_shared<AssertingHandle>();
  if (kind == "hold-guarded")
    new Guard(global, handle);
  *handle = AssertingHandle(global);
  if (kind == "hold-then-guard")
    new Guard(global, handle);
  // In clang and llc the handle outlives the pipeline, as a front end's does.
  if (getenv("FAULTY") || getenv("FAULTY_HOLD"))
    new std::shared_ptr(handle);
  return handle;
}

struct Index : AnalysisInfoMixin<Index> {
  using Result = DenseMap<AssertingHandle, unsigned>;
  static inline AnalysisKey Key;

  Result run(Module &module, ModuleAnalysisManager &) {
    Result numbers;
    for (GlobalValue &global : module.global_values())
      numbers.try_emplace(&global, numbers.size());
    return numbers;
  }
};

void sweep(Module &module, Index::Result &numbers, StringRef how) {
  for (GlobalValue &global : make_early_inc_range(module.global_values()))
    if (global.hasLocalLinkage() && global.use_empty()) {
      if (how == "tidy")
        numbers.erase(&global);
      global.eraseFromParent();
    }
  numbers.reserve(1000);
  if (how == "crash")
    abort();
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
  std::shared_ptr<AssertingHandle> handle = nullptr;

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) {
    if (kind == "erase")
      module.getNamedValue(argument)->eraseFromParent();
    else if (kind == "contend")
      contend(std::stoi(argument));
    else if (kind == "add-call")
      for (Function &function : module)
        addCall(function, argument);
    else if (kind == "index")
      analyses.getResult<Index>(module);
    else if (kind == "sweep")
      sweep(module, analyses.getResult<Index>(module), argument);
    else
      handle = hold(module, kind, argument);
    return kind == "index" || argument == "quiet" ? PreservedAnalyses::all() : PreservedAnalyses::none();
  }

  PreservedAnalyses run(Function &function, FunctionAnalysisManager &) {
    if (kind == "add-call")
      addCall(function, argument);
    else if (GlobalValue *global = function.getParent()->getNamedValue(argument); global && kind == "erase")
      return global->eraseFromParent(), PreservedAnalyses::all();
    else if (function.getName() != argument)
      return PreservedAnalyses::all();
    else if (kind == "give-up")
      report_fatal_error("this pass gives up");
    else if (kind == "spin")
      for (volatile bool spins = true; spins;) {
      }
    else if (kind == "assert")
      assert(function.isDeclaration() && "this pass can't take a body");
    else if (kind == "unreachable")
      llvm_unreachable("this pass lost its way");
    else
      *static_cast<volatile int *>(nullptr) = 0;
    return PreservedAnalyses::none();
  }

  PreservedAnalyses run(Loop &loop, LoopAnalysisManager &, LoopStandardAnalysisResults &, LPMUpdater &) {
    if (loop.getHeader()->getParent()->getName() == argument)
      *static_cast<volatile int *>(nullptr) = 0;
    return PreservedAnalyses::all();
  }

  static StringRef name() { return "faulty"; }
  static bool isRequired() { return true; }
};

template <typename Manager> bool parse(StringRef text, Manager &passes, ArrayRef<StringRef> kinds) {
  auto [kind, rest] = text.split('<');
  if (!is_contained(kinds, kind))
    return false;
  passes.addPass(FaultyPass{{}, kind.str(), rest.rtrim('>').str()});
  return true;
}

void registerPasses(PassBuilder &builder) {
  using Elements = ArrayRef<PassBuilder::PipelineElement>;
  builder.registerPipelineParsingCallback([](StringRef text, ModulePassManager &passes, Elements) {
    return parse(text, passes, {"hold", "hold-guarded", "hold-then-guard", "erase", "index", "sweep", "add-call", "contend"});
  });
  builder.registerPipelineParsingCallback([](StringRef text, FunctionPassManager &passes, Elements) {
    if (text.consume_front("crash-in-loop<"))
      return passes.addPass(createFunctionToLoopPassAdaptor(FaultyPass{{}, "crash", text.rtrim('>').str()})), true;
    return parse(text, passes, {"add-call", "crash", "spin", "assert", "unreachable", "give-up", "erase"});
  });
  builder.registerPipelineParsingCallback(
      [](StringRef text, LoopPassManager &passes, Elements) { return parse(text, passes, {"crash"}); });
  builder.registerAnalysisRegistrationCallback(
      [](ModuleAnalysisManager &analyses) { analyses.registerPass([] { return Index(); }); });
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
