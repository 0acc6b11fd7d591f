"""Usage: run_examples.py FAULTY_PLUGIN FOLDER.  Runs the example on each lint's page."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

pages = [page for page in sorted(Path(sys.argv[2]).glob("*.md")) if page.name != "README.md"]
assert pages
for page in pages:
    text = page.read_text()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "libfaulty.so").symlink_to(sys.argv[1])
        for name, content in re.findall(r"^`(\S+)`:\n```\w+\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            Path(folder, name).write_text(content)
        script = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
        result = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert f"[{page.stem}]" in result.stdout + result.stderr, (page.name, result)
