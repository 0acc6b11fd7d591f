// LLVM's readers for the files that hold IR.
#include "shim.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/IRObjectFile.h"

using namespace llvm;

enum class FileKind : uint8_t { Other, Bitcode, Archive, Native };

extern "C" {

FileKind irlint_file_kind(Bytes content) {
  file_magic magic = identify_magic(content.text());
  if (magic == file_magic::bitcode)
    return FileKind::Bitcode;
  if (magic == file_magic::archive)
    return FileKind::Archive;
  return object::SymbolicFile::isSymbolicFile(magic, nullptr) ? FileKind::Native : FileKind::Other;
}

// Gives each member's name, then its content. A thin archive's members are found from `path`.
void irlint_archive_members(Bytes content, Bytes path, Sink out, Sink error) {
  auto read = [&]() -> Error {
    auto archive = object::Archive::create({content.text(), path.text()});
    if (!archive)
      return archive.takeError();
    Error failure = Error::success();
    for (const object::Archive::Child &member : (*archive)->children(failure)) {
      Expected<MemoryBufferRef> buffer = member.getMemoryBufferRef();
      if (!buffer)
        return joinErrors(buffer.takeError(), std::move(failure));
      out(buffer->getBufferIdentifier());
      out(buffer->getBuffer());
    }
    return failure;
  };
  if (Error failure = read())
    error(toString(std::move(failure)));
}

void irlint_embedded_bitcode(Bytes content, Sink out) {
  auto bitcode = object::IRObjectFile::findBitcodeInMemBuffer({content.text(), ""});
  if (bitcode)
    out(bitcode->getBuffer());
  else
    consumeError(bitcode.takeError());
}
}
