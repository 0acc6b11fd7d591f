// What every file of the shim shares. The shim answers questions and decides nothing.
// After a change to a signature or a struct, run scripts/bindings, which writes the Rust declarations.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/TargetParser/Triple.h"

#define LLVM_SINCE(major) (LLVM_VERSION_MAJOR >= (major))

// Borrowed bytes.
struct Bytes {
  const char *data;
  size_t size;

  Bytes(llvm::StringRef text) : data(text.data()), size(text.size()) {}
  llvm::StringRef text() const { return {data, size}; }
};

// Hands bytes that would not outlive the call to Rust, which copies them.
struct Sink {
  void *state;
  void (*receive)(void *, Bytes);

  void operator()(llvm::StringRef text) const { receive(state, text); }
};

// A line of 0 stands for none.
struct SourcePosition {
  Bytes directory, file;
  unsigned line, column;
};

// The form in which this LLVM's interfaces take a triple.
#if LLVM_SINCE(21)
inline llvm::Triple tripleArgument(const llvm::Triple &triple) { return triple; }
#else
inline std::string tripleArgument(const llvm::Triple &triple) { return triple.str(); }
#endif
