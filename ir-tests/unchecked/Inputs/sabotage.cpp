// When preloaded, makes something go wrong as LLVM's backend starts, or makes fork fail.
// The variable SABOTAGE says what: a signal's number, `new`, `throw`, `spin`, or `fork`.
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <dlfcn.h>
#include <new>
#include <string>
#include <unistd.h>

static bool is(const char *name) { return std::string(getenv("SABOTAGE")) == name; }

extern "C" pid_t fork() {
  if (!is("fork"))
    return reinterpret_cast<pid_t (*)()>(dlsym(RTLD_NEXT, "fork"))();
  errno = EAGAIN;
  return -1;
}

void runPasses() asm("_ZN4llvm6legacy11PassManager3runERNS_6ModuleE");
void runPasses() {
  if (is("throw"))
    throw std::bad_alloc();
  [[maybe_unused]] void *volatile memory = is("new") ? operator new(size_t(1) << 62) : nullptr;
  for (volatile bool spins = is("spin"); spins;) {
  }
  raise(atoi(getenv("SABOTAGE")));
  abort();
}
