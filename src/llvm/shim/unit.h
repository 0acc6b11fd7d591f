// The IR that the new pass manager hands to a callback.
#pragma once

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/PassInstrumentation.h"

// Any compares these by address, so they must be the host's and not copies of our own.
extern template struct llvm::Any::TypeId<const llvm::Module *>;
extern template struct llvm::Any::TypeId<const llvm::Function *>;
extern template struct llvm::Any::TypeId<const llvm::Loop *>;
extern template struct llvm::Any::TypeId<const llvm::LazyCallGraph::SCC *>;

// The one function that a function pass or a loop pass is given.
inline const llvm::Function *functionOf(const llvm::Any &unit) {
  if (auto *function = llvm::any_cast<const llvm::Function *>(&unit))
    return *function;
  auto *loop = llvm::any_cast<const llvm::Loop *>(&unit);
  return loop ? (*loop)->getHeader()->getParent() : nullptr;
}
