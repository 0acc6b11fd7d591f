"""How the time to check a link grows with the number of objects."""

import subprocess
import tempfile
from pathlib import Path

from llvm_tools import LAUNCHER, Command, must, tool
from overhead import seconds

PART = """
struct block { char bytes[512]; };
void NEXT(struct block *);
void OWN(struct block *at) { at[0] = at[1]; NEXT(at); }
"""
ENDS = """
void part_0(void *);
void _start(void) { part_0(0); }
__attribute__((weak)) void LAST(void *at) {}
void *memcpy(void *to, const void *from, unsigned long size) {
  while (size--) ((volatile char *)to)[size] = ((const char *)from)[size];
  return to;
}
"""
COUNTS = [1000, 2500, 5000, 10000]


def write_objects(folder: Path, count: int) -> list[str]:
    """A chain of functions, each of which calls memcpy, so that all relocations and sections are read."""
    names = [f"{index}.c" for index in range(count)]
    for index, name in enumerate(names):
        (folder / name).write_text(PART.replace("OWN", f"part_{index}").replace("NEXT", f"part_{index + 1}"))
    compile_all(folder, names)
    return [name.replace(".c", ".o") for name in names]


def compile_all(folder: Path, names: list[str]) -> None:
    command: Command = [LAUNCHER, "--wrap", tool("clang"), "-O1", "-ffreestanding", "-ffunction-sections", "-c"]
    listed = "\n".join(names)
    subprocess.run(["xargs", "-P2", "-n1", *command], input=listed, text=True, cwd=folder, check=True)


def links() -> None:
    print(f"\nChecking a link\n{'objects':>8}{'ld.lld s':>10}{'wrapped s':>11}{'added, µs for each':>20}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        objects = write_objects(folder, max(COUNTS))
        for count in COUNTS:
            (folder / "ends.c").write_text(ENDS.replace("LAST", f"part_{count}"))
            compile_all(folder, ["ends.c"])
            archive = folder / f"{count}.a"
            must([tool("llvm-ar"), "rcs", archive, *(folder / name for name in objects[count // 2 : count])])
            (folder / "inputs").write_text("\n".join(["ends.o", *objects[: count // 2], f"--whole-archive {archive}"]))
            link: Command = [tool("ld.lld"), "--gc-sections", "@inputs", "-o", "program"]
            plain, wrapped = (
                min(seconds(subprocess.Popen(command, cwd=folder)) for _ in range(5))
                for command in (link, [LAUNCHER, "--wrap", *link])
            )
            print(f"{count:8}{plain:10.3f}{wrapped:11.3f}{1e6 * (wrapped - plain) / count:20.0f}", flush=True)
