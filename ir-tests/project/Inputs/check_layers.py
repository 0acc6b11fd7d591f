"""Usage: check_layers.py SOURCE_FOLDER.  Prints each breach of the rules in docs/architecture.md."""

import re
import sys
from collections import defaultdict
from pathlib import Path

ORDER = ["model", "sys", "llvm", "object", "analysis", "backend", "facts", "link", "lints", "blame", "driver"]
# The two front doors share the top, so neither may import the other.
RANKS = {layer: rank for rank, layer in enumerate(ORDER)} | {"cli": len(ORDER), "plugin": len(ORDER)}

root = Path(sys.argv[1])
code = {
    path.relative_to(root): re.sub(r"^\s*//.*", "", path.read_text(), flags=re.MULTILINE)
    for path in sorted(root.rglob("*.rs"))
    if path.parent != root and path.relative_to(root).parts[0] != "bin"
}
lints = [name for text in code.values() for name in re.findall(r'"([a-z-]+)", (?:Error|Warning|Allow),', text)]
assert len(lints) > 30, lints
breaches, homes = [], defaultdict(list)
for path, text in code.items():
    layer = path.parts[0]
    if layer not in RANKS:
        breaches.append(f"{path}: is in no layer")
        continue
    groups = [re.sub(r"::\{[^}]*\}|::\w+", "", group) for group in re.findall(r"crate::\{(.*?)\};", text, re.DOTALL)]
    for used in sorted(set(re.findall(r"crate::(\w+)", text) + re.findall(r"\w+", " ".join(groups))) - {layer}):
        if RANKS.get(used, len(RANKS)) >= RANKS[layer]:
            breaches.append(f"{path}: imports {used}")
    depth = len(path.parts) - (path.name == "mod.rs")
    if "super::" * depth in text:
        breaches.append(f"{path}: leaves its layer through `super`")
    if layer != "lints":
        breaches += [f"{path}: names the lint {name}" for name in lints if name in text]
    if layer not in ("sys", "llvm") and re.search(r"\b(unsafe|inkwell|libc|rustix)\b(::|\s*\{|_code)", text):
        breaches.append(f"{path}: goes around the sys and llvm layers")
    if path.parent.name != "ffi":
        for name in re.findall(r"^(?:pub\S* |pub\(.*?\) )?(?:struct|enum|trait|type) (\w+)", text, re.MULTILINE):
            homes[name].append(str(path))
breaches += [f"{name} has several meanings: {', '.join(paths)}" for name, paths in homes.items() if len(paths) > 1]
print(*breaches, sep="\n", end="\n" * bool(breaches))
sys.exit(bool(breaches))
