// LLVM's readers for device images, and its way of telling files apart.
#include "shim.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/OffloadBinary.h"
#include "llvm/Object/SymbolicFile.h"
#if LLVM_SINCE(22)
#include "llvm/Object/OffloadBundle.h"
#endif

using namespace llvm;

#if LLVM_SINCE(22)
// No compiler or linker reads a bundle with these, so a static one lacks them.
asm(".weak _ZN4llvm6object19OffloadBundleFatBin6createENS_15MemoryBufferRefEmNS_9StringRefEb");
asm(".weak _ZN4llvm6object23CompressedOffloadBundle10decompressERKNS_12MemoryBufferEPNS_11raw_ostreamE");
#endif

enum class FileKind : uint8_t {
  /// Text IR, or nothing that LLVM knows.
  Other,
  Bitcode,
  Archive,
  /// An object file, a shared library or an executable.
  Native,
  /// Device images as the offload driver packs them.
  OffloadBinary,
  /// Device images as the HIP driver packs them.
  OffloadBundle,
  /// Device images as NVIDIA's tools pack them.
  FatBinary
};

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
  if (magic == file_magic::cuda_fatbinary)
    return FileKind::FatBinary;
  return object::SymbolicFile::isSymbolicFile(magic, nullptr) ? FileKind::Native : FileKind::Other;
}

// Gives each image's triple, its processor, then its content.
void irlint_offload_binaries(Bytes content, Sink out, Sink error) noexcept {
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
                           [[maybe_unused]] Sink error) noexcept {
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
