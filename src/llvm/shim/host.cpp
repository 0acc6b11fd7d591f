// The process around us: its diagnostics, its crash dump and its exit.
#include "shim.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/Signals.h"

#include <exception>
#include <new>

using namespace llvm;

enum class RawDiagnosticKind : uint8_t { FatalError, Unsupported, InlineAsm, Assembler, ResourceLimit, DontCall, Other };

struct ChildHandlers {
  void (*diagnosed)(RawDiagnosticKind, bool isError, Bytes function, Bytes text);
  void (*outOfMemory)();
};

namespace {

ChildHandlers handlers;

RawDiagnosticKind kindOf(const DiagnosticInfo &info) {
  switch (info.getKind()) {
  case DK_Unsupported:
    return RawDiagnosticKind::Unsupported;
  case DK_InlineAsm:
    return RawDiagnosticKind::InlineAsm;
  case DK_SrcMgr:
    return RawDiagnosticKind::Assembler;
  case DK_ResourceLimit:
  case DK_StackSize:
    return RawDiagnosticKind::ResourceLimit;
  case DK_DontCall:
    return RawDiagnosticKind::DontCall;
  default:
    return RawDiagnosticKind::Other;
  }
}

// Passes errors and warnings on, and ends the process at the first error.
struct ChildHandler final : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &info) override {
    bool isError = info.getSeverity() == DS_Error;
    if (!isError && info.getSeverity() != DS_Warning)
      return true;
    std::string text;
    raw_string_ostream stream(text);
    DiagnosticPrinterRawOStream printer(stream);
    StringRef function;
    if (auto *unsupported = dyn_cast<DiagnosticInfoUnsupported>(&info)) {
      stream << unsupported->getMessage();
      function = unsupported->getFunction().getName();
    } else {
      info.print(printer);
      if (auto *limit = dyn_cast<DiagnosticInfoResourceLimit>(&info))
        function = limit->getFunction().getName();
    }
    handlers.diagnosed(kindOf(info), isError, function, StringRef(text));
    if (isError)
      abort();
    return true;
  }
};

// Runs when an exception reaches one of the shim's noexcept functions.
void onTerminate() {
  try {
    if (std::current_exception())
      throw;
  } catch (const std::bad_alloc &) {
    handlers.outOfMemory();
  } catch (const std::exception &other) {
    handlers.diagnosed(RawDiagnosticKind::FatalError, true, StringRef(), StringRef(other.what()));
  } catch (...) {
  }
  abort();
}

struct TextDiagnostic final : DiagnosticInfo {
  StringRef text;

  TextDiagnostic(StringRef text, DiagnosticSeverity severity)
      : DiagnosticInfo(getNextAvailablePluginDiagnosticKind(), severity), text(text) {}
  void print(DiagnosticPrinter &printer) const override { printer << text; }
};

} // namespace

extern "C" {

// For a child process only, after irlint_take_over_fatal_errors.
void irlint_take_over_diagnostics(LLVMContext *context) {
  context->setLLVMRemarkStreamer(nullptr);
  context->setDiagnosticHandler(std::make_unique<ChildHandler>());
}

// For a child process only: the host's handler would delete the host's output files.
void irlint_take_over_fatal_errors(ChildHandlers given) {
  handlers = given;
  remove_fatal_error_handler();
  install_fatal_error_handler([](void *, const char *reason, bool) {
    handlers.diagnosed(RawDiagnosticKind::FatalError, true, StringRef(), StringRef(reason));
    abort();
  });
  remove_bad_alloc_error_handler();
  install_bad_alloc_error_handler([](void *, const char *, bool) { handlers.outOfMemory(); });
  std::set_new_handler(handlers.outOfMemory);
  std::set_terminate(onTerminate);
}

// Clang turns the position, or else the function, into a place in the source.
void irlint_diagnose(Module *module, const Function *function, Bytes directory, Bytes file,
                     unsigned line, unsigned column, bool error, Bytes text) {
  LLVMContext &context = module->getContext();
  DiagnosticSeverity severity = error ? DS_Error : DS_Warning;
  if (!function)
    return context.diagnose(TextDiagnostic(text.text(), severity));
  DiagnosticLocation location;
  if (line) {
    location.File = DIFile::get(context, file.text(), directory.text());
    location.Line = line;
    location.Column = column;
  }
  context.diagnose(DiagnosticInfoUnsupported(*function, text.text(), location, severity));
}

void irlint_on_crash(void (*handler)(void *)) { sys::AddSignalHandler(handler, nullptr); }

// The innermost line of what LLVM would print as its stack dump.
void irlint_innermost_stack_entry(Sink out) {
  std::string text;
  raw_string_ostream stream(text);
  if (auto *entry = static_cast<const PrettyStackTraceEntry *>(SavePrettyStackState()))
    entry->print(stream);
  out(text);
}

// Removes unfinished outputs, and runs no destructors: other threads may still be at work.
// LLVM's own Exit would make clang's driver print a crash dump.
[[noreturn]] void irlint_fail_host() {
  outs().flush();
  sys::RunInterruptHandlers();
  _Exit(1);
}
}
