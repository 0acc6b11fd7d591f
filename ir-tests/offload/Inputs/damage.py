"""Lints seeded corruptions of containers. Usage: damage.py IRLINT FOLDER FILE..."""

import random
import subprocess
import sys
from pathlib import Path

irlint, folder, *files = sys.argv[1:]
generator = random.Random(1)
Path(folder).mkdir()
for file in files:
    original = Path(file).read_bytes()
    for number in range(60):
        content = bytearray(original)
        for _ in range(generator.randint(1, 6)):
            # Headers and section tables are at the two ends.
            place = generator.choice([range(len(content)), range(4, 200), range(-min(1500, len(content)), 0)])
            content[generator.choice(place)] = generator.choice([0, 1, 127, 255, generator.randrange(256)])
        Path(folder, f"{number}-{file}").write_bytes(content)

result = subprocess.run([irlint, "--each", folder], capture_output=True, text=True, errors="replace")
print("exit", result.returncode)
print(result.stderr)
