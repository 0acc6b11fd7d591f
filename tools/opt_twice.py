"""Stands in for opt in a lit suite: runs it without the plugin and with it, and logs whether the two agree.

The test gets the result of the run with the plugin. `transforms.py` sets the variables that this reads.
"""

import json
import os
import re
import subprocess
import sys

Outcome = tuple[int, bytes, bytes, list[bytes]]
# What must differ between the two runs: heap addresses, a crash dump's frames, and the command line itself.
NOISE = re.compile(
    rb"0x[5-7][0-9a-f]{11}\b|^ *#?\d+ +(\S+ +)?0x[0-9a-f]{16}\b.*\n|^(0\.\tProgram arguments|Args): .*", re.MULTILINE
)


def written_files() -> list[bytes]:
    """The content of each temporary file that the command line names."""
    paths = sorted({word.split("=")[-1] for word in sys.argv[1:] if os.environ["TWICE_SCRATCH"] in word})
    contents = []
    for path in filter(os.path.isfile, paths):
        with open(path, "rb") as file:
            contents.append(file.read())
    return contents


def opt(extra: list[str], stdin: bytes) -> tuple[subprocess.CompletedProcess[bytes], Outcome]:
    command = [os.environ["TWICE_OPT"], *extra, *sys.argv[1:]]
    # Under `2>&1` the order of the two streams matters.
    errors = subprocess.STDOUT if os.path.sameopenfile(1, 2) else subprocess.PIPE
    result = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=errors, check=False)
    result.stderr = result.stderr or b""
    return result, (result.returncode, NOISE.sub(b"", result.stdout), NOISE.sub(b"", result.stderr), written_files())


def by_chance(plain: Outcome, watched: Outcome, stdin: bytes) -> str:
    """Some passes print in the order of addresses, and some print times."""
    verdict = "different"
    for _ in range(30):
        _, again = opt([], stdin)
        if again == watched:
            return "same as a later run"
        if again != plain:
            verdict = "opt alone varies"
    return verdict


def command_line() -> str:
    return f"opt {' '.join(sys.argv[1:])} < {os.readlink('/proc/self/fd/0')}"


def main() -> None:
    stdin = sys.stdin.buffer.read()
    _, plain = opt([], stdin)
    result, watched = opt(["-load-pass-plugin", os.environ["TWICE_PLUGIN"]], stdin)
    findings = [line.decode() for line in re.findall(rb'\{"lint".*', result.stdout + result.stderr)]
    if plain == watched:
        verdict = "same"
    elif findings:
        verdict = "finding"
    else:
        verdict = by_chance(plain, watched, stdin)
    with open(os.environ["TWICE_LOG"], "a") as log:
        log.write(json.dumps({"verdict": verdict, "command": command_line(), "findings": findings}) + "\n")
    sys.stdout.buffer.write(result.stdout)
    sys.stderr.buffer.write(result.stderr)
    sys.stdout.flush()
    sys.stderr.flush()
    if result.returncode < 0:
        os.kill(os.getpid(), -result.returncode)
    sys.exit(result.returncode)


if __name__ == "__main__":
    main()
