#!/bin/bash
# Writes STEM.host.bc and STEM.device.bc. Usage: halves.sh COMPILER SOURCE [FLAG...]
set -euo pipefail
for half in host device; do
  "$@" "--offload-$half-only" -c -emit-llvm -o "${2%.*}.$half.bc"
done
