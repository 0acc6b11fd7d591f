#!/bin/bash
# Writes STEM.host.bc and STEM.device.bc. Usage: sides.sh COMPILER SOURCE [FLAG...]
set -euo pipefail
for side in host device; do
  "$@" "--offload-$side-only" -c -emit-llvm -o "${2%.*}.$side.bc"
done
