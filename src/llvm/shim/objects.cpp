// LLVM's readers for the files that hold IR.
#include "shim.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Object/OffloadBinary.h"
#if LLVM_SINCE(22)
#include "llvm/Object/OffloadBundle.h"
#endif

using namespace llvm;

#if LLVM_SINCE(22)
// No compiler or linker reads a bundle with these, so a static one lacks them.
asm(".weak _ZN4llvm6object19OffloadBundleFatBin6createENS_15MemoryBufferRefEmNS_9StringRefEb");
asm(".weak _ZN4llvm6object23CompressedOffloadBundle10decompressERKNS_12MemoryBufferEPNS_11raw_ostreamE");
#endif

enum class FileKind : uint8_t { Other, Bitcode, Archive, Native, OffloadBinary, OffloadBundle };

extern "C" {

FileKind irlint_file_kind(Bytes content) {
  file_magic magic = identify_magic(content.text());
  if (magic == file_magic::bitcode)
    return FileKind::Bitcode;
  if (magic == file_magic::archive)
    return FileKind::Archive;
  if (magic == file_magic::offload_binary)
    return FileKind::OffloadBinary;
  if (magic == file_magic::offload_bundle || magic == file_magic::offload_bundle_compressed)
    return FileKind::OffloadBundle;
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
  auto file = expectedToOptional(object::ObjectFile::createObjectFile({content.text(), ""}));
  if (!file || !(*file)->isRelocatableObject())
    return;
  for (const object::SectionRef &section : (*file)->sections()) {
    // To LLVM only a fat LTO object's section is bitcode, and not that of -fembed-bitcode or rustc.
    bool holdsBitcode = section.isBitcode() || expectedToOptional(section.getName()) == ".llvmbc";
    auto bitcode = holdsBitcode ? expectedToOptional(section.getContents()) : std::nullopt;
    if (bitcode && identify_magic(*bitcode) == file_magic::bitcode)
      return out(*bitcode);
  }
}

// Gives each image's triple, its processor, then its content.
void irlint_offload_binaries(Bytes content, Sink out, Sink error) {
  SmallVector<object::OffloadFile> files;
  if (Error failure = object::extractOffloadBinaries({content.text(), ""}, files))
    return error(toString(std::move(failure)));
  for (const object::OffloadFile &file : files) {
    const object::OffloadBinary &binary = *file.getBinary();
    StringRef image = binary.getImage();
    // LLVM checks where the image starts, but not where it ends.
    if (image.size() > size_t(binary.getData().end() - image.begin()))
      return error("it is cut short");
    out(binary.getTriple());
    out(binary.getArch());
    out(image);
  }
}

bool irlint_has_bundle_reader() {
#if LLVM_SINCE(22)
  // Volatile, since the compiler does not know that these addresses may be null.
  auto *volatile create = &object::OffloadBundleFatBin::create;
  auto *volatile decompress = &object::CompressedOffloadBundle::decompress;
  return create && decompress;
#else
  return false;
#endif
}

// Gives each entry's identifier, then its content.
void irlint_bundle_entries([[maybe_unused]] Bytes content, [[maybe_unused]] Sink out,
                           [[maybe_unused]] Sink error) {
#if LLVM_SINCE(22)
  if (!irlint_has_bundle_reader())
    return;
  auto packed = MemoryBuffer::getMemBuffer(content.text(), "", false);
  auto plain = object::CompressedOffloadBundle::decompress(*packed);
  if (!plain)
    return error(toString(plain.takeError()));
  StringRef data = (*plain)->getBuffer();
  auto bundle = object::OffloadBundleFatBin::create(**plain, 0, "");
  if (!bundle)
    return error(toString(bundle.takeError()));
  for (const object::OffloadBundleEntry &entry : (*bundle)->getEntries()) {
    if (entry.Offset > data.size() || entry.Size > data.size() - entry.Offset)
      return error("it is cut short");
    out(entry.ID);
    out(data.substr(entry.Offset, entry.Size));
  }
#endif
}
}
