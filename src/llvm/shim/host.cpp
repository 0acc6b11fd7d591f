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

using namespace llvm;

namespace {

// Ends the process at the first error, with its text on standard error.
struct QuietHandler final : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &info) override {
    if (info.getSeverity() != DS_Error)
      return true;
    DiagnosticPrinterRawOStream printer(errs());
    errs() << "error: ";
    if (auto *unsupported = dyn_cast<DiagnosticInfoUnsupported>(&info))
      errs() << unsupported->getMessage();
    else
      info.print(printer);
    errs() << "\n";
    abort();
  }
};

struct TextDiagnostic final : DiagnosticInfo {
  StringRef text;

  TextDiagnostic(StringRef text, DiagnosticSeverity severity)
      : DiagnosticInfo(getNextAvailablePluginDiagnosticKind(), severity), text(text) {}
  void print(DiagnosticPrinter &printer) const override { printer << text; }
};

} // namespace

extern "C" {

// For a child process only.
void irlint_take_over_diagnostics(LLVMContext *context) {
  context->setLLVMRemarkStreamer(nullptr);
  context->setDiagnosticHandler(std::make_unique<QuietHandler>());
}

// For a child process only: the host's handler would delete the host's output files.
void irlint_take_over_fatal_errors() {
  remove_fatal_error_handler();
  install_fatal_error_handler([](void *, const char *reason, bool) {
    errs() << "error: " << reason << "\n";
    abort();
  });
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
void irlint_current_activity(Sink out) {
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
