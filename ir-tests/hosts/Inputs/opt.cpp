// LLVM ships all of opt but its `main` as a library.
#include "llvm/ADT/ArrayRef.h"

#include <functional>

namespace llvm {
class PassBuilder;
}

extern "C" int optMain(int, char **, llvm::ArrayRef<std::function<void(llvm::PassBuilder &)>>);

int main(int count, char **words) { return optMain(count, words, {}); }
