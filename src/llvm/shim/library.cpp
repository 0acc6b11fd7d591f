// What LLVM knows about a triple and about the functions of its libraries.
#include "shim.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/RuntimeLibcalls.h"
#include "llvm/Object/ModuleSymbolTable.h"
#include "llvm/TargetParser/Host.h"

#if !LLVM_SINCE(22)
#include "llvm/ADT/StringSet.h"
#endif

using namespace llvm;

struct TripleParts {
  Bytes architecture, intrinsicPrefix, system, environment, format;
};

extern "C" {

void irlint_default_triple(Sink out) { out(sys::getDefaultTargetTriple()); }

void irlint_normal_triple(Bytes text, Sink out) { out(Triple::normalize(text.text())); }

void irlint_triple_parts(Bytes text, TripleParts *parts) {
  Triple triple(text.text());
  *parts = {Triple::getArchTypeName(triple.getArch()), Triple::getArchTypePrefix(triple.getArch()),
            Triple::getOSTypeName(triple.getOS()),
            Triple::getEnvironmentTypeName(triple.getEnvironment()),
            Triple::getObjectFormatTypeName(triple.getObjectFormat())};
}

TargetLibraryInfoImpl *irlint_library_new(Bytes triple) {
  return new TargetLibraryInfoImpl(Triple(triple.text()));
}

void irlint_library_free(TargetLibraryInfoImpl *library) { delete library; }

bool irlint_library_knows_name(const TargetLibraryInfoImpl *library, Bytes name) {
  LibFunc known;
  return library->getLibFunc(name.text(), known);
}

// The function keeps the answer, for the next such question and for LLVM's own passes.
bool irlint_library_knows_name_of(const TargetLibraryInfoImpl *library, const Function *function) {
  LibFunc known;
  library->getLibFunc(*function, known);
  return !function->isIntrinsic() && function->LibFuncCache != NotLibFunc;
}

bool irlint_library_knows_function(const TargetLibraryInfoImpl *library, const Function *function) {
  LibFunc known;
  return library->getLibFunc(*function, known);
}

bool irlint_library_may_expand(const TargetLibraryInfoImpl *library, const Function *function) {
  LibFunc known;
  return library->getLibFunc(*function, known) &&
         TargetLibraryInfo(*library).hasOptimizedCodeGen(known);
}

// Whether some target's backend may emit a call of this name.
bool irlint_is_runtime_name(Bytes name) {
#if LLVM_SINCE(22)
  return !RTLIB::RuntimeLibcallsInfo::lookupLibcallImplName(name.text()).empty();
#else
  static const StringSet<> names = [] {
    StringSet<> all;
#if LLVM_SINCE(21)
    for (RTLIB::LibcallImpl call : RTLIB::libcall_impls())
      if (const char *known = RTLIB::RuntimeLibcallsInfo::getLibcallImplName(call))
        all.insert(known);
#else
    const char *const table[] = {
#define HANDLE_LIBCALL(code, known) known,
#include "llvm/IR/RuntimeLibcalls.def"
#undef HANDLE_LIBCALL
        // Set for single targets, and so not in the table.
        "sincos", "sincosf", "sincosl", "bzero", "__extendhfsf2", "__truncsfhf2"};
    for (const char *known : table)
      if (known)
        all.insert(known);
#endif
    return all;
  }();
  return names.contains(name.text()) || name.text().starts_with("__aeabi_");
#endif
}

void irlint_assembly_symbols(const Module *module, Sink exported, Sink local, Sink undefined) {
  using object::BasicSymbolRef;
  ModuleSymbolTable::CollectAsmSymbols(*module, [&](StringRef name, BasicSymbolRef::Flags flags) {
    if (!(flags & BasicSymbolRef::SF_Undefined))
      (flags & BasicSymbolRef::SF_Global ? exported : local)(name);
    else if (!(flags & BasicSymbolRef::SF_Weak))
      undefined(name);
  });
}
}
