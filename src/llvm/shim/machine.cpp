// Target machines: what a subtarget can do, and running its backend.
#include "shim.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/InitializePasses.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#if LLVM_SINCE(22)
#include "llvm/Analysis/RuntimeLibcallInfo.h"
#endif

using namespace llvm;

namespace {

const Target *findTarget(const Triple &triple, std::string &error) {
  return TargetRegistry::lookupTarget(tripleArgument(triple), error);
}

const TargetLowering *loweringOf(const TargetMachine *machine, const Function *function) {
  const TargetSubtargetInfo *subtarget = machine->getSubtargetImpl(*function);
  return subtarget ? subtarget->getTargetLowering() : nullptr;
}

std::unique_ptr<MCSubtargetInfo> subtargetInfo(Bytes tripleText, StringRef cpu) {
  Triple triple(tripleText.text());
  std::string error;
  const Target *target = findTarget(triple, error);
  if (!target)
    return nullptr;
#if LLVM_SINCE(22)
  return std::unique_ptr<MCSubtargetInfo>(target->createMCSubtargetInfo(triple, cpu, ""));
#else
  return std::unique_ptr<MCSubtargetInfo>(target->createMCSubtargetInfo(triple.str(), cpu, ""));
#endif
}

// Tells Rust the description and the command-line name of each pass.
struct NamingPassManager final : legacy::PassManager {
  const Sink *names;

  void add(Pass *pass) override {
    const PassInfo *info = names ? PassRegistry::getPassRegistry()->getPassInfo(pass->getPassID()) : nullptr;
    if (info) {
      (*names)(pass->getPassName());
      (*names)(info->getPassArgument());
    }
    legacy::PassManager::add(pass);
  }
};

} // namespace

extern "C" {

void irlint_initialize_targets() {
  InitializeAllTargets();
  InitializeAllTargetMCs();
  InitializeAllAsmPrinters();
  InitializeAllAsmParsers();
}

bool irlint_knows_processor(Bytes tripleText, Bytes cpu, Bytes feature) {
  // Several checks of one module ask, and each new one parses the target's features.
  // It is never freed, since a thread may end after LLVM has shut down.
  thread_local StringMap<std::unique_ptr<MCSubtargetInfo>> *made = new StringMap<std::unique_ptr<MCSubtargetInfo>>;
  auto &info = (*made)[tripleText.text()];
  if (!info)
    info = subtargetInfo(tripleText, "");
  auto named = [&](const SubtargetFeatureKV &known) { return feature.text() == known.Key; };
  return info && (!cpu.size || info->isCPUStringValid(cpu.text())) &&
         (!feature.size || any_of(info->getAllProcessorFeatures(), named));
}

// The features that a processor has by itself. LLVM warns of one that it does not know.
void irlint_processor_features(Bytes triple, Bytes cpu, Sink out) {
  if (auto info = subtargetInfo(triple, cpu.text()))
    for (const SubtargetFeatureKV &feature : info->getAllProcessorFeatures())
      if (info->getFeatureBits().test(feature.Value))
        out(feature.Key);
}

// A line for each feature of the target: its name, and then those that it directly implies.
void irlint_target_features(Bytes triple, Sink out) {
  if (auto info = subtargetInfo(triple, ""))
    for (const SubtargetFeatureKV &feature : info->getAllProcessorFeatures()) {
      std::string line = feature.Key;
      for (const SubtargetFeatureKV &other : info->getAllProcessorFeatures())
        if (feature.Implies.getAsBitset().test(other.Value))
          line += std::string(" ") + other.Key;
      out(line + "\n");
    }
}

// A line for each processor of the target.
void irlint_target_processors(Bytes triple, Sink out) {
  if (auto info = subtargetInfo(triple, ""))
    for (const SubtargetSubTypeKV &processor : info->getAllProcessorDescriptions())
      out(std::string(processor.Key) + "\n");
}

// With the options of `host` if there is one, and otherwise with llc's.
TargetMachine *irlint_machine_new(const Module *module, const TargetMachine *host, Bytes tripleText,
                                  Bytes cpu, Bytes features, unsigned level) {
  Triple triple(tripleText.text());
  std::string error;
  const Target *target = findTarget(triple, error);
  if (!target)
    return nullptr;
  TargetOptions options;
  options.UseInitArray = true;
  options.EmulatedTLS = triple.hasDefaultEmulatedTLS();
  options.DataSections = triple.hasDefaultDataSections();
  std::optional<Reloc::Model> relocation;
  std::optional<CodeModel::Model> code;
  if (module) {
    code = module->getCodeModel();
    if (module->getPICLevel() != PICLevel::NotPIC)
      relocation = Reloc::PIC_;
    if (auto *abi = dyn_cast_or_null<MDString>(module->getModuleFlag("target-abi")))
      options.MCOptions.ABIName = abi->getString().str();
  }
  if (host && host->getTargetTriple().getArch() == triple.getArch()) {
    std::string abi = options.MCOptions.ABIName;
    options = host->Options;
    if (options.MCOptions.ABIName.empty())
      options.MCOptions.ABIName = abi;
    // These name files, which are the host's to write.
    options.StackUsageOutput = options.MCOptions.SplitDwarfFile = options.MCOptions.AsSecureLogFile = "";
    relocation = host->getRelocationModel();
    code = host->getCodeModel();
  }
  return target->createTargetMachine(tripleArgument(triple), cpu.text(), features.text(), options,
                                     relocation, code, static_cast<CodeGenOptLevel>(level));
}

unsigned irlint_machine_level(const TargetMachine *machine) {
  return static_cast<unsigned>(machine->getOptLevel());
}

Bytes irlint_machine_triple(const TargetMachine *machine) { return StringRef(machine->getTargetTriple().str()); }

Bytes irlint_machine_cpu(const TargetMachine *machine) { return machine->getTargetCPU(); }

Bytes irlint_machine_features(const TargetMachine *machine) { return machine->getTargetFeatureString(); }

bool irlint_machine_integrates_assembler(const TargetMachine *machine) {
  return !machine->Options.DisableIntegratedAS;
}

bool irlint_machine_fits(const TargetMachine *machine, Bytes triple) {
  return machine->getTargetTriple().getArch() == Triple(triple.text()).getArch();
}

// Prepares a module for this machine as llc does.
void irlint_machine_adopt(const TargetMachine *machine, Module *module, Bytes features) {
  module->setTargetTriple(tripleArgument(machine->getTargetTriple()));
  module->setDataLayout(machine->createDataLayout());
  for (Function &function : *module) {
    StringRef own = function.getFnAttribute("target-features").getValueAsString();
    if (!features.size || (own.empty() && function.isDeclaration()))
      continue;
    // Some passes read only the attribute.
    StringRef base = own.empty() ? machine->getTargetFeatureString() : own;
    function.addFnAttr("target-features", StringRef((base + "," + features.text()).str()).ltrim(','));
  }
}

bool irlint_type_is_legal(const TargetMachine *machine, const Function *function, Type *type) {
  const TargetLowering *lowering = loweringOf(machine, function);
  return lowering && lowering->isTypeLegal(EVT::getEVT(type, true));
}

bool irlint_operation_is_legal(const TargetMachine *machine, const Instruction *instruction) {
  const TargetLowering *lowering = loweringOf(machine, instruction->getFunction());
  if (!lowering)
    return false;
  if (isa<GetElementPtrInst>(instruction)) // Scaling an index takes a multiplication.
    return lowering->isOperationLegal(ISD::MUL, lowering->getPointerTy(instruction->getModule()->getDataLayout()));
  return lowering->isOperationLegal(lowering->InstructionOpcodeToISD(instruction->getOpcode()),
                                    EVT::getEVT(instruction->getType(), true));
}

// Emits an object file. Assembly, which is thrown away, stands in if the target has no object writer.
bool irlint_machine_emit(TargetMachine *machine, Module *module, bool verify, bool assemble,
                         const Sink *passNames, Sink out) noexcept {
  bool object = assemble && machine->getTarget().hasMCAsmBackend();
  SmallString<0> code;
  raw_svector_ostream stream(code);
  {
    NamingPassManager passes;
    passes.names = passNames;
    if (passNames) // The one erasing pass that does not register its own name.
      initializeExpandVariadicsPass(*PassRegistry::getPassRegistry());
    passes.add(new TargetLibraryInfoWrapperPass(machine->getTargetTriple()));
#if LLVM_SINCE(22)
    const TargetOptions &options = machine->Options;
    passes.add(new RuntimeLibraryInfoWrapper(machine->getTargetTriple(), options.ExceptionModel,
                                             options.FloatABIType, options.EABIVersion,
                                             options.MCOptions.ABIName, options.VecLib));
#endif
    auto kind = object ? CodeGenFileType::ObjectFile : CodeGenFileType::AssemblyFile;
    if (machine->addPassesToEmitFile(passes, stream, nullptr, kind, !verify))
      return false;
    passes.run(*module);
  }
  out(object ? code.str() : StringRef());
  return true;
}
}
