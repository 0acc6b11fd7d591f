"""Stands in for opt in a lit suite: runs it without the plugin and with it, and logs whether the two agree.

The test gets the result of the run with the plugin. `transforms.py` sets the variables that this reads.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

OPT = os.environ["TWICE_OPT"]
# With assertions, LLVM seeds its hashes from an address.
FIXED_ADDRESSES = ["setarch", "--addr-no-randomize"]
# What must differ between the two runs: heap addresses, a crash dump's frames, and the command line itself.
NOISE = re.compile(
    rb"0x[5-7][0-9a-f]{11}\b|^ *#?\d+ +(\S+ +)?0x[0-9a-f]{16}\b.*\n|^(0\.\tProgram arguments|Args): .*", re.MULTILINE
)

Files = dict[Path, bytes]


def temporary_files() -> Files:
    """Those that the command line names."""
    paths = [Path(word.split("=")[-1]) for word in sys.argv[1:] if os.environ["TWICE_SCRATCH"] in word]
    return {path: path.read_bytes() for path in paths if os.path.isfile(path)}


def restore(files: Files) -> None:
    """Undoes the last run, since some commands append to a file."""
    for path in temporary_files().keys() - files.keys():
        path.unlink()
    for path, content in files.items():
        path.write_bytes(content)


class Run:
    def __init__(self, command: list[str], stdin: bytes, files: Files) -> None:
        restore(files)
        # Under `2>&1` the order of the two streams matters.
        errors = subprocess.STDOUT if os.path.sameopenfile(1, 2) else subprocess.PIPE
        result = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=errors, check=False)
        self.status, self.stdout, self.stderr = result.returncode, result.stdout, result.stderr or b""
        self.files = temporary_files()
        self.outcome = (self.status, NOISE.sub(b"", self.stdout), NOISE.sub(b"", self.stderr), self.files)

    def hand_to_test(self) -> None:
        restore(self.files)
        sys.stdout.buffer.write(self.stdout)
        sys.stderr.buffer.write(self.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
        if self.status < 0:
            os.kill(os.getpid(), -self.status)
        sys.exit(self.status)


def log(verdict: str, findings: list[str]) -> None:
    command = f"opt {' '.join(sys.argv[1:])} < {os.readlink('/proc/self/fd/0')}"
    with open(os.environ["TWICE_LOG"], "a") as file:
        file.write(json.dumps({"verdict": verdict, "command": command, "findings": findings}) + "\n")


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:2] != ["-load-pass-plugin", os.environ["TWICE_PLUGIN"]]:
        log("no pipeline to watch", [])
        os.execv(OPT, [OPT, *arguments])
    if any("-interactive-channel-base=" in word for word in arguments):
        # The test talks to opt over named pipes, and a second run would wait for it forever.
        log("judged by its test alone", [])
        os.execv(OPT, [OPT, *arguments])
    stdin, files = sys.stdin.buffer.read(), temporary_files()
    plain = Run([*FIXED_ADDRESSES, OPT, *arguments[2:]], stdin, files)
    watched = Run([*FIXED_ADDRESSES, OPT, *arguments], stdin, files)
    findings = [line.decode() for line in re.findall(rb'\{"lint".*', watched.stdout + watched.stderr)]
    verdict = "same" if plain.outcome == watched.outcome else "finding" if findings else "different"
    if verdict == "different" and plain.status == watched.status:
        # Some passes work in the order of addresses, and some print times.
        for _ in range(30):
            again = Run([OPT, *arguments[2:]], stdin, files)
            if again.outcome == watched.outcome:
                verdict = "same as a later run"
                break
            if again.outcome != plain.outcome:
                verdict = "opt alone varies"
    log(verdict, findings)
    watched.hand_to_test()


if __name__ == "__main__":
    main()
