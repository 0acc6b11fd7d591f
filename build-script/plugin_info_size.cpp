// Prints the size of what a plugin's entry point returns. It links none of LLVM.
#define LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING 1
#include "../src/llvm/shim/pass_plugin.h"

#include <cstdio>

int main() { std::printf("%zu", sizeof(llvm::PassPluginLibraryInfo)); }
