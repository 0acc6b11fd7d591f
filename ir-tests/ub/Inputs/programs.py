"""Generates functions that may divide by zero, shift too far or leave an array, and runs each on all its inputs.

All code outside the helpers runs for some input. So a function with a finding must trap under UBSan for some input.
Usage: programs.py SEED COUNT
"""

import json
import random
import subprocess
import sys
from pathlib import Path

random.seed(int(sys.argv[1]))
COUNT, BITS = int(sys.argv[2]), 4
VARIABLES = "abc"
HELPERS = """
static int share(int n, int parts) { return parts ? n / parts : 0; }
static int ratio(int n, int parts) { return n / parts; }
static int bit(int n) { return n < 0 || n > 31 ? 0 : 1u << n; }
static int entry(unsigned i) { return i < 4 ? table[i] : -1; }
static int less(int n) { return n - 1; }
"""


def operand():
    return random.choice([*VARIABLES, *VARIABLES, "1", "2", "3", "in"])


def expression():
    left, right = operand(), operand()
    return random.choice(
        [
            *(f"{left} {operator} {right}" for operator in ["+", "-", "*", "&", "|", "^", "<", "==", "/", "%"]),
            f"({left} ? {right} : {operand()})",
            f"({left} && {right})",
            f"({random.choice(['unsigned char', 'signed char'])})({left} * 100)",
            f"(unsigned){left} >> {right}",
            f"table[{right}]",
            *(f"{helper}({left}, {right})" for helper in ["share", "ratio"]),
            *(f"{helper}({left})" for helper in ["bit", "entry", "less"]),
        ]
    )


def statements(bits, count):
    """Each `if` takes a bit of the input that no other tests."""
    lines = []
    for _ in range(count):
        kind, target = random.random(), random.choice(VARIABLES)
        if kind < 0.25 and bits:
            lines.append(f"if (in >> {bits.pop()} & 1) {{ {statements(bits, 2)} }} else {{ {statements(bits, 1)} }}")
        elif kind < 0.35:
            head = random.choice(["0; i < {}; i++", "1; i <= {}; i += 2", "{}; i > 0; i--", "0; i != {}; i++"])
            body = f"{target} += table[i - {random.choice('0001')}]; {statements([], 1)}"
            lines.append(f"for (int i = {head.format(random.randint(1, 4))}) {{ {body} }}")
        else:
            lines.append(f"{target} = {expression()};")
    return " ".join(lines)


functions = "".join(
    f"int f{number}(int in) {{ int a = 1, b = 2, c = 3; {statements(list(range(BITS)), 3)} return a + b + c; }}\n"
    for number in range(COUNT)
)
Path("all.c").write_text(f"""
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
int table[4] = {{1, 2, 3, 1}};
{HELPERS}{functions}
int (*all[])(int) = {{{", ".join(f"f{number}" for number in range(COUNT))}}};
static sigjmp_buf back;
static void on_trap(int number) {{ siglongjmp(back, 1); }}
int main(void) {{
  signal(SIGILL, on_trap);
  signal(SIGFPE, on_trap);
  for (volatile int i = 0; i < {COUNT}; i++)
    if (sigsetjmp(back, 1)) printf("f%d\\n", i);
    else for (int in = 0; in < 1 << {BITS}; in++) all[i](in);
}}
""")
CHECKS = "integer-divide-by-zero,shift-exponent,array-bounds"
clang = ["clang", "-w", "-fwrapv", "all.c"]
subprocess.run([*clang, f"-fsanitize={CHECKS}", f"-fsanitize-trap={CHECKS}", "-o", "all"], check=True)
subprocess.run([*clang, "-c", "-emit-llvm"], check=True)
trapping = set(subprocess.run(["./all"], check=True, capture_output=True, text=True).stdout.split())
lint = subprocess.run(["irlint", "--format=json", "all.bc"], check=True, capture_output=True, text=True)
reported = {json.loads(line)["function"] for line in lint.stdout.splitlines()}
print(f"{COUNT - len(trapping)} work, {len(trapping)} trap, {len(reported)} reported")
assert reported <= trapping, sorted(reported - trapping)
assert len(reported) > len(trapping) / 4
