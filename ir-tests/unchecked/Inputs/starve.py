"""Usage: starve.py IRLINT SOUND FAULTY.  Lints both under limits on memory, from too little to enough."""

import subprocess
import sys

irlint, sound, faulty = sys.argv[1:]


def run(kilobytes, *arguments):
    command = ["prlimit", f"--as={kilobytes << 10}", irlint, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


low, enough = 0, 4 << 20
while enough - low > 64:
    middle = (low + enough) // 2
    low, enough = (low, middle) if run(middle, "--confirm", sound).returncode == 0 else (middle, enough)

told = 0
for limit in range(enough - 3072, enough + 128, 96):
    result = run(limit, "--confirm", sound)
    assert result.returncode != 1 and ": error: " not in result.stdout, (limit, result)
    assert "damaged" not in result.stderr, (limit, result)
    told += "memory" in result.stderr and result.returncode == 2
    assert run(limit, faulty).returncode != 0, limit
assert told, "no limit made a child run out of memory"
