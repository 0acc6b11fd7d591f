// Questions about memory: how large a global is, what it holds, and where a pointer points.
#include "shim.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

extern "C" {

bool irlint_global_size(const GlobalValue *global, uint64_t *bytes) {
  Type *type = global->getValueType();
  if (!type->isSized() || type->isScalableTy())
    return false;
  *bytes = global->getParent()->getDataLayout().getTypeAllocSize(type);
  return true;
}

uint64_t irlint_variable_alignment(const GlobalValue *global) {
  auto *variable = dyn_cast<GlobalVariable>(global);
  return variable && variable->getAlign() ? variable->getAlign()->value() : 0;
}

const Value *irlint_constant_element(const Value *value, unsigned index) {
  auto *constant = dyn_cast<Constant>(value);
  bool hasElements = value->getType()->isAggregateType() || value->getType()->isVectorTy();
  return constant && hasElements ? constant->getAggregateElement(index) : nullptr;
}

Bytes irlint_constant_bytes(const Value *value) {
  auto *array = dyn_cast<ConstantDataArray>(value);
  return array ? array->getRawDataValues() : StringRef();
}

const Value *irlint_base_and_offset(const Value *pointer, const Module *module, int64_t *offset) {
  // LLVM's general walk takes long to find that the commonest pointers are their own bases.
  if (!pointer->getType()->isPointerTy() || isa<AllocaInst, LoadInst, Argument, GlobalObject>(pointer))
    return pointer;
  const DataLayout &layout = module->getDataLayout();
  APInt sum(layout.getIndexTypeSizeInBits(pointer->getType()), 0);
  const Value *base = pointer->stripAndAccumulateConstantOffsets(layout, sum, true);
  *offset = sum.trySExtValue().value_or(0);
  return base;
}
}
