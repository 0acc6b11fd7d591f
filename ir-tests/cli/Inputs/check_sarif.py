"""Validates SARIF from standard input against the schema in the serde-sarif crate, and lists its results.

Usage: check_sarif.py PROJECT [--invocation].  With the option, it lists the notifications instead.
"""

import json
import re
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


def check_text(message):
    """A single brace would be a placeholder, and a bare bracket a link."""
    assert message["text"] and not re.search(r"[][{}]", re.sub(r"\\.|{{|}}", "", message["text"])), message


def place(location):
    region = location["physicalLocation"]["region"]
    return location["physicalLocation"]["artifactLocation"]["uri"], region["startLine"], region


# GitHub needs these, with descriptions of at most 1,024 characters.
rules = run["tool"]["driver"]["rules"]
for rule in rules:
    for key in ["shortDescription", "fullDescription", "help"]:
        check_text(rule[key])
    assert len(rule["shortDescription"]["text"]) < len(rule["fullDescription"]["text"]) <= 1024, rule["id"]
for result in run["results"]:
    assert result["ruleId"] in [rule["id"] for rule in rules]
    assert result["partialFingerprints"]["primaryLocationLineHash"]
    check_text(result["message"])
    print(result["ruleId"], result["level"], *place(result["locations"][0])[:2])
    for related in result["relatedLocations"]:
        check_text(related["message"])
        file, line, region = place(related)
        print("related", file, line, region.get("startColumn"), region.get("endColumn"))
