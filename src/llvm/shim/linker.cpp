// The steps of LTO that come before its pipeline. Only the command takes them.
#include "shim.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/StringTableBuilder.h"
#include "llvm/Object/IRSymtab.h"
#include "llvm/Transforms/IPO/Internalize.h"

using namespace llvm;

extern "C" {

bool irlint_is_thin_lto(Bytes bitcode) noexcept {
  auto info = expectedToOptional(getBitcodeLTOInfo({bitcode.text(), ""}));
  return info && info->IsThinLTO;
}

// The symbols that LTO keeps whatever the linker says, under their names in the object file.
void irlint_lto_roots(Module *module, Sink out, Sink error) noexcept {
  SmallVector<char, 0> table;
  StringTableBuilder strings(StringTableBuilder::RAW);
  BumpPtrAllocator allocator;
  if (Error failure = irsymtab::build({module}, table, strings, allocator))
    return error(toString(std::move(failure)));
  strings.finalizeInOrder();
  SmallVector<char, 0> text(strings.getSize());
  strings.write(reinterpret_cast<uint8_t *>(text.data()));
  irsymtab::Reader reader({table.data(), table.size()}, {text.data(), text.size()});
  for (const irsymtab::Reader::SymbolRef &symbol : reader.symbols())
    if (symbol.isUsed())
      out(symbol.getName());
}

// Takes the sources away. An error goes to the context's handler.
void irlint_link_modules(Module *destination, Module *const *sources, size_t count) noexcept {
  if (count > 0)
    destination->setSourceFileName("ld-temp.o");
  Linker linker(*destination);
  for (Module *source : ArrayRef(sources, count))
    linker.linkInModule(std::unique_ptr<Module>(source));
}

// Does what LTO does to a `linkonce` definition that prevails, so that nothing drops it as unused.
void irlint_make_weak(GlobalValue *global) {
  global->setLinkage(GlobalValue::getWeakLinkage(global->hasLinkOnceODRLinkage()));
}

void irlint_internalize(Module *module, void *state, bool (*keeps)(void *, const GlobalValue *)) noexcept {
  internalizeModule(*module, [&](const GlobalValue &global) { return keeps(state, &global); });
}

void irlint_prepend_assembly(Module *module, Bytes text) {
  module->setModuleInlineAsm((text.text() + module->getModuleInlineAsm()).str());
}

void irlint_add_named_strings(Module *module, Bytes name, const Bytes *strings, size_t count) {
  SmallVector<Metadata *> operands;
  for (Bytes string : ArrayRef(strings, count))
    operands.push_back(MDString::get(module->getContext(), string.text()));
  module->getOrInsertNamedMetadata(name.text())->addOperand(MDNode::get(module->getContext(), operands));
}

// Without a symbol table, which would parse the module's assembly.
void irlint_write_bitcode(const Module *module, Sink out) noexcept {
  SmallString<0> bitcode;
  {
    BitcodeWriter writer(bitcode);
    writer.writeModule(*module);
    writer.writeStrtab();
  }
  out(bitcode);
}
}
