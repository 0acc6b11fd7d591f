// Puts bytes into the object file that a module becomes.
#include "shim.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace llvm;

// `!exclude` gives the section SHF_EXCLUDE, so that no linker copies it to a program.
extern "C" void irlint_embed_excluded(Module *module, Bytes section, Bytes content) noexcept {
  LLVMContext &context = module->getContext();
  Constant *data = ConstantDataArray::getString(context, content.text(), /*AddNull=*/false);
  auto *global = new GlobalVariable(*module, data->getType(), /*isConstant=*/true,
                                    GlobalValue::PrivateLinkage, data, "irlint_record");
  global->setSection(section.text());
  global->setAlignment(Align(1));
  global->setMetadata(LLVMContext::MD_exclude, MDNode::get(context, {}));
}
