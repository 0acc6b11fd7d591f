"""Lints seeded corruptions of the given files, and of a good one, in one run."""

import random
import re
import subprocess
import sys
from pathlib import Path

generator, paths = random.Random(1), []
for source in sys.argv[1:]:
    for index in range(40):
        content = bytearray(Path(source).read_bytes())
        for _ in range(generator.randint(1, 4)):
            content[generator.randrange(len(content))] = generator.randrange(256)
        paths.append(Path(f"damaged-{index}-{source}"))
        paths[-1].write_bytes(content[: generator.choice([len(content), generator.randrange(len(content))])])
result = subprocess.run(["irlint", "--each", *paths, sys.argv[1]], capture_output=True, text=True)
assert result.returncode == 2, result.returncode
assert f"\n{sys.argv[1]}: error" in "\n" + result.stdout
assert "panicked" not in result.stderr, result.stderr
assert all(re.match("irlint: (error: damaged-|note: )", line) for line in result.stderr.splitlines()), result.stderr
