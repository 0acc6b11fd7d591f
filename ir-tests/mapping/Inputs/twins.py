"""Checks each program in a test against irlint and against the runtime, with the x86-64 host as the device.

A program starts at a line `--- NAME.c`, `.cpp` or `.f90`, and exits with 0 if its result is right. With no further lines
it must work, and irlint must be silent at -O0 and -O2. These lines, before its code, make it a faulty one:

    FINDS: TEXT   irlint's output has this.
    FIX: OLD      The text to replace with the first code in the help, or with what follows `=>`. `HELP` there stands for
                  that code, and `LENGTH` in it becomes `N`. The program must then work, and irlint must be silent.
    GPU           Only a GPU shows the fault, since the host device can reach the host's memory. It must fail otherwise.
    UNOPTIMISED   Only IR that no pass has seen shows it.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

COMPILERS = {".c": ["clang", "-fopenmp-version=52"], ".cpp": ["clang++", "-fopenmp-version=52"], ".f90": ["flang"]}
OPENMP = ["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "-g", "-w"]
PRELUDE = "#include <omp.h>\n#include <stdio.h>\n#include <stdlib.h>\n#define N 256\n"
# New device memory must not hold zeros, or an earlier mapping's data.
RUNTIME = {"MALLOC_PERTURB_": "90", "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD": "0", "OMP_TARGET_OFFLOAD": "mandatory"}

parser = argparse.ArgumentParser()
for option in ["--irlint", "--plugin", "--libraries", "--scratch", "test"]:
    parser.add_argument(option)
options = parser.parse_args()


def tool(*command, **environment):
    variables = {**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1", **environment}
    return subprocess.run(command, cwd=options.scratch, capture_output=True, text=True, errors="replace", env=variables)


def must(*command):
    result = tool(*command)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def try_out(name, code):
    """Whether it works, if it can be run, what the plugin says of it at -O2, and what the command says of its optimised IR."""
    compiler, is_fortran = [*COMPILERS[Path(name).suffix], *OPENMP, name], name.endswith(".f90")
    Path(options.scratch, name).write_text(code if is_fortran else PRELUDE + code)
    goal = "-c" if is_fortran else f"-Wl,-rpath,{options.libraries}"
    watched = must(*compiler, "-O2", f"-fpass-plugin={options.plugin}", goal, "-o", "program")
    said = []
    for level in ["-O0", "-O2"]:
        must(*compiler, level, "--offload-host-only", "-c", "-emit-llvm", "-o", "host.bc")
        said.append(tool(options.irlint, "host.bc").stdout)
    return None if is_fortran else tool("./program", **RUNTIME).returncode == 0, [watched, *said]


def with_places(output):
    """Puts each second place and its label on one line."""
    return re.sub(r"::: (\S+)\n.*\n.*\n *\| +-+ ", r"\1: ", output)


def check(name, text):
    marks = re.findall(r"^(FINDS|FIX|GPU|UNOPTIMISED)\b:? ?(.*)\n", text, re.MULTILINE)
    code = text.split("\n", len(marks))[-1]
    finds, kinds = [value for kind, value in marks if kind == "FINDS"], dict(marks)
    if finds:
        works, outputs = try_out(name, code)
        assert works in (None, "GPU" in kinds), f"it {'works' if works else 'fails'} on the host device"
        assert all(part in with_places(output) for part in finds for output in outputs[:2]), "\n".join(outputs[:2])
        assert "UNOPTIMISED" in kinds or "[offload-" in outputs[2], "nothing is found in optimised IR"
        advice = re.search(r"help: [^`\n]*`([^`]*)`", outputs[0])
        old, _, new = kinds["FIX"].partition(" => ")
        assert code.count(old) == 1, f"the text to replace is there {code.count(old)} times"
        code = code.replace(old, (new or "HELP").replace("HELP", advice[1].replace("LENGTH", "N") if advice else ""))
    works, outputs = try_out(name, code)
    assert works is not False, f"this fails:\n{code}"
    assert not any(outputs), "\n".join(outputs)


shutil.rmtree(options.scratch, ignore_errors=True)
os.makedirs(options.scratch)
_, *parts = re.split(r"^--- (\S+)\n", Path(options.test).read_text(), flags=re.MULTILINE)
failures = 0
for name, text in zip(parts[::2], parts[1::2], strict=True):
    try:
        check(name, text)
    except AssertionError as error:
        print(f"{name}: {error}")
        failures += 1
sys.exit(failures > 0 or not parts)
