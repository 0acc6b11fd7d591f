// The process around us: its diagnostics, its crash dump and its exit.
#include "diagnostic.h"

#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/ManagedStatic.h"
#include "llvm/Support/PrettyStackTrace.h"
#include "llvm/Support/Signals.h"

#include <exception>
#include <new>

using namespace llvm;

struct ChildHandlers {
  void (*diagnosed)(RawDiagnostic);
  void (*outOfMemory)();
};

namespace {

ChildHandlers handlers;

// Passes errors and warnings on, and ends the process at the first error.
struct ChildHandler final : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &info) override {
    bool isError = info.getSeverity() == DS_Error;
    if (!isError && info.getSeverity() != DS_Warning)
      return true;
    passOn(info, handlers.diagnosed);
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
    handlers.diagnosed(fatalError(other.what()));
  } catch (...) {
  }
  abort();
}

struct TextDiagnostic final : DiagnosticInfo {
  StringRef text;

  explicit TextDiagnostic(StringRef text) : DiagnosticInfo(getNextAvailablePluginDiagnosticKind(), DS_Error), text(text) {}
  void print(DiagnosticPrinter &printer) const override { printer << text; }
};

struct ShutdownHook {
  void (*handler)() = nullptr;

  ~ShutdownHook() { handler(); }
};

} // namespace

extern "C" {

// Lld ends with `llvm_shutdown` and `_exit`, so it runs no `atexit` handler.
void irlint_on_shutdown(void (*handler)()) {
  static ManagedStatic<ShutdownHook> hook;
  hook->handler = handler;
}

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
    handlers.diagnosed(fatalError(reason));
    abort();
  });
  remove_bad_alloc_error_handler();
  install_bad_alloc_error_handler([](void *, const char *, bool) { handlers.outOfMemory(); });
  std::set_new_handler(handlers.outOfMemory);
  std::set_terminate(onTerminate);
}

// Clang turns the position, or else the function, into a place in the source.
void irlint_diagnose(Module *module, const Function *function, Bytes directory, Bytes file,
                     unsigned line, unsigned column, Bytes text) {
  LLVMContext &context = module->getContext();
  if (!function)
    return context.diagnose(TextDiagnostic(text.text()));
  DiagnosticLocation location;
  if (line) {
    location.File = DIFile::get(context, file.text(), directory.text());
    location.Line = line;
    location.Column = column;
  }
  context.diagnose(DiagnosticInfoUnsupported(*function, text.text(), location));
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
[[noreturn]] void irlint_exit_host(int status) {
  outs().flush();
  sys::RunInterruptHandlers();
  _Exit(status);
}

// If clang's driver runs this compile in its own process, ends the compile with status 1.
// The driver then removes what an earlier build left under the output's name.
void irlint_return_to_driver() {
  if (CrashRecoveryContext *recovery = CrashRecoveryContext::GetCurrent()) {
    sys::RunInterruptHandlers();
    recovery->DumpStackAndCleanupOnFailure = false;
    recovery->HandleExit(1);
  }
}
}
