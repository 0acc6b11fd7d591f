#!/bin/bash
# Links TOOL.cpp into ./TOOL as a default LLVM tree links its tools: from archives, of which it gets
# only the members that it uses, and with its symbols exported. Usage: link-static.sh TOOL
set -euo pipefail
inputs=$(dirname "$0") libraries=$("$LLVM_CONFIG" --libdir)
read -ra flags < <("$LLVM_CONFIG" --cxxflags | sed 's/\(^\| \)-I/ -isystem /g')
clang++ "${flags[@]}" -Wall -Wextra -Werror "$inputs/$1.cpp" "$inputs/no-polly.cpp" -o "$1" -fuse-ld=lld -rdynamic -Wl,-O0 \
  "$libraries"/lib{clang[A-Z],lld[A-Z],LLVM}*.a -l:libz.so.1 -l:libzstd.so.1 -l:libxml2.so.2 -l:libz3.so.4
