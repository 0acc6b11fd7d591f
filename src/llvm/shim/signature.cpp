// Questions about what a function or a call passes: its attributes, and its types in IR and in the source.
#include "shim.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace llvm;

struct RawParameter {
  const Type *byValue, *structReturn;
  uint64_t alignment;
  bool signExtends, zeroExtends, isNoUndef;
};

struct RawDebugType {
  unsigned tag;
  Bytes name;
  uint64_t bits;
  const Metadata *base, *elements;
  uint64_t offsetInBits;
  unsigned encoding;
  bool isBitField;
};

static AttributeList attributesAt(const Value *value) {
  if (auto *call = dyn_cast<CallBase>(value))
    return call->getAttributes();
  auto *function = dyn_cast_or_null<Function>(value);
  return function ? function->getAttributes() : AttributeList();
}

extern "C" {

const void *irlint_attribute_list(const Value *value) { return attributesAt(value).getRawPointer(); }

// Whether the call has its callee's type and convention, and the same attributes on each value.
bool irlint_is_written_like(const Instruction *instruction, const Function *callee) {
  auto *call = dyn_cast<CallBase>(instruction);
  if (!call || call->getFunctionType() != callee->getFunctionType() || call->getCallingConv() != callee->getCallingConv())
    return false;
  AttributeList own = call->getAttributes(), theirs = callee->getAttributes();
  for (unsigned index = 0; index <= call->arg_size(); index++)
    if (own.getAttributes(index) != theirs.getAttributes(index))
      return false;
  return true;
}

// Index 0 is the result. `others` gets the remaining attributes that can move a value, as IR text.
void irlint_parameter(const Value *value, unsigned index, RawParameter *parameter, Sink others) {
  AttributeSet own = attributesAt(value).getAttributes(index), inherited;
  // The backend takes an attribute that a call lacks from its callee.
  if (auto *call = dyn_cast<CallBase>(value); call && call->getCalledFunction())
    inherited = call->getCalledFunction()->getAttributes().getAttributes(index);
  *parameter = {};
  // The call's own come last, and so win.
  for (AttributeSet set : {inherited, own})
    for (Attribute attribute : set)
      switch (attribute.isStringAttribute() ? Attribute::None : attribute.getKindAsEnum()) {
      case Attribute::ByVal:
        parameter->byValue = attribute.getValueAsType();
        break;
      case Attribute::StructRet:
        parameter->structReturn = attribute.getValueAsType();
        break;
      case Attribute::Alignment:
        parameter->alignment = attribute.getValueAsInt();
        break;
      case Attribute::SExt:
        parameter->signExtends = true;
        break;
      case Attribute::ZExt:
        parameter->zeroExtends = true;
        break;
      case Attribute::NoUndef:
        parameter->isNoUndef = true;
        break;
      case Attribute::InReg:
      case Attribute::Nest:
      case Attribute::StackAlignment:
      case Attribute::SwiftSelf:
      case Attribute::SwiftAsync:
        others(attribute.getAsString());
        break;
      default:
        break;
      }
}

const Value *irlint_argument(const Function *function, unsigned index) {
  return index < function->arg_size() ? function->getArg(index) : nullptr;
}

// Null for anything but an argument that is a pointer to its value, as `byval` and `byref` ones are.
const Type *irlint_type_in_memory(const Value *value) {
  auto *argument = dyn_cast<Argument>(value);
  return argument && argument->getType()->isPointerTy() ? argument->getPointeeInMemoryValueType() : nullptr;
}

// Zero for a type that has no fixed size.
uint64_t irlint_type_size(const Module *module, Type *type, bool withPadding) {
  if (!type->isSized() || type->isScalableTy())
    return 0;
  const DataLayout &layout = module->getDataLayout();
  return withPadding ? layout.getTypeAllocSize(type) : layout.getTypeStoreSize(type);
}

bool irlint_array_length(const Type *type, uint64_t *length) {
  *length = type->isArrayTy() ? type->getArrayNumElements() : 0;
  return type->isArrayTy();
}

bool irlint_is_packed(const Type *type, bool andLiteral) {
  auto *structure = dyn_cast<StructType>(type);
  return structure && structure->isPacked() && (!andLiteral || structure->isLiteral());
}

uint64_t irlint_member_offset(const Module *module, Type *type, unsigned index) {
  if (!type->isSized() || type->isScalableTy())
    return 0;
  const DataLayout &layout = module->getDataLayout();
  if (auto *structure = dyn_cast<StructType>(type))
    return index < structure->getNumElements() ? uint64_t(layout.getStructLayout(structure)->getElementOffset(index)) : 0;
  return type->isArrayTy() ? index * uint64_t(layout.getTypeAllocSize(type->getArrayElementType())) : 0;
}

// The byte at which an `extractvalue` or an `insertvalue` works.
uint64_t irlint_aggregate_offset(const Instruction *instruction) {
  ArrayRef<unsigned> indices;
  if (auto *extract = dyn_cast<ExtractValueInst>(instruction))
    indices = extract->getIndices();
  else if (auto *insert = dyn_cast<InsertValueInst>(instruction))
    indices = insert->getIndices();
  uint64_t offset = 0;
  Type *type = indices.empty() ? nullptr : instruction->getOperand(0)->getType();
  for (unsigned index : indices) {
    offset += irlint_member_offset(instruction->getModule(), type, index);
    type = type->getContainedType(type->isArrayTy() ? 0 : index);
  }
  return offset;
}

// Of a load or a store, or of this operand of a call.
uint64_t irlint_access_alignment(const Instruction *instruction, unsigned operand) {
  if (auto *load = dyn_cast<LoadInst>(instruction))
    return load->getAlign().value();
  if (auto *store = dyn_cast<StoreInst>(instruction))
    return store->getAlign().value();
  auto *call = dyn_cast<CallBase>(instruction);
  return call ? call->getParamAlign(operand).valueOrOne().value() : 1;
}

bool irlint_is_in_entry_block(const Instruction *instruction) {
  return instruction->getParent() && instruction->getParent()->isEntryBlock();
}

bool irlint_is_equality(const Instruction *instruction) {
  auto *comparison = dyn_cast<ICmpInst>(instruction);
  return comparison && comparison->isEquality();
}

bool irlint_is_big_endian(const Module *module) { return module->getDataLayout().isBigEndian(); }

const Metadata *irlint_debug_type(const GlobalValue *global) {
  if (auto *function = dyn_cast<Function>(global))
    return function->getSubprogram() ? function->getSubprogram()->getRawType() : nullptr;
  SmallVector<DIGlobalVariableExpression *, 1> descriptions;
  if (auto *variable = dyn_cast<GlobalVariable>(global))
    variable->getDebugInfo(descriptions);
  return descriptions.empty() ? nullptr : descriptions[0]->getVariable()->getRawType();
}

// For a compile unit, the elements are its enumerations.
void irlint_describe_type(const Metadata *node, RawDebugType *out) {
  *out = {0, StringRef(), 0, nullptr, nullptr, 0, 0, false};
  if (auto *type = dyn_cast<DIType>(node))
    *out = {unsigned(type->getTag()), type->getName(), type->getSizeInBits(), nullptr, nullptr,
            type->getOffsetInBits(), 0, type->isBitField()};
  if (auto *basic = dyn_cast<DIBasicType>(node)) {
    out->encoding = basic->getEncoding();
  } else if (auto *derived = dyn_cast<DIDerivedType>(node)) {
    out->base = derived->isStaticMember() || derived->isVirtual() ? nullptr : derived->getRawBaseType();
  } else if (auto *composite = dyn_cast<DICompositeType>(node)) {
    out->base = composite->getRawBaseType();
    out->elements = composite->getRawElements();
  } else if (auto *subroutine = dyn_cast<DISubroutineType>(node)) {
    out->elements = subroutine->getRawTypeArray();
  } else if (auto *enumerator = dyn_cast<DIEnumerator>(node)) {
    out->name = enumerator->getName();
  } else if (auto *unit = dyn_cast<DICompileUnit>(node)) {
    out->elements = unit->getRawEnumTypes();
  }
}
}
