// Types, values, constants, blocks and instructions.
#include "../opcode.h"
#include "../prefetch.h"
#include "c_api.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

LLVMBool LLVMIsFunctionVarArg(LLVMTypeRef type) { return unwrap(type)->isFunctionVarArg(); }
unsigned LLVMGetNumContainedTypes(LLVMTypeRef type) { return unwrap(type)->getNumContainedTypes(); }

void LLVMGetSubtypes(LLVMTypeRef type, LLVMTypeRef *out) {
  transform(unwrap(type)->subtypes(), out, [](Type *part) { return wrap(part); });
}

char *LLVMPrintTypeToString(LLVMTypeRef type) {
  std::string text;
  raw_string_ostream(text) << *unwrap(type);
  return message(text);
}

#define IS_A(Class) \
  LLVMValueRef LLVMIsA##Class(LLVMValueRef value) { return isa_and_present<Class>(unwrap(value)) ? value : nullptr; }
IS_A(AllocaInst)
IS_A(ConstantDataArray)
IS_A(ConstantExpr)
IS_A(ConstantInt)
IS_A(Function)
IS_A(GlobalAlias)
IS_A(GlobalIFunc)
IS_A(GlobalValue)
IS_A(GlobalVariable)
IS_A(InlineAsm)
IS_A(Instruction)
IS_A(User)

LLVMTypeRef LLVMTypeOf(LLVMValueRef value) { return wrap(unwrap(value)->getType()); }
const char *LLVMGetValueName2(LLVMValueRef value, size_t *size) { return withSize(unwrap(value)->getName(), size); }
void LLVMSetValueName2(LLVMValueRef value, const char *name, size_t size) { unwrap(value)->setName(StringRef(name, size)); }

int LLVMGetNumOperands(LLVMValueRef user) { return unwrap<User>(user)->getNumOperands(); }
LLVMUseRef LLVMGetFirstUse(LLVMValueRef value) { return firstOf(unwrap(value)->uses()); }
LLVMUseRef LLVMGetNextUse(LLVMUseRef use) { return wrap(unwrap(use)->getNext()); }
LLVMValueRef LLVMGetUser(LLVMUseRef use) { return wrap(unwrap(use)->getUser()); }

LLVMBool LLVMIsConstant(LLVMValueRef value) { return isa<Constant>(unwrap(value)); }
LLVMBool LLVMIsUndef(LLVMValueRef value) { return isa<UndefValue>(unwrap(value)); }
LLVMBool LLVMIsNull(LLVMValueRef value) { return LLVMIsConstant(value) && unwrap<Constant>(value)->isNullValue(); }
LLVMBool LLVMIsConstantString(LLVMValueRef array) { return unwrap<ConstantDataSequential>(array)->isString(); }
LLVMOpcode LLVMGetConstOpcode(LLVMValueRef value) { return stableOpcode(unwrap<ConstantExpr>(value)->getOpcode()); }
unsigned long long LLVMConstIntGetZExtValue(LLVMValueRef value) { return unwrap<ConstantInt>(value)->getZExtValue(); }

const char *LLVMGetAsString(LLVMValueRef array, size_t *size) {
  return withSize(unwrap<ConstantDataSequential>(array)->getAsString(), size);
}

const char *LLVMGetInlineAsmAsmString(LLVMValueRef assembly, size_t *size) {
  return withSize(unwrap<InlineAsm>(assembly)->getAsmString(), size);
}

const char *LLVMGetInlineAsmConstraintString(LLVMValueRef assembly, size_t *size) {
  return withSize(unwrap<InlineAsm>(assembly)->getConstraintString(), size);
}

LLVMBasicBlockRef LLVMGetFirstBasicBlock(LLVMValueRef function) { return firstOf(*unwrap<Function>(function)); }
LLVMValueRef LLVMGetBasicBlockParent(LLVMBasicBlockRef block) { return wrap(unwrap(block)->getParent()); }
LLVMValueRef LLVMGetBasicBlockTerminator(LLVMBasicBlockRef block) { return wrap(unwrap(block)->getTerminator()); }
LLVMValueRef LLVMGetFirstInstruction(LLVMBasicBlockRef block) { return firstOf(*unwrap(block)); }

LLVMBasicBlockRef LLVMGetNextBasicBlock(LLVMBasicBlockRef block) {
  prefetchEnds(*unwrap(block));
  return wrap(unwrap(block)->getNextNode());
}

LLVMValueRef LLVMGetNextInstruction(LLVMValueRef at) {
  prefetchAfter(*unwrap<Instruction>(at));
  return wrap(unwrap<Instruction>(at)->getNextNode());
}

LLVMBasicBlockRef LLVMGetInstructionParent(LLVMValueRef at) { return wrap(unwrap<Instruction>(at)->getParent()); }
LLVMOpcode LLVMGetInstructionOpcode(LLVMValueRef at) { return stableOpcode(unwrap<Instruction>(at)->getOpcode()); }
unsigned LLVMGetNumSuccessors(LLVMValueRef terminator) { return unwrap<Instruction>(terminator)->getNumSuccessors(); }

LLVMBasicBlockRef LLVMGetSuccessor(LLVMValueRef terminator, unsigned index) {
  return wrap(unwrap<Instruction>(terminator)->getSuccessor(index));
}

LLVMValueRef LLVMGetCalledValue(LLVMValueRef call) { return wrap(unwrap<CallBase>(call)->getCalledOperand()); }
LLVMTypeRef LLVMGetCalledFunctionType(LLVMValueRef call) { return wrap(unwrap<CallBase>(call)->getFunctionType()); }
unsigned LLVMGetInstructionCallConv(LLVMValueRef call) { return unwrap<CallBase>(call)->getCallingConv(); }
unsigned LLVMGetNumArgOperands(LLVMValueRef call) { return unwrap<CallBase>(call)->arg_size(); }

LLVMTailCallKind LLVMGetTailCallKind(LLVMValueRef call) {
  static_assert(+CallInst::TCK_MustTail == LLVMTailCallKindMustTail && +CallInst::TCK_NoTail == LLVMTailCallKindNoTail);
  return LLVMTailCallKind(unwrap<CallInst>(call)->getTailCallKind());
}
