// What an instruction means: the memory that it touches, where it goes next, and what it assumes.
#include "shim.h"

#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Operator.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

enum class RawConstantKind : uint8_t { Other, Integer, Undefined, Expression };

enum class RawIntrinsic : uint8_t { None, Other, Assume, LifetimeStart, LifetimeEnd, MemCpy, ReturnsArgument };

// The size is `length` if there is one, and else `bytes`, where 0 stands for unknown.
struct RawAccess {
  const Value *pointer, *length;
  uint64_t bytes, alignment;
  bool writes, isVolatile;
};

struct RawScalarAccess {
  uint64_t bytes, alignment;
};

// `constant + index * scale`, where `index` is one of `indexCount` that are not constant. It may be null.
struct RawOffset {
  const Value *index;
  int64_t constant, scale;
  unsigned indexCount;
};

static const DILocalVariable *localVariable(const Value *slot) {
  for (DbgVariableRecord *declaration : findDVRDeclares(const_cast<Value *>(slot)))
    return declaration->getVariable();
  if (auto *alloca = dyn_cast<Instruction>(slot))
    for (DbgVariableRecord *assignment : at::getDVRAssignmentMarkers(alloca))
      return assignment->getVariable();
  return nullptr;
}

extern "C" {

RawConstantKind irlint_constant_kind(const Value *value, int64_t *number) {
  auto *integer = dyn_cast<ConstantInt>(value);
  if (integer && value->getType()->isIntegerTy() && integer->getBitWidth() <= 64) {
    *number = integer->getSExtValue();
    return RawConstantKind::Integer;
  }
  if (isa<ConstantPointerNull>(value) && value->getType()->isPointerTy())
    return RawConstantKind::Integer;
  if (isa<UndefValue>(value))
    return RawConstantKind::Undefined;
  return isa<ConstantExpr>(value) ? RawConstantKind::Expression : RawConstantKind::Other;
}

unsigned irlint_scalar_bits(const Value *value) { return value->getType()->getScalarSizeInBits(); }

unsigned irlint_lane_count(const Value *value) {
  auto *vector = dyn_cast<FixedVectorType>(value->getType());
  return vector ? vector->getNumElements() : 0;
}

RawIntrinsic irlint_intrinsic(const Instruction *instruction) {
  auto *call = dyn_cast<IntrinsicInst>(instruction);
  switch (call ? call->getIntrinsicID() : Intrinsic::not_intrinsic) {
  case Intrinsic::assume:
    return RawIntrinsic::Assume;
  case Intrinsic::lifetime_start:
    return RawIntrinsic::LifetimeStart;
  case Intrinsic::lifetime_end:
    return RawIntrinsic::LifetimeEnd;
  case Intrinsic::memcpy:
  case Intrinsic::memcpy_inline:
    return RawIntrinsic::MemCpy;
  case Intrinsic::expect:
  case Intrinsic::expect_with_probability:
  case Intrinsic::threadlocal_address:
    return RawIntrinsic::ReturnsArgument;
  default:
    return call ? RawIntrinsic::Other : RawIntrinsic::None;
  }
}

// The size is zero unless it is a load or a store of a number or a pointer, and is not volatile.
RawScalarAccess irlint_scalar_access(const Instruction *instruction, const Module *module) {
  auto describe = [&](auto *access, Type *type) -> RawScalarAccess {
    uint64_t bytes = type->isPointerTy()         ? module->getDataLayout().getPointerSize(type->getPointerAddressSpace())
                     : type->isIntegerTy()       ? divideCeil(type->getIntegerBitWidth(), 8)
                     : type->isFloatingPointTy() ? type->getPrimitiveSizeInBits().getFixedValue() / 8
                                                 : 0;
    return {access->isVolatile() ? 0 : bytes, access->getAlign().value()};
  };
  if (auto *store = dyn_cast<StoreInst>(instruction))
    return describe(store, store->getValueOperand()->getType());
  auto *load = dyn_cast<LoadInst>(instruction);
  return load ? describe(load, load->getType()) : RawScalarAccess{0, 1};
}

// Gives the number of accesses, which is at most two, and fills one in. Of a copy's, the first is the write.
unsigned irlint_access(const Instruction *instruction, const Module *module, unsigned index, RawAccess *access) {
  auto typed = [&](const Value *pointer, Type *type, MaybeAlign alignment, bool writes) {
    if (!type->isSized())
      return false;
    uint64_t bytes = module->getDataLayout().getTypeStoreSize(type).getKnownMinValue();
    *access = {pointer, nullptr, bytes, alignment.valueOrOne().value(), writes, instruction->isVolatile()};
    return bytes > 0;
  };
  auto untyped = [&](unsigned count) {
    if (index < count)
      *access = {instruction->getOperand(index), nullptr, 0, 1, index == 0, false};
    return count;
  };
  if (auto *load = dyn_cast<LoadInst>(instruction))
    return typed(load->getPointerOperand(), load->getType(), load->getAlign(), false);
  if (auto *store = dyn_cast<StoreInst>(instruction))
    return typed(store->getPointerOperand(), store->getValueOperand()->getType(), store->getAlign(), true);
  if (auto *update = dyn_cast<AtomicRMWInst>(instruction))
    return typed(update->getPointerOperand(), update->getType(), update->getAlign(), true);
  if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(instruction))
    return typed(exchange->getPointerOperand(), exchange->getNewValOperand()->getType(), exchange->getAlign(), true);
  auto *call = dyn_cast<CallBase>(instruction);
  if (!call)
    return untyped(isa<VAArgInst>(instruction));
  if (auto *memory = dyn_cast<MemIntrinsic>(call)) {
    uint64_t alignment = call->getParamAlign(index).valueOrOne().value();
    *access = {call->getArgOperand(index), memory->getLength(), 0, alignment, index == 0, memory->isVolatile()};
    return 1 + isa<MemTransferInst>(memory);
  }
  switch (call->getIntrinsicID()) {
  case Intrinsic::vacopy:
    return untyped(2);
  case Intrinsic::vastart:
  case Intrinsic::vaend:
  case Intrinsic::stackrestore:
    return untyped(1);
  }
  AttributeList attributes = call->getAttributes();
  Type *result = attributes.hasAttrSomewhere(Attribute::StructRet) ? attributes.getParamStructRetType(0) : nullptr;
  return result && typed(call->getArgOperand(0), result, call->getParamAlign(0), true);
}

// False for a vector of pointers or a scalable type. `wanted` counts among the indices that are not constant.
// The caller gives a zeroed offset, and what is zero in the answer is not written.
bool irlint_element_offset(const Value *value, const Module *module, unsigned wanted, RawOffset *offset) {
  auto *address = dyn_cast<GEPOperator>(value);
  if (!address || !address->getType()->isPointerTy())
    return false;
  const DataLayout &layout = module->getDataLayout();
  // Most select one member of a structure, or the start of an array.
  auto *first = address->getNumOperands() == 3 ? dyn_cast<ConstantInt>(address->getOperand(1)) : nullptr;
  if (auto *second = first && first->isZero() ? dyn_cast<ConstantInt>(address->getOperand(2)) : nullptr) {
    if (second->isZero())
      return true;
    if (auto *holder = dyn_cast<StructType>(address->getSourceElementType())) {
      TypeSize start = layout.getStructLayout(holder)->getElementOffset(second->getZExtValue());
      offset->constant = start.getKnownMinValue();
      return !start.isScalable();
    }
  }
  uint64_t sum = 0;
  for (auto step = gep_type_begin(address); step != gep_type_end(address); ++step) {
    auto *constant = dyn_cast<ConstantInt>(step.getOperand());
    if (constant && constant->isZero())
      continue;
    StructType *structure = step.getStructTypeOrNull();
    TypeSize size = structure ? layout.getStructLayout(structure)->getElementOffset(constant->getZExtValue())
                              : step.getSequentialElementStride(layout);
    if (size.isScalable() || (constant && constant->getBitWidth() > 64))
      return false;
    if (constant)
      sum += size.getFixedValue() * (structure ? 1 : constant->getSExtValue());
    else if (offset->indexCount++ == wanted)
      *offset = {step.getOperand(), 0, int64_t(size.getFixedValue()), offset->indexCount};
  }
  offset->constant = sum;
  return true;
}

// Both numbers are sign-extended, which keeps their signed and their unsigned order.
bool irlint_compare(const Instruction *instruction, int64_t left, int64_t right) {
  auto *comparison = dyn_cast<ICmpInst>(instruction);
  return comparison && ICmpInst::compare(APInt(64, left, true), APInt(64, right, true), comparison->getPredicate());
}

const Value *irlint_simplify(const Instruction *instruction, const Module *module) {
  SimplifyQuery query = SimplifyQuery(module->getDataLayout()).getWithoutUndef();
  return simplifyInstruction(const_cast<Instruction *>(instruction), query);
}

unsigned irlint_switch_successor(const Instruction *instruction, int64_t number) {
  if (auto *choice = dyn_cast<SwitchInst>(instruction))
    for (auto arm : choice->cases())
      if (arm.getCaseValue()->getValue().trySExtValue() == number)
        return arm.getSuccessorIndex();
  return 0;
}

// False past the last case, and for a case of more than 64 bits.
bool irlint_case_value(const Instruction *instruction, unsigned index, int64_t *number) {
  auto *choice = dyn_cast<SwitchInst>(instruction);
  return choice && index < choice->getNumCases() &&
         irlint_constant_kind((choice->case_begin() + index)->getCaseValue(), number) == RawConstantKind::Integer;
}

// The arguments of a call, or else all operands.
unsigned irlint_input_count(const Instruction *instruction) {
  auto *call = dyn_cast<CallBase>(instruction);
  return call ? call->arg_size() : instruction->getNumOperands();
}

bool irlint_is_cast(const Instruction *instruction) { return instruction->isCast(); }

const Type *irlint_allocated_type(const Instruction *instruction) {
  auto *slot = dyn_cast<AllocaInst>(instruction);
  return slot ? slot->getAllocatedType() : nullptr;
}

const BasicBlock *irlint_incoming_block(const Instruction *instruction, unsigned index) {
  auto *phi = dyn_cast<PHINode>(instruction);
  return phi && index < phi->getNumIncomingValues() ? phi->getIncomingBlock(index) : nullptr;
}

bool irlint_has_no_signed_wrap(const Instruction *instruction) {
  return isa<OverflowingBinaryOperator>(instruction) && instruction->hasNoSignedWrap();
}

bool irlint_is_tail_call(const Instruction *instruction) {
  auto *call = dyn_cast<CallInst>(instruction);
  return call && call->isTailCall();
}

bool irlint_is_sanitizer_code(const Instruction *instruction) { return instruction->hasMetadata(LLVMContext::MD_nosanitize); }

bool irlint_is_volatile(const Instruction *instruction) { return instruction->isVolatile(); }

bool irlint_is_promotable(const Instruction *instruction) {
  auto *slot = dyn_cast<AllocaInst>(instruction);
  return slot && !slot->isArrayAllocation() && !slot->isSwiftError() && isAllocaPromotable(slot);
}

static const Instruction *promotableFrom(const BasicBlock *block, BasicBlock::const_iterator at) {
  at = std::find_if(at, block->end(), [](const Instruction &it) { return irlint_is_promotable(&it); });
  return at == block->end() ? nullptr : &*at;
}

const Instruction *irlint_first_promotable(const BasicBlock *block) { return promotableFrom(block, block->begin()); }

const Instruction *irlint_next_promotable(const Instruction *last) {
  return promotableFrom(last->getParent(), std::next(last->getIterator()));
}

// For the branch that closes a loop.
bool irlint_must_progress(const Instruction *latch) {
  MDNode *loop = latch->getMetadata(LLVMContext::MD_loop);
  return latch->getFunction()->mustProgress() || findOptionMDForLoopID(loop, "llvm.loop.mustprogress");
}

bool irlint_null_pointer_is_defined(const Function *function, unsigned addressSpace) {
  return NullPointerIsDefined(function, addressSpace);
}

bool irlint_may_write(const Function *function, bool throughArguments) {
  return isModSet(function->getMemoryEffects().getModRef(throughArguments ? IRMemLocation::ArgMem : IRMemLocation::Other));
}

bool irlint_has_local_linkage(const GlobalValue *global) { return global->hasLocalLinkage(); }

bool irlint_is_declaration_for_linker(const GlobalValue *global) { return global->isDeclarationForLinker(); }

// `isInterposable` searches the module's flags before it asks whether the global is `dso_local`.
bool irlint_is_interposable(const GlobalValue *global) {
  return global->isDSOLocal() ? GlobalValue::isInterposableLinkage(global->getLinkage()) : global->isInterposable();
}

bool irlint_ends_at_once(const Function *function) {
  return !function->empty() && !function->front().empty() && isa<UnreachableInst>(function->front().back());
}

bool irlint_has_address_taken(const Function *function) { return function->hasAddressTaken(); }

// For a call, the callee's attributes count too.
bool irlint_parameter_has(const Value *value, unsigned index, unsigned kind) {
  if (auto *call = dyn_cast<CallBase>(value))
    return index < call->arg_size() && call->paramHasAttr(index, static_cast<Attribute::AttrKind>(kind));
  auto *function = dyn_cast<Function>(value);
  return function && function->hasParamAttribute(index, static_cast<Attribute::AttrKind>(kind));
}

Bytes irlint_local_variable_name(const Value *slot) {
  const DILocalVariable *variable = localVariable(slot);
  return variable ? variable->getName() : slot->getName();
}

const Metadata *irlint_local_variable_type(const Value *slot) {
  const DILocalVariable *variable = localVariable(slot);
  return variable ? variable->getRawType() : nullptr;
}
}
