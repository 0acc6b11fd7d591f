// Walks over all the code of a function, for which a call of the C API per instruction is too slow.
#include "opcode.h"
#include "prefetch.h"
#include "shim.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

struct RawInstructionRow {
  const Instruction *instruction;
  const Type *type;
  // That of the first operand, or a call's function type.
  const Type *operand_type;
  // Null unless it is a call.
  const Value *called;
  unsigned convention;
  LLVMOpcode opcode;
};

struct RawDecoded {
  const Instruction *next;
  const Value *first, *second;
  LLVMOpcode opcode;
};

enum class RawSelection : uint8_t { InlineAssemblyCalls, IndirectCalls, UsersOfGlobals };

static bool isSelected(const Instruction &instruction, RawSelection selection) {
  if (selection == RawSelection::UsersOfGlobals)
    return any_of(instruction.operands(), [](const Value *it) { return isa<Constant>(it) && !isa<ConstantData>(it); });
  auto *call = dyn_cast<CallBase>(&instruction);
  return call && (selection == RawSelection::IndirectCalls ? call->isIndirectCall() : call->isInlineAsm());
}

extern "C" {

// Fills rows from `*next` on, and moves that to the first instruction left, or to null. Gives their number.
size_t irlint_instruction_rows(const Instruction **next, RawInstructionRow *rows, size_t room) {
  const BasicBlock *block = (*next)->getParent();
  BasicBlock::const_iterator at = (*next)->getIterator();
  for (size_t count = 0; count < room; count++) {
    const Instruction &own = *at;
    prefetchAfter(own);
    LLVMOpcode opcode = stableOpcode(own.getOpcode());
    if (auto *call = dyn_cast<CallBase>(&own))
      rows[count] = {&own, own.getType(), call->getFunctionType(), call->getCalledOperand(), call->getCallingConv(), opcode};
    else
      rows[count] = {&own, own.getType(), (own.getNumOperands() ? own.getOperand(0) : &own)->getType(), nullptr, 0, opcode};
    for (++at; at == block->end(); at = block->begin())
      if (!(block = block->getNextNode())) {
        *next = nullptr;
        return count + 1;
      }
  }
  *next = &*at;
  return room;
}

RawDecoded irlint_decode(const Instruction *instruction) {
  prefetchAfter(*instruction);
  auto operands = instruction->operands();
  size_t count = instruction->getNumOperands();
  return {instruction->getNextNode(), count > 0 ? operands.begin()[0].get() : nullptr,
          count > 1 ? operands.begin()[1].get() : nullptr, stableOpcode(instruction->getOpcode())};
}

// This and the next store as many as there is room for, and give the number of all.
size_t irlint_successors(const BasicBlock *block, const BasicBlock **found, size_t room) {
  const Instruction *last = block->getTerminator();
  auto store = [&](auto *terminator) {
    size_t count = terminator->getNumSuccessors();
    for (size_t index = 0; index < std::min(count, room); index++)
      found[index] = terminator->getSuccessor(index);
    return count;
  };
  auto *branch = dyn_cast_or_null<BranchInst>(last);
  return branch ? store(branch) : last && !isa<ReturnInst>(last) ? store(last) : 0;
}

size_t irlint_select_instructions(const Function *function, RawSelection selection, const Instruction **found, size_t room) {
  size_t count = 0;
  for (const BasicBlock &block : *function)
    for (const Instruction &at : block) {
      prefetchAfter(at);
      if (isSelected(at, selection) && count++ < room)
        found[count - 1] = &at;
    }
  return count;
}
}
