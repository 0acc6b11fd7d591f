// Reading and editing modules that irlint owns. A host's module is only ever copied.
#include "shim.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

extern "C" {

Module *irlint_copy_module(const Module *source) {
#if LLVM_SINCE(22)
  return CloneModule(*source).release();
#else // An older CloneModule spoils the block addresses and signed pointers in initializers.
  SmallString<0> bitcode;
  { // Without a symbol table, which would parse the module's assembly.
    BitcodeWriter writer(bitcode);
    writer.writeModule(*source);
    writer.writeStrtab();
  }
  auto copy = expectedToOptional(parseBitcodeFile({bitcode, source->getName()}, source->getContext()));
  return copy ? copy->release() : nullptr;
#endif
}

// Text must be followed by a zero byte. `layoutFor` gives the data layout for a triple, or nothing.
Module *irlint_parse(LLVMContext *context, Bytes content, Bytes name, void *state,
                     void (*layoutFor)(void *, Bytes triple, Sink), Sink error) noexcept {
  ParserCallbacks callbacks([&](StringRef triple, StringRef) {
    std::optional<std::string> layout;
    layoutFor(state, triple, {&layout, [](void *out, Bytes text) {
                                *static_cast<std::optional<std::string> *>(out) = text.text().str();
                              }});
    return layout;
  });
  SMDiagnostic problem;
  std::unique_ptr<Module> module = parseIR({content.text(), name.text()}, problem, *context, callbacks);
  if (!module) {
    Twine line(problem.getLineNo());
    error(problem.getLineNo() > 0 ? ("line " + line + ": " + problem.getMessage()).str()
                                  : problem.getMessage().str());
  }
  return module.release();
}

// Reads all of the bitcode but the bodies of its functions. The content must outlive the module.
Module *irlint_parse_lazily(LLVMContext *context, Bytes content) noexcept {
  auto module = expectedToOptional(getLazyBitcodeModule({content.text(), ""}, *context));
  return module && !errorToBool((*module)->materializeMetadata()) ? module->release() : nullptr;
}

bool irlint_materialize(Function *function) noexcept { return !errorToBool(function->materialize()); }

void irlint_erase_calls(Function *callee) {
  while (!callee->use_empty()) {
    auto *call = dyn_cast<CallBase>(callee->user_back());
    if (!call)
      return;
    IRBuilder<> builder(call);
    Type *type = call->getType();
    if (type->isTokenTy()) {
      call->replaceAllUsesWith(ConstantTokenNone::get(call->getContext()));
    } else if (!call->use_empty()) {
      Value *place = ConstantExpr::getIntToPtr(builder.getInt32(4096), builder.getPtrTy());
      call->replaceAllUsesWith(builder.CreateLoad(type, place, true));
    }
    if (auto *invoke = dyn_cast<InvokeInst>(call)) {
      builder.CreateBr(invoke->getNormalDest());
      invoke->getUnwindDest()->removePredecessor(invoke->getParent());
    }
    call->eraseFromParent();
  }
}

// Turns a definition into a declaration of the same name.
void irlint_undefine(GlobalValue *global) {
  if (auto *function = dyn_cast<Function>(global)) {
    function->deleteBody();
    function->setComdat(nullptr);
  } else if (auto *variable = dyn_cast<GlobalVariable>(global)) {
    variable->setInitializer(nullptr);
    variable->setLinkage(GlobalValue::ExternalLinkage);
    variable->setComdat(nullptr);
    variable->clearMetadata();
  } else {
    Module *module = global->getParent();
    GlobalValue *declaration;
    if (auto *type = dyn_cast<FunctionType>(global->getValueType()))
      declaration = Function::Create(type, GlobalValue::ExternalLinkage, global->getAddressSpace(), "", module);
    else
      declaration = new GlobalVariable(*module, global->getValueType(), false, GlobalValue::ExternalLinkage,
                                       nullptr, "", nullptr, global->getThreadLocalMode(),
                                       global->getAddressSpace());
    declaration->takeName(global);
    global->replaceAllUsesWith(declaration);
    global->eraseFromParent();
  }
}

void irlint_drop_unused_declarations(Module *module) {
  for (GlobalValue &global : make_early_inc_range(module->global_values())) {
    global.removeDeadConstantUsers();
    if (global.isDeclaration() && global.use_empty() && !global.isUsedByMetadata())
      global.eraseFromParent();
  }
}

void irlint_set_flag(Module *module, Bytes name, uint32_t value) {
  auto *number = ConstantInt::get(Type::getInt32Ty(module->getContext()), value);
  module->setModuleFlag(Module::Error, name.text(), ConstantAsMetadata::get(number));
}
}
