// A walk over a large module mostly waits for memory. These ask for what it will want next.
#pragma once

#include "llvm/IR/BasicBlock.h"

// Instructions mostly lie in the order in which they were made, each about three cache lines after the last.
inline void prefetchAfter(const llvm::Instruction &instruction) {
  uintptr_t ahead = reinterpret_cast<uintptr_t>(&instruction) + 2048;
  for (uintptr_t line = 0; line < 3; line++)
    __builtin_prefetch(reinterpret_cast<const void *>(ahead + 64 * line));
}

// A walk over the blocks goes on to their successors or their code. A terminator's operands lie just before it.
inline void prefetchEnds(const llvm::BasicBlock &block) {
  if (block.empty())
    return;
  __builtin_prefetch(&block.front());
  __builtin_prefetch(&block.back());
  __builtin_prefetch(reinterpret_cast<const void *>(reinterpret_cast<uintptr_t>(&block.back()) - 48));
}
