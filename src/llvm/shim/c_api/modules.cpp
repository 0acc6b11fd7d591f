// Contexts, modules, their globals, and target machines.
#include "c_api.h"

#include "llvm-c/Analysis.h"
#include "llvm-c/Comdat.h"
#include "llvm-c/DebugInfo.h"
#include "llvm-c/TargetMachine.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace {

constexpr std::pair<GlobalValue::LinkageTypes, LLVMLinkage> linkages[] = {
    {GlobalValue::ExternalLinkage, LLVMExternalLinkage},
    {GlobalValue::InternalLinkage, LLVMInternalLinkage},
    {GlobalValue::PrivateLinkage, LLVMPrivateLinkage},
    {GlobalValue::LinkOnceODRLinkage, LLVMLinkOnceODRLinkage},
    {GlobalValue::LinkOnceAnyLinkage, LLVMLinkOnceAnyLinkage},
    {GlobalValue::WeakODRLinkage, LLVMWeakODRLinkage},
    {GlobalValue::WeakAnyLinkage, LLVMWeakAnyLinkage},
    {GlobalValue::AvailableExternallyLinkage, LLVMAvailableExternallyLinkage},
    {GlobalValue::AppendingLinkage, LLVMAppendingLinkage},
    {GlobalValue::ExternalWeakLinkage, LLVMExternalWeakLinkage},
    {GlobalValue::CommonLinkage, LLVMCommonLinkage}};

template <typename Global> Module &moduleOf(LLVMValueRef global) { return *unwrap<Global>(global)->getParent(); }

} // namespace

void LLVMDisposeMessage(char *text) { free(text); }

LLVMContextRef LLVMContextCreate() { return wrap(new LLVMContext); }
void LLVMContextDispose(LLVMContextRef context) { delete unwrap(context); }

void LLVMDisposeTargetMachine(LLVMTargetMachineRef machine) { delete reinterpret_cast<TargetMachine *>(machine); }
LLVMTargetDataRef LLVMGetModuleDataLayout(LLVMModuleRef module) { return wrap(&unwrap(module)->getDataLayout()); }
unsigned LLVMPointerSize(LLVMTargetDataRef layout) { return unwrap(layout)->getPointerSize(); }

void LLVMDisposeModule(LLVMModuleRef module) { delete unwrap(module); }
LLVMContextRef LLVMGetModuleContext(LLVMModuleRef module) { return wrap(&unwrap(module)->getContext()); }
LLVMBool LLVMStripModuleDebugInfo(LLVMModuleRef module) { return StripDebugInfo(*unwrap(module)); }

const char *LLVMGetModuleIdentifier(LLVMModuleRef module, size_t *size) {
  return withSize(unwrap(module)->getModuleIdentifier(), size);
}

const char *LLVMGetSourceFileName(LLVMModuleRef module, size_t *size) {
  return withSize(unwrap(module)->getSourceFileName(), size);
}

const char *LLVMGetModuleInlineAsm(LLVMModuleRef module, size_t *size) {
  return withSize(unwrap(module)->getModuleInlineAsm(), size);
}

const char *LLVMGetTarget(LLVMModuleRef module) {
#if LLVM_SINCE(21)
  return unwrap(module)->getTargetTriple().str().c_str();
#else
  return unwrap(module)->getTargetTriple().c_str();
#endif
}

void LLVMSetTarget(LLVMModuleRef module, const char *triple) {
  unwrap(module)->setTargetTriple(tripleArgument(Triple(triple)));
}

// Always acts as for LLVMReturnStatusAction.
LLVMBool LLVMVerifyModule(LLVMModuleRef module, LLVMVerifierFailureAction, char **problems) {
  std::string text;
  raw_string_ostream stream(text);
  bool isBroken = verifyModule(*unwrap(module), &stream);
  *problems = message(text);
  return isBroken;
}

LLVMValueRef LLVMGetFirstFunction(LLVMModuleRef module) { return firstOf(unwrap(module)->functions()); }
LLVMValueRef LLVMGetFirstGlobal(LLVMModuleRef module) { return firstOf(unwrap(module)->globals()); }
LLVMValueRef LLVMGetFirstGlobalAlias(LLVMModuleRef module) { return firstOf(unwrap(module)->aliases()); }
LLVMValueRef LLVMGetFirstGlobalIFunc(LLVMModuleRef module) { return firstOf(unwrap(module)->ifuncs()); }
LLVMValueRef LLVMGetLastFunction(LLVMModuleRef module) { return firstOf(reverse(unwrap(module)->functions())); }

LLVMValueRef LLVMGetNextFunction(LLVMValueRef at) {
  return nextOf(moduleOf<Function>(at).functions(), unwrap<Function>(at));
}

LLVMValueRef LLVMGetNextGlobal(LLVMValueRef at) {
  return nextOf(moduleOf<GlobalVariable>(at).globals(), unwrap<GlobalVariable>(at));
}

LLVMValueRef LLVMGetNextGlobalAlias(LLVMValueRef at) {
  return nextOf(moduleOf<GlobalAlias>(at).aliases(), unwrap<GlobalAlias>(at));
}

LLVMValueRef LLVMGetNextGlobalIFunc(LLVMValueRef at) {
  return nextOf(moduleOf<GlobalIFunc>(at).ifuncs(), unwrap<GlobalIFunc>(at));
}

LLVMValueRef LLVMGetPreviousFunction(LLVMValueRef at) {
  return wrap(moduleOf<Function>(at).getFunctionList().getPrevNode(*unwrap<Function>(at)));
}

LLVMModuleRef LLVMGetGlobalParent(LLVMValueRef global) { return wrap(unwrap<GlobalValue>(global)->getParent()); }
LLVMTypeRef LLVMGlobalGetValueType(LLVMValueRef global) { return wrap(unwrap<GlobalValue>(global)->getValueType()); }
LLVMBool LLVMIsDeclaration(LLVMValueRef global) { return unwrap<GlobalValue>(global)->isDeclaration(); }
LLVMBool LLVMIsThreadLocal(LLVMValueRef global) { return unwrap<GlobalValue>(global)->isThreadLocal(); }
LLVMBool LLVMIsGlobalConstant(LLVMValueRef variable) { return unwrap<GlobalVariable>(variable)->isConstant(); }
void LLVMSetSection(LLVMValueRef global, const char *section) { unwrap<GlobalObject>(global)->setSection(section); }
void LLVMSetComdat(LLVMValueRef global, LLVMComdatRef comdat) { unwrap<GlobalObject>(global)->setComdat(unwrap(comdat)); }

LLVMValueRef LLVMGetInitializer(LLVMValueRef global) {
  GlobalVariable *variable = unwrap<GlobalVariable>(global);
  return wrap(variable->hasInitializer() ? variable->getInitializer() : nullptr);
}

LLVMLinkage LLVMGetLinkage(LLVMValueRef global) {
  auto linkage = unwrap<GlobalValue>(global)->getLinkage();
  return find_if(linkages, [&](auto pair) { return pair.first == linkage; })->second;
}

void LLVMSetLinkage(LLVMValueRef global, LLVMLinkage linkage) {
  for (auto pair : linkages)
    if (pair.second == linkage)
      unwrap<GlobalValue>(global)->setLinkage(pair.first);
}

LLVMVisibility LLVMGetVisibility(LLVMValueRef value) {
  GlobalValue *global = unwrap<GlobalValue>(value);
  return global->hasHiddenVisibility()      ? LLVMHiddenVisibility
         : global->hasProtectedVisibility() ? LLVMProtectedVisibility
                                            : LLVMDefaultVisibility;
}

LLVMUnnamedAddr LLVMGetUnnamedAddress(LLVMValueRef value) {
  GlobalValue *global = unwrap<GlobalValue>(value);
  return global->hasGlobalUnnamedAddr()         ? LLVMGlobalUnnamedAddr
         : global->hasAtLeastLocalUnnamedAddr() ? LLVMLocalUnnamedAddr
                                                : LLVMNoUnnamedAddr;
}

LLVMComdatSelectionKind LLVMGetComdatSelectionKind(LLVMComdatRef comdat) {
  static_assert(+Comdat::Any == LLVMAnyComdatSelectionKind && +Comdat::SameSize == LLVMSameSizeComdatSelectionKind);
  return LLVMComdatSelectionKind(unwrap(comdat)->getSelectionKind());
}

unsigned LLVMGetFunctionCallConv(LLVMValueRef function) { return unwrap<Function>(function)->getCallingConv(); }

unsigned LLVMGetEnumAttributeKindForName(const char *name, size_t size) {
  return Attribute::getAttrKindFromName({name, size});
}

void LLVMRemoveEnumAttributeAtIndex(LLVMValueRef function, LLVMAttributeIndex index, unsigned kind) {
  unwrap<Function>(function)->removeAttributeAtIndex(index, Attribute::AttrKind(kind));
}

void LLVMRemoveStringAttributeAtIndex(LLVMValueRef function, LLVMAttributeIndex index, const char *key, unsigned size) {
  unwrap<Function>(function)->removeAttributeAtIndex(index, StringRef(key, size));
}
