// Takes the arguments of `clang -cc1`.
#include "clang/Frontend/CompilerInstance.h"
#include "clang/FrontendTool/Utils.h"
#include "llvm/Support/TargetSelect.h"

int main(int count, char **words) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::InitializeNativeTargetAsmParser();
  clang::CompilerInstance compiler;
  compiler.createVirtualFileSystem();
  compiler.createDiagnostics();
  llvm::ArrayRef<const char *> arguments(words + 1, count - 1);
  bool works = clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), arguments, compiler.getDiagnostics()) &&
               clang::ExecuteCompilerInvocation(&compiler);
  return works ? 0 : 1;
}
