// Observes a host's own code generator. Nothing here changes what it emits.
#include "diagnostic.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

#if LLVM_SINCE(22)
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCSectionELF.h"
#include "llvm/MC/MCSymbolWasm.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#endif

using namespace llvm;

// Each includes those before it.
enum class RawInterest : uint8_t { None, Outcome, SelectedReferences, References, Declarers };

struct BackendCallbacks {
  RawInterest (*interest)();
  void (*started)(Module *, TargetMachine *);
  void (*irPassEnded)(Bytes pass);
  // An operand of a machine instruction: a global, or else a symbol by its name.
  void (*referenced)(const Function *, const GlobalValue *, Bytes symbol, bool isMangled, const Metadata *location);
  void (*diagnosed)(RawDiagnostic);
  void (*symbol)(Bytes name, bool isDefined);
  void (*finished)(bool isComplete);
  // If it returns, LLVM ends the process.
  void (*failed)(RawDiagnostic);
};

#if LLVM_SINCE(22)
namespace {

BackendCallbacks observer;

// Stands in front of the host's handler, which still gets everything.
struct ErrorObserver final : DiagnosticHandler {
  std::unique_ptr<DiagnosticHandler> host;
  // Asked once, since the pass manager asks for one remark before each pass.
  bool hasRemarks;

  explicit ErrorObserver(std::unique_ptr<DiagnosticHandler> own)
      : host(std::move(own)), hasRemarks(host->isAnyRemarkEnabled()) {}

  bool handleDiagnostics(const DiagnosticInfo &info) override {
    if (info.getSeverity() == DS_Error) {
      host->HasErrors = true;
      passOn(info, observer.diagnosed);
    }
    return host->handleDiagnostics(info);
  }
  bool isAnalysisRemarkEnabled(StringRef pass) const override { return hasRemarks && host->isAnalysisRemarkEnabled(pass); }
  bool isMissedOptRemarkEnabled(StringRef pass) const override { return host->isMissedOptRemarkEnabled(pass); }
  bool isPassedOptRemarkEnabled(StringRef pass) const override { return host->isPassedOptRemarkEnabled(pass); }
  bool isAnyRemarkEnabled() const override { return hasRemarks; }
};

template <typename Base> struct ReadOnlyPass : Base {
  static inline char ID;

  ReadOnlyPass() : Base(ID) {}
  StringRef getPassName() const override { return "irlint"; }
  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.setPreservesAll();
    if constexpr (std::is_same_v<Base, MachineFunctionPass>)
      Base::getAnalysisUsage(usage);
  }
};

// Looks at the module after one pass. A function that the pass declared is now the last.
struct Lookout {
  StringRef pass;
  const Function *&last;

  void look(const Module &module) {
    const Function *now = module.empty() ? nullptr : &module.getFunctionList().back();
    if (std::exchange(last, now) != now)
      observer.irPassEnded(pass);
  }
};

struct AfterFunctionPass final : ReadOnlyPass<FunctionPass> {
  Lookout lookout;

  explicit AfterFunctionPass(Lookout lookout) : lookout(lookout) {}
  bool runOnFunction(Function &function) override { return lookout.look(*function.getParent()), false; }
};

struct AfterModulePass final : ReadOnlyPass<ModulePass> {
  Lookout lookout;

  explicit AfterModulePass(Lookout lookout) : lookout(lookout) {}
  bool runOnModule(Module &module) override { return lookout.look(module), false; }
};

struct ReferencesPass final : ReadOnlyPass<MachineFunctionPass> {
  bool runOnMachineFunction(MachineFunction &code) override {
    for (const MachineBasicBlock &block : code)
      for (const MachineInstr &instruction : block.instrs()) {
        auto tell = [&](const GlobalValue *global, StringRef symbol, bool isMangled) {
          observer.referenced(&code.getFunction(), global, symbol, isMangled, instruction.getDebugLoc().get());
        };
        for (const MachineOperand &operand : instruction.operands())
          if (operand.isGlobal())
            tell(operand.getGlobal(), {}, false);
          else if (operand.isSymbol() && !instruction.isInlineAsm()) // There it is the text.
            tell(nullptr, operand.getSymbolName(), false);
          else if (operand.isMCSymbol() && !operand.getMCSymbol()->isTemporary())
            tell(nullptr, operand.getMCSymbol()->getName(), true);
      }
    return false;
  }
};

// Takes the passes that a target adds, and puts ours between them.
struct Interleaver final : legacy::PassManagerBase {
  legacy::PassManagerBase *host = nullptr;
  bool followsIrPasses = false, followsPrologues = false;
  const Function *lastFunction = nullptr;

  void add(Pass *pass) override {
    // The manager may free a pass that it is given.
    const void *id = pass->getPassID();
    followsIrPasses &= id != &FinalizeISelID;
    const PassInfo *info = followsIrPasses ? PassRegistry::getPassRegistry()->getPassInfo(id) : nullptr;
    bool changesIr = info && !info->isAnalysis() && !pass->getAsImmutablePass();
    PassKind kind = pass->getPassKind();
    host->add(pass);
    // One of the same kind leaves the nesting of the managers as it is.
    if (changesIr && kind == PT_Function)
      host->add(new AfterFunctionPass({info->getPassArgument(), lastFunction}));
    else if (changesIr && kind == PT_Module)
      host->add(new AfterModulePass({info->getPassArgument(), lastFunction}));
    // Lines are most exact just after selection, but the calls of a prologue come later.
    if (id == &FinalizeISelID || (id == &FuncletLayoutID && followsPrologues))
      host->add(new ReferencesPass);
  }
};

// The assemblers for ELF and wasm start with a symbol for each of the dozens of sections that they may need.
bool isSpareSection(const MCContext &context, const MCSymbol &symbol) {
  if (symbol.Fragment)
    return false;
  if (context.getObjectFileType() == MCContext::IsWasm)
    return static_cast<const MCSymbolWasm &>(symbol).isSection();
  const MCSectionELF *section = context.ELFUniquingMap.lookup(symbol.getName());
  return section && section->getBeginSymbol() == &symbol;
}

void tellSymbols(const MCContext &context) {
  for (const auto &entry : context.getSymbols()) {
    const MCSymbol *symbol = entry.second.Symbol;
    // The fragments have been freed, so this must not look into one.
    if (symbol && !symbol->isTemporary() && !isSpareSection(context, *symbol))
      observer.symbol(symbol->getName(), symbol->Fragment || symbol->isVariable() || symbol->isCommon());
  }
}

// As the first pass, it is initialised before all others and finalised after them.
struct OutermostPass final : ModulePass {
  static inline char ID;
  TargetMachine &machine;
  Interleaver interleaver;
  ErrorObserver *errors = nullptr;

  explicit OutermostPass(TargetMachine &machine) : ModulePass(ID), machine(machine) {}
  StringRef getPassName() const override { return "irlint"; }
  void getAnalysisUsage(AnalysisUsage &usage) const override { usage.setPreservesAll(); }
  bool runOnModule(Module &) override { return false; }

  bool doInitialization(Module &module) override {
    auto handler = std::make_unique<ErrorObserver>(module.getContext().getDiagnosticHandler());
    errors = handler.get();
    module.getContext().setDiagnosticHandler(std::move(handler), true);
    observer.started(&module, &machine);
    return false;
  }

  bool doFinalization(Module &module) override {
    if (module.getContext().getDiagHandlerPtr() == errors)
      module.getContext().setDiagnosticHandler(std::move(errors->host), true);
    auto *info = getAnalysisIfAvailable<MachineModuleInfoWrapperPass>();
    bool isComplete = info && TargetPassConfig::willCompleteCodeGenPipeline();
    if (isComplete)
      tellSymbols(info->getMMI().getContext());
    observer.finished(isComplete);
    return false;
  }
};

void addPasses(TargetMachine &machine, legacy::PassManagerBase &passes, TargetPassConfig *config) {
  RawInterest interest = observer.interest();
  if (interest == RawInterest::None)
    return;
  auto *outermost = new OutermostPass(machine);
  passes.add(outermost);
  outermost->interleaver.followsIrPasses = interest == RawInterest::Declarers;
  outermost->interleaver.followsPrologues = interest >= RawInterest::References;
  if (interest >= RawInterest::SelectedReferences)
    outermost->interleaver.host = std::exchange(config->PM, &outermost->interleaver);
}

} // namespace
#endif

// For every backend that this process sets up from now on. To be called once.
extern "C" void irlint_observe_backends([[maybe_unused]] BackendCallbacks callbacks) {
#if LLVM_SINCE(22)
  observer = callbacks;
  // Never freed: other threads may still be at work when the process exits.
  new RegisterTargetPassConfigCallback(addPasses);
  // LLVM has one handler, and no way to read it, so the host's cannot be called or put back.
  remove_fatal_error_handler();
  install_fatal_error_handler([](void *, const char *reason, bool) { observer.failed(fatalError(reason)); });
#endif
}
