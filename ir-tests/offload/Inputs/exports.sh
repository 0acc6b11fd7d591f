#!/bin/bash
# Links an AMD GPU image, and prints the name and size of each symbol that a loader can look up.
# Usage: exports.sh BITCODE
set -euo pipefail
llc -mcpu=gfx90a -filetype=obj -relocation-model=pic "$1" -o "$1.o"
ld.lld -shared "$1.o" -o "$1.so"
llvm-nm --dynamic --defined-only --portability --radix=d "$1.so" | awk '{ print "exports", $1, $4 + 0 }'
