"""Checks each program in a test in every form that irlint reads: as CUDA and HIP, as IR and as machine code.

A program starts at a line `--- NAME`, and prints `ok` if it works. Unless it has a FINDS line, irlint must be silent.
These lines may come before its code:

    FINDS: TEXT      irlint's output has this.
    ON-GPU: TEXT     What it printed on an NVIDIA GPU.
    REFUSED: TEXT    It cannot be built, and ptxas says this.
    FIX: OLD => NEW  The change after which it works and irlint is silent. `HELP` stands for the code in the help.
    FILES: COUNT     It is compiled so many times, with FILE_NUMBER defined.
    NVIDIA, CLANG    It is not built as HIP, or not by nvcc.
    HOST-IR, DEVICE-IR   Machine code on that side shows too little.

The forms that take NVIDIA's tools are left out unless CUDA_ROOT names those. With `--export FOLDER`, the executables are
kept there, with a script `run` that compares their output on a GPU with the ON-GPU lines.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

HEADER = ["-w", "-include", str(Path(__file__).with_name("runtime.h"))]
ROOT = os.environ.get("CUDA_ROOT")
CLANG = ["clang++", *HEADER, "-nogpuinc", "-nogpulib"]
CUDA = [*CLANG, "-x", "cuda", "--offload-arch=sm_90"]
HIP = [*CLANG, "-x", "hip", "--offload-arch=gfx90a"]
MARK = r"^(FINDS|ON-GPU|REFUSED|FIX|FILES|NVIDIA|CLANG|HOST-IR|DEVICE-IR)\b:? ?(.*)\n"

parser = argparse.ArgumentParser()
for option in ["--irlint", "--plugin", "--scratch", "--export", "test"]:
    parser.add_argument(option)
options = parser.parse_args()


def tool(*command):
    return subprocess.run(command, cwd=options.scratch, capture_output=True, text=True, errors="replace")


def must(*command):
    result = tool(*command)
    assert result.returncode == 0, f"{' '.join(command)}\n{result.stderr}"
    return result.stderr


def lint(*inputs):
    result = tool(options.irlint, *inputs)
    assert result.returncode in (0, 1) and "the device code" not in result.stderr, result.stderr
    return result.stdout


def build(compiler, sources, suffix):
    for source in sources:
        must(*compiler, "-c", source, "-o", source + suffix)
    return [source + suffix for source in sources]


def as_bitcode(compiler, sources):
    host = ["--cuda-host-only", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", os.devnull]
    device = ["--cuda-device-only", "--no-gpu-bundle-output"]
    return lint(
        *build([*compiler, *host, "-emit-llvm"], sources, ".host.bc"),
        *build([*compiler, *device, "-emit-llvm"], sources, ".device.bc"),
    )


def as_program(compiler, sources, label, outcome):
    objects = build(compiler, sources, ".o")
    must("clang++", *objects, f"-L{ROOT}/lib64", "-lcudart", "-o", "program")
    if options.export:
        shutil.copy(Path(options.scratch, "program"), Path(options.export, label))
        with Path(options.export, "run").open("a") as script:
            print(f'said=$(./{label}); [ "$said" = {outcome} ] || echo "{label}: $said, not {outcome}"', file=script)
    return [lint(*objects), lint("program")]


def outputs(name, code, marks):
    """What irlint says of each form, by the form's name."""
    sources = [f"{name}.{number}.cu" for number in range(1, int(marks.get("FILES", 1)) + 1)]
    for number, source in enumerate(sources, 1):
        Path(options.scratch, source).write_text(f"#define FILE_NUMBER {number}\n{code}")
    # With no toolkit, clang launches by the calls of CUDA 9.
    said = {f"IR{level}": as_bitcode([*CUDA, "--cuda-feature=+ptx81", level], sources) for level in ["-O0", "-O2"]}
    is_faulty = "ON-GPU" in marks
    shows_host, shows_device = (not is_faulty or kind not in marks for kind in ["HOST-IR", "DEVICE-IR"])
    if "NVIDIA" not in marks:
        said["HIP IR"] = as_bitcode([*HIP, "-fhip-new-launch-api", "-O2"], sources)
        if shows_host and shows_device:
            said["HIP objects"] = lint(*build([*HIP, "-fhip-new-launch-api", "-O0"], sources, ".o"))
    if not ROOT:
        return said
    clang, nvcc = [*CUDA, f"--cuda-path={ROOT}"], ["nvcc", *HEADER, f"-I{ROOT}/include", "-arch=sm_90"]
    if "REFUSED" in marks:
        assert marks["REFUSED"] in tool(*clang, "-O2", "-c", *sources).stderr
        must(*clang, "-O2", "--cuda-device-only", "-S", *sources, "-o", "device.ptx")
        return said | {"PTX": lint("device.ptx")}
    if len(sources) == 1 and "DEVICE-IR" not in marks:
        said["plugin"] = tool(*clang, "-O2", "-g", f"-fpass-plugin={options.plugin}", "-c", *sources).stderr
    compilers = {"clang-O0": [*clang, "-O0"], "clang-O2": [*clang, "-O2"]}
    if "CLANG" not in marks:
        compilers |= {"nvcc-O0": nvcc, "nvcc-O2": [*nvcc, "-O2"]}
    for form, compiler in compilers.items():
        # To save time, a corrected program is built only once by each compiler.
        if "FINDS" in marks and not is_faulty and not options.export and form in ("clang-O0", "nvcc-O2"):
            continue
        native = as_program(compiler, sources, f"{name}.{form}", marks.get("ON-GPU", "ok"))
        # nvcc embeds PTX.
        if shows_host and (shows_device or "nvcc" in form):
            said |= {f"{form} objects": native[0], f"{form} program": native[1]}
    return said


def check(name, text):
    lines = re.findall(MARK, text, re.MULTILINE)
    code, marks = text.split("\n", len(lines))[-1], dict(lines)
    if "FINDS" in marks:
        said = outputs(f"{name}.faulty", code, marks)
        for form, output in said.items():
            assert all(part in output for kind, part in lines if kind == "FINDS"), f"as {form}:\n{output}"
        advice = re.search(r"help: [^`\n]*`([^`]*)`", said["IR-O2"])
        old, new = marks.pop("FIX").split(" => ")
        assert code.count(old) == 1, f"the text to replace is there {code.count(old)} times"
        code = code.replace(old, new.replace("HELP", advice[1] if advice else ""))
    working = {kind: value for kind, value in marks.items() if kind not in ("ON-GPU", "REFUSED")}
    for form, output in outputs(name, code, working).items():
        assert not output, f"when it works, as {form}:\n{output}"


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
