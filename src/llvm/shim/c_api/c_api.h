// The plugin's own copy of the part of LLVM's C API that irlint calls. A statically linked host has
// only the code that it uses itself, and clang and lld use none of the C API.
//
// LLVM's headers check each signature, and llvm-sys declares it to Rust. None is exported.
// Unlike LLVM's, they take no metadata in place of a value. A C API function that the plugin calls
// and that is missing here fails ir-tests/hosts/imports.test.
#pragma once

#include "../shim.h"

#include "llvm-c/Core.h"

#include <cstring>

inline const char *withSize(llvm::StringRef text, size_t *size) {
  *size = text.size();
  return text.data();
}

// For LLVMDisposeMessage to free.
inline char *message(const std::string &text) { return strdup(text.c_str()); }

template <typename List> auto firstOf(List &&list) { return wrap(list.empty() ? nullptr : &*list.begin()); }

template <typename List, typename Node> auto nextOf(List &&list, Node *node) {
  auto next = std::next(node->getIterator());
  return wrap(next == list.end() ? nullptr : &*next);
}
