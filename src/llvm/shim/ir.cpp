// Questions about IR that the C API cannot ask.
#include "shim.h"

#include "llvm-c/Core.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Mangler.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ModuleSlotTracker.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

struct RawTypeKind {
  LLVMTypeKind kind;
  // An integer's width, or a pointer's address space.
  unsigned number;
};

extern "C" {

void irlint_demangle(Bytes name, Sink out) { out(demangle(name.text())); }

void irlint_symbol_name(const GlobalValue *global, Sink out) {
  SmallString<64> name;
  Mangler().getNameWithPrefix(name, global, false);
  out(name);
}

Bytes irlint_section(const GlobalValue *global) { return global->getSection(); }

const Comdat *irlint_comdat(const GlobalValue *global) {
  auto *object = dyn_cast<GlobalObject>(global);
  return object ? object->getComdat() : nullptr;
}

Bytes irlint_comdat_name(const Comdat *comdat) { return comdat->getName(); }

const GlobalObject *irlint_aliasee_object(const GlobalValue *global) {
  return global->getAliaseeObject();
}

const GlobalValue *irlint_named_global(const Module *module, Bytes name) {
  return module->getNamedValue(name.text());
}

const MDNode *irlint_association(const GlobalValue *global) {
  auto *object = dyn_cast<GlobalObject>(global);
  return object ? object->getMetadata(LLVMContext::MD_associated) : nullptr;
}

const NamedMDNode *irlint_named_metadata(const Module *module, Bytes name, unsigned *count) {
  const NamedMDNode *list = module->getNamedMetadata(name.text());
  *count = list ? list->getNumOperands() : 0;
  return list;
}

const Metadata *irlint_named_metadata_operand(const NamedMDNode *list, unsigned index) {
  return list->getOperand(index);
}

unsigned irlint_metadata_size(const Metadata *metadata) {
  auto *node = dyn_cast<MDNode>(metadata);
  return node ? node->getNumOperands() : 0;
}

const Metadata *irlint_metadata_operand(const MDNode *node, unsigned index) {
  return node->getOperand(index).get();
}

const Value *irlint_metadata_value(const Metadata *metadata) {
  auto *wrapper = dyn_cast<ValueAsMetadata>(metadata);
  return wrapper ? wrapper->getValue() : nullptr;
}

Bytes irlint_metadata_string(const Metadata *metadata) {
  auto *string = dyn_cast<MDString>(metadata);
  return string ? string->getString() : StringRef();
}

// As LLVMGetTypeKind, but without the kinds that only some versions of llvm-sys have, such as x86_mmx.
RawTypeKind irlint_type_kind(const Type *type) {
  if (type->isPointerTy())
    return {LLVMPointerTypeKind, cast<PointerType>(type)->getAddressSpace()};
  if (type->isIntegerTy())
    return {LLVMIntegerTypeKind, type->getIntegerBitWidth()};
  switch (type->getTypeID()) {
#define KIND(name) case Type::name##TyID: return {LLVM##name##TypeKind, 0};
    KIND(Void) KIND(Struct) KIND(Array) KIND(Function) KIND(ScalableVector)
    KIND(Half) KIND(BFloat) KIND(Float) KIND(Double) KIND(X86_FP80) KIND(FP128) KIND(PPC_FP128)
    KIND(Label) KIND(Token) KIND(Metadata)
#undef KIND
  case Type::FixedVectorTyID:
    return {LLVMVectorTypeKind, 0};
  default:
    return {LLVMTargetExtTypeKind, 0};
  }
}

const Value *irlint_operand(const Value *value, unsigned index) {
  auto *user = dyn_cast<User>(value);
  return user && index < user->getNumOperands() ? user->getOperand(index) : nullptr;
}

unsigned irlint_use_count(const Value *value) {
  return isa<ConstantData>(value) ? 0 : std::distance(value->use_begin(), value->use_end());
}

const Value *irlint_strip_casts(const Value *value) { return value->stripPointerCasts(); }

bool irlint_is_constant_data(const Value *value) { return isa<ConstantData>(value); }

const Function *irlint_block_address_function(const Value *value) {
  auto *address = dyn_cast<BlockAddress>(value);
  return address ? address->getFunction() : nullptr;
}

const BlockAddress *irlint_block_address(const BasicBlock *block) {
  return BlockAddress::lookup(block);
}

bool irlint_position(const Value *value, SourcePosition *position) {
  auto give = [&](const auto *node, unsigned column) {
    if (!node || !node->getLine())
      return false;
    *position = {node->getDirectory(), node->getFilename(), node->getLine(), column};
    return true;
  };
  if (auto *instruction = dyn_cast<Instruction>(value)) {
    const DILocation *location = instruction->getDebugLoc().get();
    return location && give(location, location->getColumn());
  }
  if (auto *function = dyn_cast<Function>(value))
    return give(function->getSubprogram(), 0);
  SmallVector<DIGlobalVariableExpression *, 1> descriptions;
  if (auto *variable = dyn_cast<GlobalVariable>(value))
    variable->getDebugInfo(descriptions);
  return !descriptions.empty() && give(descriptions[0]->getVariable(), 0);
}

// The keys of a function's or a variable's attributes, other than those that LLVM has numbers for.
void irlint_string_attribute_keys(const GlobalValue *global, Sink out) {
  AttributeSet attributes;
  if (auto *function = dyn_cast<Function>(global))
    attributes = function->getAttributes().getFnAttrs();
  else if (auto *variable = dyn_cast<GlobalVariable>(global))
    attributes = variable->getAttributes();
  for (Attribute attribute : attributes)
    if (attribute.isStringAttribute())
      out(attribute.getKindAsString());
}

const Metadata *irlint_debug_location(const Instruction *instruction) { return instruction->getDebugLoc().get(); }

// Gives the place of the call that this code was inlined at, if it was.
const Metadata *irlint_location_position(const Metadata *node, SourcePosition *position) {
  auto *location = dyn_cast<DILocation>(node);
  if (!location)
    return nullptr;
  *position = {location->getDirectory(), location->getFilename(), location->getLine(), location->getColumn()};
  return location->getInlinedAt();
}

static AttributeList attributesOf(const Value *value) {
  if (auto *call = dyn_cast<CallBase>(value))
    return call->getAttributes();
  auto *function = dyn_cast<Function>(value);
  return function ? function->getAttributes() : AttributeList();
}

// A hash of the function attributes or of all others, without the kinds that `ignored` marks.
uint64_t irlint_attribute_hash(const Value *value, bool ofFunction, const bool *ignored, size_t kinds) {
  AttributeList list = attributesOf(value);
  uint64_t hash = 0;
  for (unsigned index : list.indexes())
    if ((index == AttributeList::FunctionIndex) == ofFunction)
      for (Attribute attribute : list.getAttributes(index)) {
        size_t kind = attribute.isStringAttribute() ? kinds : size_t(attribute.getKindAsEnum());
        if (kind >= kinds || !ignored[kind])
          hash = hash_combine(hash, index, attribute.getRawPointer());
      }
  return hash;
}

const void *irlint_function_attributes(const Value *value) {
  return attributesOf(value).getFnAttrs().SetNode;
}

bool irlint_has_attribute(const Value *value, unsigned kind) {
  return attributesOf(value).hasFnAttr(static_cast<Attribute::AttrKind>(kind));
}

bool irlint_has_attribute_anywhere(const Value *value, unsigned kind) {
  return attributesOf(value).hasAttrSomewhere(static_cast<Attribute::AttrKind>(kind));
}

bool irlint_string_attribute(const Value *value, Bytes key, Bytes *text) {
  Attribute attribute = attributesOf(value).getFnAttr(key.text());
  if (attribute.isValid())
    *text = attribute.getValueAsString();
  return attribute.isValid();
}

bool irlint_has_attribute_like(const Value *value, Bytes prefix) {
  return any_of(attributesOf(value).getFnAttrs(), [&](Attribute attribute) {
    return attribute.isStringAttribute() && attribute.getKindAsString().starts_with(prefix.text());
  });
}

bool irlint_is_kernel(const Function *function) {
  return is_contained({CallingConv::AMDGPU_KERNEL, CallingConv::PTX_Kernel, CallingConv::SPIR_KERNEL},
                      function->getCallingConv());
}

bool irlint_is_intrinsic(const Function *function) { return function->isIntrinsic(); }

bool irlint_is_target_intrinsic(const Function *function) {
  return function->isTargetIntrinsic();
}

bool irlint_has_side_effects(const Instruction *instruction) {
  return instruction->mayHaveSideEffects() || instruction->isTerminator();
}

bool irlint_is_atomic(const Instruction *instruction) { return instruction->isAtomic(); }

Bytes irlint_opcode_name(const Instruction *instruction) {
  return StringRef(instruction->getOpcodeName());
}

Bytes irlint_sync_scope(const Instruction *instruction) {
  auto scope = getAtomicSyncScopeID(instruction);
  if (!scope || *scope == SyncScope::System)
    return StringRef();
  SmallVector<StringRef, 8> names;
  instruction->getContext().getSyncScopeNames(names);
  return names[*scope];
}

// What the operands do not show: predicate, ordering, alignment, flags, a GEP's element type.
uint64_t irlint_instruction_bits(const Instruction *instruction) {
  if (auto *address = dyn_cast<GetElementPtrInst>(instruction))
    return reinterpret_cast<uintptr_t>(address->getSourceElementType());
  uint64_t scope = getAtomicSyncScopeID(instruction).value_or(0);
  return instruction->getSubclassDataFromValue() |
         uint64_t(instruction->getRawSubclassOptionalData()) << 16 | scope << 32;
}

uint64_t irlint_pointer_alignment(const Value *pointer, const Module *module) {
  return pointer->getPointerAlignment(module->getDataLayout()).value();
}

bool irlint_static_alloca_size(const AllocaInst *alloca, uint64_t *bytes) {
  if (!alloca->isStaticAlloca())
    return false;
  // Not getAllocationSize, which asserts on several scalable vectors and on a count of over 64 bits.
  TypeSize each = alloca->getModule()->getDataLayout().getTypeAllocSize(alloca->getAllocatedType());
  *bytes = SaturatingMultiply(each.getKnownMinValue(), cast<ConstantInt>(alloca->getArraySize())->getLimitedValue());
  return true;
}

ModuleSlotTracker *irlint_printer_new(const Module *module) {
  return new ModuleSlotTracker(module, false);
}

void irlint_printer_free(ModuleSlotTracker *slots) { delete slots; }

void irlint_print_instruction(ModuleSlotTracker *slots, const Instruction *instruction, Sink out) {
  std::string text;
  raw_string_ostream stream(text);
  instruction->print(stream, *slots);
  out(text);
}
}
