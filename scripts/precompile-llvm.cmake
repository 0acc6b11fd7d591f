# Included into LLVM's build by test-assertions. At -O0 most of that build is spent on parsing the same headers.
function(precompile_llvm_headers)
  set(support ADT/APFloat ADT/DenseSet ADT/MapVector ADT/SetVector ADT/SmallSet ADT/SmallString ADT/StringExtras
    ADT/StringMap Support/CommandLine Support/Endian Support/Error Support/FormatVariadic TargetParser/Triple)
  set(ir ${support} IR/DebugInfoMetadata IR/DiagnosticInfo IR/Dominators IR/IRBuilder IR/IntrinsicInst IR/Module
    IR/PassManager)
  set(passes ${ir} IR/PatternMatch Analysis/AliasAnalysis Analysis/AssumptionCache Analysis/LoopInfo
    Analysis/OptimizationRemarkEmitter Analysis/ScalarEvolution Analysis/TargetLibraryInfo Analysis/TargetTransformInfo
    Analysis/ValueTracking)
  set(backend ${ir} CodeGen/MachineFrameInfo CodeGen/MachineFunctionPass CodeGen/MachineRegisterInfo CodeGen/Passes
    CodeGen/TargetInstrInfo CodeGen/TargetLowering CodeGen/TargetSubtargetInfo Target/TargetMachine)

  precompile("${support}" MC MCParser Object ProfileData DebugInfoCodeView DebugInfoDWARF DebugInfoPDB)
  precompile("${ir}" Core)
  precompile("${passes}" Analysis Coroutines InstCombine Instrumentation ipo ObjCARCOpts ScalarOpts TransformUtils Vectorize)
  precompile("${backend}" AsmPrinter CodeGen GlobalISel SelectionDAG NVPTXCodeGen X86CodeGen)
endfunction()

function(precompile headers)
  list(TRANSFORM headers REPLACE ".+" "<llvm/\\0.h>")
  foreach(component IN LISTS ARGN)
    target_precompile_headers(LLVM${component} PRIVATE ${headers})
  endforeach()
endfunction()

# The libraries do not exist yet when this file is read.
cmake_language(DEFER CALL precompile_llvm_headers)
