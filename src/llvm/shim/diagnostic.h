// What Rust is told of one of LLVM's diagnostics.
#pragma once

#include "shim.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Function.h"

enum class RawDiagnosticKind : uint8_t { FatalError, Unsupported, InlineAsm, Assembler, ResourceLimit, DontCall, Other };

struct RawDiagnostic {
  RawDiagnosticKind kind;
  bool isError;
  Bytes text, function;
  SourcePosition position;
};

inline RawDiagnostic fatalError(llvm::StringRef text) {
  llvm::StringRef none;
  return {RawDiagnosticKind::FatalError, true, text, none, {none, none, 0, 0}};
}

inline RawDiagnosticKind kindOf(const llvm::DiagnosticInfo &info) {
  switch (info.getKind()) {
  case llvm::DK_Unsupported:
    return RawDiagnosticKind::Unsupported;
  case llvm::DK_InlineAsm:
    return RawDiagnosticKind::InlineAsm;
  case llvm::DK_SrcMgr:
    return RawDiagnosticKind::Assembler;
  case llvm::DK_ResourceLimit:
  case llvm::DK_StackSize:
    return RawDiagnosticKind::ResourceLimit;
  case llvm::DK_DontCall:
    return RawDiagnosticKind::DontCall;
  default:
    return RawDiagnosticKind::Other;
  }
}

inline void passOn(const llvm::DiagnosticInfo &info, void (*receive)(RawDiagnostic)) {
  using namespace llvm;
  std::string text;
  raw_string_ostream stream(text);
  DiagnosticPrinterRawOStream printer(stream);
  RawDiagnostic raw = fatalError({});
  if (auto *unsupported = dyn_cast<DiagnosticInfoUnsupported>(&info)) {
    stream << unsupported->getMessage();
    raw.function = unsupported->getFunction().getName();
    if (DiagnosticLocation at = unsupported->getLocation(); at.isValid())
      raw.position = {at.File->getDirectory(), at.File->getFilename(), at.Line, at.Column};
  } else {
    info.print(printer);
    if (auto *limit = dyn_cast<DiagnosticInfoResourceLimit>(&info))
      raw.function = limit->getFunction().getName();
  }
  raw.kind = kindOf(info);
  raw.isError = info.getSeverity() == DS_Error;
  raw.text = StringRef(text);
  receive(raw);
}
