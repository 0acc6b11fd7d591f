// The C API keeps the numbers of its opcodes from version to version, and the C++ does not.
#pragma once

#include "llvm-c/Core.h"
#include "llvm/Support/ErrorHandling.h"

inline LLVMOpcode stableOpcode(unsigned opcode) {
  switch (opcode) {
#define HANDLE_INST(number, name, Class) case number: return LLVM##name;
#include "llvm/IR/Instruction.def"
  }
  llvm_unreachable("Instruction.def lists every opcode");
}
