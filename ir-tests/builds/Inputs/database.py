"""Usage: database.py FOLDER COMMAND...  Writes FOLDER/compile_commands.json. A command's file is its last word."""

import json
import sys
from pathlib import Path

folder = Path(sys.argv[1]).absolute()
folder.mkdir(exist_ok=True)
entries = [{"directory": str(folder), "command": command, "file": command.split()[-1]} for command in sys.argv[2:]]
(folder / "compile_commands.json").write_text(json.dumps(entries))
