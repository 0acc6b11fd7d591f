// Runs each pair in a process of its own, with no C library, and prints what was given and what was seen.
//
// A value that happens to lie in a temporary must not count as passed. So the runtime stands between the caller and
// the callee, and overwrites with junk every byte of the registers and the stack that the call does not define. It
// finds those bytes by experiment. The twin callee has the caller's signature, and the twin caller has the callee's.
// A byte is live if flipping it changes what the twin sees. The twin callee also shows what the caller may expect of
// the stack pointer, of its registers and of its frame.
#include "pairs.h"

typedef unsigned char byte;
typedef unsigned long word;

enum { ROUNDS = 16, SCRATCH = 640, REGISTERS = SCRATCH + 192, FRAME = 4096, STACK = 4 * FRAME };
// No given byte has bit 6 set, so no float is a NaN, and no value looks like FILLER.
enum { GIVEN_BITS = 0xbf, FILLER = 0xe5 };

// A callee may load only part of a stack slot that the caller has filled with an extended integer.
// So the stack is live or dead in units of the width to which the ABI extends.
#if defined(__x86_64__)
enum { WRITE = 1, SIGACTION = 13, FORK = 57, EXIT = 60, WAIT = 61, STACK_UNIT = 4, X86 = 1 };
#elif defined(__i386__)
enum { WRITE = 4, SIGACTION = 174, FORK = 2, EXIT = 1, WAIT = 114, STACK_UNIT = 4, X86 = 1 };
#elif defined(__arm__)
enum { WRITE = 4, SIGACTION = 174, FORK = 2, EXIT = 1, WAIT = 114, STACK_UNIT = 4, X86 = 0 };
#elif defined(__aarch64__)
enum { WRITE = 64, SIGACTION = 134, FORK = 220, EXIT = 93, WAIT = 260, STACK_UNIT = 1, X86 = 0 };
#elif defined(__riscv)
enum { WRITE = 64, SIGACTION = 134, FORK = 220, EXIT = 93, WAIT = 260, STACK_UNIT = 8, X86 = 0 };
#endif

struct machine {
  word pc, sp;
  _Alignas(16) struct {
    unsigned control, status, tags, rest[25];
  } x87;
  byte registers[REGISTERS];
};

// These are shared with switch.S. `resume` runs `machine` until it reaches `suspend`.
struct machine machine, runtime, zeros;
void resume(void), returned(void);
long system_call(word, word, word, word, word number);

_Alignas(32) byte given[CAPACITY], seen[CAPACITY];

// The callee gets a copy of the caller's frame, so that junk among the arguments spares what a pointer refers to.
enum { CALLER, CALLEE, DECOY };
static _Alignas(64) byte stacks[3][STACK];
// A callee that expects too many arguments reads past the frame.
#define FRAME_END (stacks[CALLER] + STACK - FRAME)

// This is the state at the call. `arguments` is the callee's copy of `frame`.
static struct machine call;
static _Alignas(16) byte frame[FRAME], arguments[FRAME];
static int frame_size;

// This is what the twins have shown.
static byte live_at_call[REGISTERS], live_on_stack[FRAME], live_at_return[REGISTERS];
static byte kept[REGISTERS], writable[FRAME];
static word popped;

static const struct pair *pair;

void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) {
  word at = 0;
  if (((word)to | (word)from) % sizeof(word) == 0)
    for (; at + sizeof(word) <= size; at += sizeof(word)) *(word *)(to + at) = *(const word *)(from + at);
  for (; at < size; at++) ((byte *)to)[at] = ((const byte *)from)[at];
  return to;
}

void *memset(void *to, int value, __SIZE_TYPE__ size) {
  for (word at = 0; at < size; at++) ((byte *)to)[at] = value;
  return to;
}

static int differs(const byte *left, const byte *right, int size) {
  for (int at = 0; at < size; at += 4)
    if (*(const unsigned *)(left + at) != *(const unsigned *)(right + at)) return 1;
  return 0;
}

static void print(const char *text) {
  word size = 0;
  while (text[size]) size++;
  for (long written; size && (written = system_call(1, (word)text, size, 0, WRITE)) > 0; size -= written)
    text += written;
}

static void print_hex(const byte *bytes, int size, char ending) {
  static char text[2 * CAPACITY + 2];
  char *end = text;
  for (int at = 0; at < size; at++) {
    *end++ = "0123456789abcdef"[bytes[at] >> 4];
    *end++ = "0123456789abcdef"[bytes[at] & 15];
  }
  *end++ = ending;
  *end = 0;
  print(text);
}

static void finish(const char *verdict) {
  print(verdict);
  system_call(0, 0, 0, 0, EXIT);
}

static byte random_byte(void) {
  static unsigned state = 1;
  state ^= state << 13;
  state ^= state >> 17;
  state ^= state << 5;
  return state >> 11;
}

// Junk can be mistaken for an extension or a count, so two rounds have the extremes.
static byte junk(int round) { return round == 0 ? 0 : round == 1 ? 0xff : random_byte(); }

// The first four rounds fix the top bit of every value, so both signs occur.
static void give(int round) {
  for (int at = 0; at < pair->given_size; at++) {
    byte value = random_byte() & GIVEN_BITS;
    given[at] = round >= 4 ? value : round % 2 ? value & 0x7f : value | 0x80;
  }
}

static void enter(void *function, word sp) {
  machine.pc = (word)function;
  machine.sp = sp;
  // The other targets have a link register, which `resume` sets.
  if (X86) *(word *)(machine.sp -= sizeof(word)) = (word)returned;
  resume();
}

// Runs a caller up to its call.
static void start(void *caller) {
  memset(FRAME_END - FRAME, FILLER, FRAME);
  machine = zeros;
  machine.x87.control = 0x37f;
  machine.x87.tags = 0xffff;
  // The gap shows a result that overflows the top of the frame.
  enter(caller, (word)FRAME_END - 128);
  call = machine;
  frame_size = (word)FRAME_END - call.sp;
  memcpy(frame, (void *)call.sp, frame_size);
  memcpy(arguments, frame, frame_size);
}

// Runs a callee from the state at the call, and returns by how much it moves the stack pointer.
static word run_callee(void *callee) {
  word sp = call.sp + (CALLEE - CALLER) * STACK;
  memcpy((void *)call.sp, frame, frame_size);
  memcpy((void *)sp, arguments, frame_size);
  machine = call;
  enter(callee, sp);
  return machine.sp - sp;
}

// An experiment leaves its outcome in `seen`, and returns whether it wrote to the caller's frame.
typedef int experiment(void);

static int run_twin_callee(void) {
  popped = run_callee(pair->twin_callee);
  return differs((byte *)call.sp, frame, frame_size);
}

static int finish_twin_caller(void) {
  memcpy((void *)call.sp, frame, frame_size);
  machine = call;
  resume();
  return 0;
}

static int points_into(int stack, word value) { return value - (word)stacks[stack] < STACK; }

// A pointer into the frame is moved to a decoy as a whole, since the twin has to survive.
static void flip(byte *bytes, int from, int to) {
  for (int at = from; at < to; at++) {
    word *whole = (word *)(bytes + (at & -sizeof(word)));
    if (points_into(CALLER, *whole)) {
      *whole += (DECOY - CALLER) * STACK;
      at |= sizeof(word) - 1;
    } else {
      bytes[at] ^= 0xff;
    }
  }
}

// Marks the bytes that an experiment depends on, by bisection.
static void find_live(experiment *run, byte *bytes, byte *live, int size, int unit) {
  static _Alignas(16) byte original[FRAME], expected[CAPACITY];
  int expected_write = run();
  memcpy(expected, seen, pair->twin_seen_size);
  memcpy(original, bytes, size);
  for (int from = 0, length = 64; from < size;) {
    int to = from + length < size ? from + length : size;
    flip(bytes, from, to);
    int matters = run() != expected_write || differs(seen, expected, pair->twin_seen_size);
    memcpy(bytes, original, size);
    if (matters && length > unit) {
      length /= 2;
      continue;
    }
    memset(live + from, matters, to - from);
    from = to;
    // The next block is the largest that is aligned here.
    length = from % 64 ? from & -from : 64;
  }
}

static void ask_twins(void) {
  give(ROUNDS);
  start(pair->twin_caller);
  find_live(finish_twin_caller, call.registers, live_at_return, SCRATCH, 1);

  start(pair->caller);
  find_live(run_twin_callee, call.registers, live_at_call, SCRATCH, 1);
  find_live(run_twin_callee, arguments, live_on_stack, frame_size, STACK_UNIT);
#ifdef __x86_64__
  // Such a call counts its vector registers in al, of which a callee asks only whether it is zero.
  live_at_call[0] |= pair->is_open;
#endif

  for (int at = 0; at < REGISTERS; at++)
    if (!live_at_call[at]) call.registers[at] = FILLER;
  run_twin_callee();
  // No convention keeps rax, rcx or rdx, but a function may push and pop them to align the stack.
  for (int at = X86 ? 3 * sizeof(word) : 0; at < REGISTERS; at += 4)
    memset(kept + at, *(unsigned *)(machine.registers + at) == FILLER * 0x01010101u, 4);

  // The twin's result is a copy of `given`, so between them two patterns change every byte of it.
  for (int pattern = 0; pattern < 2; pattern++) {
    memset(given, pattern, CAPACITY);
    run_twin_callee();
    for (int at = 0; at < frame_size; at++) writable[at] |= ((byte *)call.sp)[at] != frame[at];
  }
}

static void run_round(int round) {
  give(round);
  start(pair->caller);
  struct machine caller = call;
  for (int at = 0; at < REGISTERS; at++)
    if (!live_at_call[at]) call.registers[at] = junk(round);
  for (int at = 0; at < frame_size; at++)
    if (!live_on_stack[at]) arguments[at] = junk(round);

  if (run_callee(pair->callee) != popped) finish("the stack pointer is wrong after the call\n");
  for (int at = 0; at < frame_size; at++)
    if (!writable[at] && ((byte *)call.sp)[at] != frame[at]) finish("the callee overwrites the caller's frame\n");
  for (int at = 0; at < REGISTERS; at++) {
    if (kept[at] && machine.registers[at] != call.registers[at]) finish("a callee-saved register is lost\n");
    if (kept[at])
      machine.registers[at] = caller.registers[at];
    else if (!live_at_return[at])
      machine.registers[at] = junk(round);
  }

  machine.pc = caller.pc;
  machine.sp = caller.sp + popped;
  resume();
  // Popping an empty stack leaves it empty, which harms no later code.
  if ((machine.x87.tags & 0xffff) != 0xffff) finish("a value is left on the x87 stack\n");
  print_hex(given, pair->given_size, ':');
  print_hex(seen, pair->seen_size, '\n');
}

static void crashed(void) { finish("the process crashes\n"); }

void run_pairs(void) {
  enum { SIGILL = 4, SIGBUS = 7, SIGSEGV = 11, SIGCHLD = 17, SA_RESTORER = 0x4000000 };
  // A handler saves the time of a core dump. x86-64 demands a restorer even of one that never returns.
  word action[5] = {(word)crashed, X86 ? SA_RESTORER : 0};
  system_call(SIGILL, (word)action, 0, 8, SIGACTION);
  system_call(SIGBUS, (word)action, 0, 8, SIGACTION);
  system_call(SIGSEGV, (word)action, 0, 8, SIGACTION);
  memset(stacks, FILLER, sizeof stacks);
  for (pair = pairs; pair->caller; pair++) {
    // The argument is for the targets that have only `clone`.
    long child = system_call(SIGCHLD, 0, 0, 0, FORK);
    if (child < 0) system_call(1, 0, 0, 0, EXIT);
    if (child == 0) {
      ask_twins();
      for (int round = 0; round < ROUNDS; round++) run_round(round);
      finish("survived\n");
    }
    system_call(child, 0, 0, 0, WAIT);
    print("end\n");
  }
  finish("");
}
