"""Validates SARIF from standard input against the schema in the serde-sarif crate, and lists its results.

Usage: check_sarif.py PROJECT [--invocation].  With the option, it lists the notifications instead.
"""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema

question = ["cargo", "metadata", "--format-version=1", "--locked", "--filter-platform=host-tuple"]
packages = json.loads(subprocess.check_output(question, cwd=sys.argv[1]))["packages"]
manifest = next(package["manifest_path"] for package in packages if package["name"] == "serde-sarif")
log = json.load(sys.stdin)
jsonschema.validate(log, json.loads((Path(manifest).parent / "src/schema.json").read_text()))
(run,) = log["runs"]
if "--invocation" in sys.argv:
    (invocation,) = run["invocations"]
    print("successful", invocation["executionSuccessful"])
    for notification in invocation["toolExecutionNotifications"]:
        print(notification["level"], notification["message"]["text"])
    sys.exit()
for result in run["results"]:
    assert result["ruleId"] in [rule["id"] for rule in run["tool"]["driver"]["rules"]]
    place = result["locations"][0]["physicalLocation"]
    print(result["ruleId"], result["level"], place["artifactLocation"]["uri"], place.get("region", {}).get("startLine"))
