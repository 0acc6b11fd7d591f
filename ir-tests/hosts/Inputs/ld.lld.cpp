// lld with its ELF linker alone.
#include "lld/Common/Driver.h"

LLD_HAS_DRIVER(elf)

int main(int count, char **words) {
  llvm::ArrayRef<const char *> arguments(words, count);
  return lld::lldMain(arguments, llvm::outs(), llvm::errs(), {{lld::Gnu, lld::elf::link}}).retCode;
}
