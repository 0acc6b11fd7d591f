// Reads a linker's inputs: the symbol table of bitcode, and the line table of an object file.
#include "shim.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/DebugInfo/DWARF/DWARFCompileUnit.h"
#include "llvm/DebugInfo/DWARF/DWARFContext.h"
#include "llvm/Object/IRSymtab.h"
#include "llvm/Object/ObjectFile.h"

using namespace llvm;

struct RawBitcodeSymbol {
  Bytes name, comdat;
  uint64_t commonSize;
  bool isUndefined, isWeak, isCommon;
};

struct SymbolSink {
  void *state;
  void (*receive)(void *, RawBitcodeSymbol);
};

// Each position comes with the index of the place that it is for.
struct PositionSink {
  void *state;
  void (*receive)(void *, size_t, SourcePosition);
};

extern "C" {

// The global symbols that a linker sees, those of module assembly included.
void irlint_bitcode_symbols(Bytes content, SymbolSink out, Sink sourceFile, bool *hasThin, bool *hasFull,
                            Sink error) noexcept {
  Expected<BitcodeFileContents> modules = getBitcodeFileContents({content.text(), ""});
  if (!modules)
    return error(toString(modules.takeError()));
  Expected<irsymtab::FileContents> file = irsymtab::readBitcode(*modules);
  if (!file)
    return error(toString(file.takeError()));
  for (BitcodeModule &module : modules->Mods) {
    Expected<BitcodeLTOInfo> info = module.getLTOInfo();
    if (!info)
      return error(toString(info.takeError()));
    *(info->IsThinLTO ? hasThin : hasFull) = true;
  }
  sourceFile(file->TheReader.getSourceFileName());
  auto comdats = file->TheReader.getComdatTable();
  for (const irsymtab::Reader::SymbolRef &symbol : file->TheReader.symbols()) {
    if (!symbol.isGlobal() || symbol.isFormatSpecific())
      continue;
    int index = symbol.getComdatIndex();
    bool deduplicates = index >= 0 && comdats[index].second != Comdat::NoDeduplicate;
    out.receive(out.state, {symbol.getName(), deduplicates ? comdats[index].first : StringRef(),
                            symbol.isCommon() ? symbol.getCommonSize() : 0, symbol.isUndefined(),
                            symbol.isWeak(), symbol.isCommon()});
  }
}

// `places` holds a section's index and an offset for each. A place's positions come innermost first.
void irlint_source_positions(Bytes content, const uint64_t *places, size_t count, PositionSink out) noexcept {
  auto file = object::ObjectFile::createObjectFile({content.text(), ""});
  if (!file)
    return consumeError(file.takeError());
  auto dwarf = DWARFContext::create(**file, DWARFContext::ProcessDebugRelocations::Process, nullptr, "",
                                    consumeError, consumeError);
  DILineInfoSpecifier wanted(DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath);
  for (size_t place = 0; place < count; ++place) {
    object::SectionedAddress address{places[2 * place + 1], places[2 * place]};
    // DWARFContext finds a unit or a function by the offset alone, which an object's sections share.
    for (const auto &unit : dwarf->compile_units()) {
      const DWARFDebugLine::LineTable *lines = dwarf->getLineTableForUnit(unit.get());
      StringRef directory = unit->getCompilationDir();
      DILineInfo line;
      if (!lines || !lines->getFileLineInfoForAddress(address,
#if LLVM_SINCE(20)
                                                      /*Approximate=*/true,
#endif
                                                      nullptr, wanted.FLIKind, line))
        continue;
      out.receive(out.state, place, {directory, StringRef(line.FileName), line.Line, line.Column});
      auto holds = [&](DWARFDie scope) {
        auto ranges = expectedToOptional(scope.getAddressRanges());
        return ranges && any_of(*ranges, [&](const DWARFAddressRange &range) {
                 return range.SectionIndex == address.SectionIndex && range.LowPC <= address.Address &&
                        address.Address < range.HighPC;
               });
      };
      // An inner scope comes after those around it.
      unit->getUnitDIE(/*ExtractUnitDIEOnly=*/false);
      for (const DWARFDebugInfoEntry &entry : reverse(unit->dies())) {
        DWARFDie scope(unit.get(), &entry);
        if (scope.getTag() != dwarf::DW_TAG_inlined_subroutine || !holds(scope))
          continue;
        uint32_t callFile, callLine, callColumn, discriminator;
        scope.getCallerFrame(callFile, callLine, callColumn, discriminator);
        std::string name;
        if (lines->getFileNameByIndex(callFile, "", wanted.FLIKind, name))
          out.receive(out.state, place, {directory, StringRef(name), callLine, callColumn});
      }
      break;
    }
  }
}
}
