// What a host finds in the plugin: its description, and its pass.
#include "pass_plugin.h"

#include "llvm/Config/abi-breaking.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

enum class RawPlace : uint8_t { Named, PipelineEnd, BeforeLink, AfterLink };

struct CheckerCallbacks {
  void *state;
  bool (*accepts)(void *, Bytes name, bool nested);
  bool (*followsPipelines)(void *);
  void (*check)(void *, Module *, TargetMachine *, RawPlace, unsigned level, Bytes name);
  void (*drop)(void *);
};

namespace {

struct CheckPass : PassInfoMixin<CheckPass> {
  std::shared_ptr<void> owner;
  CheckerCallbacks checker;
  TargetMachine *machine;
  RawPlace place;
  unsigned level;
  std::string text;

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    checker.check(checker.state, &module, machine, place, level, StringRef(text));
    return PreservedAnalyses::all();
  }
  static StringRef name() { return "irlint"; }
  static bool isRequired() { return true; }
  void printPipeline(raw_ostream &out, function_ref<StringRef(StringRef)>) { out << text; }
};

// The host's `-irlint=`. LLVM aborts if an option is registered twice, so a second copy of this
// file, in the command or in another plugin, shares that of the first.
const cl::list<std::string> &option() {
  static const cl::list<std::string> *values = [] {
    if (cl::Option *known = cl::getRegisteredOptions().lookup("irlint"))
      return static_cast<cl::list<std::string> *>(known);
    return new cl::list<std::string>("irlint", cl::desc("Options for irlint"), cl::value_desc("options"));
  }();
  return *values;
}

// Whether the plugin is new to this builder. Clang and flang name it twice to some jobs of an offload compile.
bool claim(PassBuilder &builder) {
  // The builder keeps the token alive, so a later builder at the same address does not find it.
  static thread_local std::weak_ptr<PassBuilder *> last;
  if (auto known = last.lock(); known && *known == &builder)
    return false;
  auto token = std::make_shared<PassBuilder *>(&builder);
  builder.registerAnalysisRegistrationCallback([token](ModuleAnalysisManager &) {});
  last = token;
  return true;
}

} // namespace

extern "C" {

uint32_t irlint_llvm_major() { return LLVM_VERSION_MAJOR; }

PassPluginLibraryInfo irlint_plugin_info(const char *name, const char *version, void (*add)(PassBuilder &),
                                         [[maybe_unused]] bool (*beforeCodeGen)(Module &, TargetMachine &)) {
  // ABI-breaking checks change the layout of LLVM's classes. A host has only one of these two
  // symbols, so the wrong host refuses the plugin. The header's own reference falls to --gc-sections.
#if LLVM_ENABLE_ABI_BREAKING_CHECKS
  [[maybe_unused]] int *volatile guard = &EnableABIBreakingChecks;
#else
  [[maybe_unused]] int *volatile guard = &DisableABIBreakingChecks;
#endif
  // The host parses its options after it has loaded its plugins.
  option();
  PassPluginLibraryInfo info{};
  info.APIVersion = LLVM_PLUGIN_API_VERSION;
  info.PluginName = name;
  info.PluginVersion = version;
  static auto *addOnce = add;
  info.RegisterPassBuilderCallbacks = [](PassBuilder &builder) {
    if (claim(builder))
      addOnce(builder);
  };
#if LLVM_SINCE(22)
  static auto *hook = beforeCodeGen;
  info.PreCodeGenCallback = [](Module &module, TargetMachine &machine, auto, auto &) { return hook(module, machine); };
#endif
  return info;
}

void irlint_option_values(Sink out) {
  for (const std::string &value : option())
    out(value);
}

void irlint_register_checker(PassBuilder *builder, CheckerCallbacks checker) {
  std::shared_ptr<void> owner(checker.state, checker.drop);
  TargetMachine *machine = builder->TM;
  auto add = [=](ModulePassManager &passes, RawPlace place, unsigned level, StringRef text = "irlint") {
    if (place == RawPlace::Named || checker.followsPipelines(checker.state))
      passes.addPass(CheckPass{{}, owner, checker, machine, place, level, text.str()});
  };
  builder->registerPipelineParsingCallback(
      [=](StringRef name, ModulePassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (!checker.accepts(checker.state, name, false))
          return false;
        add(passes, RawPlace::Named, 2, name);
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
        add(passes, RawPlace::AfterLink, level.getSpeedupLevel());
      });
#if LLVM_SINCE(20)
  builder->registerOptimizerLastEPCallback(
      [=](ModulePassManager &passes, OptimizationLevel level, ThinOrFullLTOPhase phase) {
        RawPlace place = phase == ThinOrFullLTOPhase::None              ? RawPlace::PipelineEnd
                         : phase == ThinOrFullLTOPhase::ThinLTOPostLink ? RawPlace::AfterLink
                                                                        : RawPlace::BeforeLink;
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
    add(passes, last ? RawPlace::PipelineEnd : RawPlace::BeforeLink, level.getSpeedupLevel());
  });
#endif
}
}
