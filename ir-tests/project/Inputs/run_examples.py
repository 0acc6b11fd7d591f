"""Usage: run_examples.py FAULTY_PLUGIN FOLDER.  Runs the example on each lint's page."""

import os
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
        # Alone too, since a lint must declare all the facts that it needs.
        for options in ["", f"-A all -W {page.stem}"]:
            environment = {**os.environ, "IRLINT_OPTS": options}
            result = subprocess.run(
                ["bash", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True
            )
            output = result.stdout + result.stderr
            assert f"[{page.stem}]" in output and "panicked" not in output, (page.name, result)
