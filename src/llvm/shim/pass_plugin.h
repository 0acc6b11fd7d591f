// LLVM's interface for pass plugins, wherever this version keeps it.
#pragma once

#include "shim.h"

#if LLVM_SINCE(22)
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif
