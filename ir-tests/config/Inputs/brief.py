"""Turns JSON findings into `FILE:LINE FUNCTION SYMBOL LEVEL`, one a line. Other lines pass through."""

import json
import sys
from pathlib import Path

for line in sys.stdin:
    if line.startswith("{"):
        found = json.loads(line)
        place = f"{Path(found['file']).name}:{found['line']}" if found["file"] else "-"
        print(place, found["function"], found["symbol"], found["level"])
    else:
        print(line, end="")
