// Runs instruction selection on a probe, and tells which registers and stack slots its values use.
// The probe moves each value to or from a constant address, with a volatile access.
#include "shim.h"

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

enum class RawRole : uint8_t { Stored, Passed, Spilled, Preserved, Popped };

// A register has a name and units. A stack slot has an offset, and so has a register that is spilled to one.
struct RawLocation {
  RawRole role;
  uint64_t address;
  Bytes name;
  const unsigned *units;
  size_t unitCount;
  int64_t offset;
  uint64_t size;
};

struct LocationSink {
  void *state;
  void (*receive)(void *, RawLocation);
};

namespace {

// Zero for an instruction that is none of the probe's accesses.
uint64_t probedAddress(const MachineInstr &instruction) {
  for (const MachineMemOperand *access : instruction.memoperands())
    if (auto *address = dyn_cast_or_null<ConstantExpr>(access->getValue()); address && access->isVolatile())
      if (auto *number = dyn_cast<ConstantInt>(address->getOperand(0)))
        return number->getZExtValue() + access->getOffset();
  return 0;
}

struct LocationReader {
  const MachineFunction &code;
  LocationSink sink;
  const MachineRegisterInfo &registers = code.getRegInfo();
  const TargetRegisterInfo &target = *code.getSubtarget().getRegisterInfo();
  const MachineFrameInfo &frame = code.getFrameInfo();
  std::vector<const MachineInstr *> all = {};

  // `copy` is the virtual register at the other end of the copy, whose class gives the size.
  void tell(RawRole role, uint64_t address, MCRegister physical, Register copy, int64_t offset = 0) {
    SmallVector<unsigned> units;
    for (auto unit : target.regunits(physical))
      units.push_back(static_cast<unsigned>(unit));
    uint64_t bits = copy.isVirtual() ? target.getRegSizeInBits(*registers.getRegClass(copy)).getKnownMinValue() : 0;
    sink.receive(sink.state, {role, address, StringRef(target.getName(physical)), units.data(), units.size(), offset, bits / 8});
  }

  void tell(RawRole role, uint64_t address, int64_t offset, uint64_t size, const unsigned *words = nullptr, size_t count = 0) {
    sink.receive(sink.state, {role, address, StringRef(), words, count, offset, size});
  }

  // The instruction and all that its operands are made from, also by way of a temporary on the stack.
  void collect(const MachineInstr *instruction, std::vector<const MachineInstr *> &found) {
    if (!instruction || is_contained(found, instruction))
      return;
    found.push_back(instruction);
    for (const MachineOperand &operand : instruction->uses()) {
      auto isSame = [&](const MachineOperand &other) { return other.isFI() && other.getIndex() == operand.getIndex(); };
      if (operand.isReg() && operand.isUse() && operand.getReg().isVirtual())
        collect(registers.getUniqueVRegDef(operand.getReg()), found);
      else if (operand.isFI() && !frame.isFixedObjectIndex(operand.getIndex()))
        for (const MachineInstr *other : all)
          if (other->mayStore() && any_of(other->operands(), isSame))
            collect(other, found);
    }
  }

  bool carriesValue(const MachineOperand &operand) {
    return operand.isReg() && operand.getReg().isPhysical() && !registers.isReserved(operand.getReg());
  }

  void readStore(const MachineInstr *store) {
    std::vector<const MachineInstr *> found;
    collect(store, found);
    uint64_t address = probedAddress(*store);
    std::optional<int> slot;
    bool isLoaded = false;
    for (const MachineInstr *step : found) {
      for (const MachineOperand &operand : step->operands())
        if (operand.isFI() && frame.isFixedObjectIndex(operand.getIndex()))
          slot = operand.getIndex();
      // A load may reach from the slot of one half of a value into that of the other.
      for (const MachineMemOperand *access : step->memoperands())
        if (auto *own = dyn_cast_or_null<FixedStackPseudoSourceValue>(access->getPseudoValue());
            own && address && access->getSize().hasValue() && frame.isFixedObjectIndex(own->getFrameIndex())) {
          int64_t start = access->getOffset(), size = access->getSize().getValue().getKnownMinValue();
          tell(RawRole::Stored, address, frame.getObjectOffset(own->getFrameIndex()) + start,
               std::max(size, frame.getObjectSize(own->getFrameIndex()) - start));
          isLoaded = true;
        }
    }
    for (const MachineInstr *step : found) {
      if (!step->isCopy() || !carriesValue(step->getOperand(1)))
        continue;
      MCRegister physical = step->getOperand(1).getReg().asMCReg();
      if (address)
        tell(RawRole::Stored, address, physical, step->getOperand(0).getReg());
      else if (slot && store->hasOneMemOperand())
        tell(RawRole::Spilled, 0, physical, step->getOperand(0).getReg(),
             frame.getObjectOffset(*slot) + store->memoperands().front()->getOffset());
    }
    if (address && slot && !isLoaded)
      tell(RawRole::Stored, address, frame.getObjectOffset(*slot), frame.getObjectSize(*slot));
  }

  void readCall(size_t call) {
    for (const MachineOperand &operand : all[call]->operands()) {
      if (operand.isRegMask())
        tell(RawRole::Preserved, 0, 0, 0, operand.getRegMask(), MachineOperand::getRegMaskSize(target.getNumRegs()));
      if (!carriesValue(operand) || !operand.isUse())
        continue;
      std::vector<const MachineInstr *> found;
      for (size_t index = call; index-- && found.empty();)
        if (all[index]->isCopy() && all[index]->getOperand(0).getReg() == operand.getReg())
          collect(all[index], found);
      auto load = find_if(found, [](const MachineInstr *step) { return probedAddress(*step); });
      tell(RawRole::Passed, load == found.end() ? 0 : probedAddress(**load), operand.getReg().asMCReg(), Register());
    }
  }

  void read() {
    for (const MachineBasicBlock &block : code)
      for (const MachineInstr &instruction : block)
        all.push_back(&instruction);
    // Earlier calls are those of `memcpy`, for a `byval`.
    std::optional<size_t> lastCall;
    for (auto [index, instruction] : enumerate(all)) {
      if (instruction->isCall())
        lastCall = index;
      else if (instruction->mayStore())
        readStore(instruction);
      else if (instruction->getOpcode() == code.getSubtarget().getInstrInfo()->getCallFrameDestroyOpcode() &&
               instruction->getNumOperands() > 1 && instruction->getOperand(1).isImm())
        tell(RawRole::Popped, 0, instruction->getOperand(1).getImm(), 0);
    }
    if (lastCall)
      readCall(*lastCall);
  }
};

struct LocationPass final : MachineFunctionPass {
  static inline char ID;
  LocationSink sink;

  explicit LocationPass(LocationSink sink) : MachineFunctionPass(ID), sink(sink) {}
  // The printer, which does not run, would do this. Some targets name a symbol while they select a call.
  bool doInitialization(Module &module) override {
    MachineModuleInfo &info = getAnalysisIfAvailable<MachineModuleInfoWrapperPass>()->getMMI();
    info.getTarget().getObjFileLowering()->Initialize(info.getContext(), info.getTarget());
    return MachineFunctionPass::doInitialization(module);
  }
  bool runOnMachineFunction(MachineFunction &code) override { return LocationReader{code, sink}.read(), false; }
};

// Takes a target's passes up to the end of instruction selection.
struct SelectionOnly final : legacy::PassManager {
  LocationSink sink;
  std::vector<std::unique_ptr<Pass>> unused;
  bool hasSelected = false;

  void add(Pass *pass) override {
    // Hoisting would hide the addresses that tell the probe's values apart.
    if (hasSelected || pass->getPassName() == "Constant Hoisting")
      return void(unused.emplace_back(pass));
    hasSelected = pass->getPassID() == &FinalizeISelID;
    legacy::PassManager::add(pass);
    if (hasSelected)
      legacy::PassManager::add(new LocationPass(sink));
  }
};

} // namespace

extern "C" bool irlint_locate_values(TargetMachine *machine, Module *probe, LocationSink sink) noexcept {
  raw_null_ostream nowhere;
  SelectionOnly passes;
  passes.sink = sink;
  if (machine->addPassesToEmitFile(passes, nowhere, nullptr, CodeGenFileType::Null, true) || !passes.hasSelected)
    return false;
  passes.run(*probe);
  return true;
}
