// Weights go straight into an ELF object. Through LLVM IR they would be copied
// several times, and could not pass 2 GiB. Their section is one for large data,
// which a linker puts outside the span that code must reach directly.

#include "Object.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Compiler/Passes.h"
#include "llvm/Object/ELFTypes.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;

namespace tenon {

namespace {
using Elf = object::ELF64LE;

/// The start of the file. The symbols, the strings and the weights follow.
struct Headers {
  Elf::Ehdr file;
  Elf::Shdr none, symbols, strings, weights;
};
constexpr uint16_t kStringsSection = 2, kWeightsSection = 3, kSectionCount = 4;
} // namespace

static Elf::Ehdr makeFileHeader(const Triple &triple) {
  Elf::Ehdr file{};
  copy(StringRef(ELF::ElfMagic), file.e_ident);
  file.e_ident[ELF::EI_CLASS] = ELF::ELFCLASS64;
  file.e_ident[ELF::EI_DATA] = ELF::ELFDATA2LSB;
  file.e_version = file.e_ident[ELF::EI_VERSION] = ELF::EV_CURRENT;
  file.e_type = ELF::ET_REL;
  file.e_machine = ELF::convertTripleArchTypeToEMachine(triple.getArch());
  file.e_ehsize = sizeof(Elf::Ehdr);
  file.e_shoff = sizeof(Elf::Ehdr);
  file.e_shentsize = sizeof(Elf::Shdr);
  file.e_shnum = kSectionCount;
  file.e_shstrndx = kStringsSection;
  return file;
}

Expected<std::unique_ptr<MemoryBuffer>> extractWeights(mlir::ModuleOp module,
                                                       const Triple &triple,
                                                       StringRef symbolSuffix) {
  std::string strings(1, '\0');
  auto addString = [&](StringRef text) {
    strings.append(text).push_back('\0');
    return uint32_t(strings.size() - text.size() - 1);
  };
  SmallVector<mlir::DenseResourceElementsAttr> resources;
  SmallVector<Elf::Sym> symbols{Elf::Sym{}};
  uint64_t size = 0;
  for (auto global : module.getOps<mlir::LLVM::GlobalOp>()) {
    auto resource = dyn_cast_if_present<mlir::DenseResourceElementsAttr>(
        global.getValueOrNull());
    if (!resource)
      continue;
    global.removeValueAttr();
    global.setLinkage(mlir::LLVM::Linkage::External);
    resources.push_back(resource);
    Elf::Sym &symbol = symbols.emplace_back(Elf::Sym{});
    symbol.st_name = addString((global.getSymName() + symbolSuffix).str());
    symbol.setBindingAndType(ELF::STB_GLOBAL, ELF::STT_OBJECT);
    symbol.st_shndx = kWeightsSection;
    symbol.st_value = size;
    symbol.st_size = resource.getData().size();
    size = alignTo(size + symbol.st_size, kBufferAlignment);
  }
  if (resources.empty())
    return nullptr;

  Headers headers{makeFileHeader(triple)};
  headers.symbols.sh_name = addString(".symtab");
  headers.strings.sh_name = addString(".strtab");
  headers.weights.sh_name = addString(".lrodata");
  uint64_t end = sizeof(Headers);
  auto place = [&](Elf::Shdr &section, uint32_t type, uint64_t bytes,
                   uint64_t alignment) {
    section.sh_type = type;
    section.sh_addralign = alignment;
    section.sh_offset = alignTo(end, alignment);
    section.sh_size = bytes;
    end = section.sh_offset + bytes;
  };
  place(headers.symbols, ELF::SHT_SYMTAB, symbols.size_in_bytes(), 8);
  place(headers.strings, ELF::SHT_STRTAB, strings.size(), 1);
  place(headers.weights, ELF::SHT_PROGBITS, size, kBufferAlignment);
  headers.symbols.sh_entsize = sizeof(Elf::Sym);
  headers.symbols.sh_link = kStringsSection;
  // The first symbol that is not local.
  headers.symbols.sh_info = 1;
  headers.weights.sh_flags =
      ELF::SHF_ALLOC | (triple.isX86_64() ? ELF::SHF_X86_64_LARGE : 0);

  auto object = WritableMemoryBuffer::getNewMemBuffer(end, "weights");
  if (!object)
    return createStringError("there is no memory for the weights");
  char *start = object->getBufferStart();
  std::memcpy(start, &headers, sizeof(Headers));
  std::memcpy(start + headers.symbols.sh_offset, symbols.data(),
              symbols.size_in_bytes());
  copy(strings, start + headers.strings.sh_offset);
  for (auto [resource, symbol] : zip(resources, drop_begin(symbols))) {
    copy(resource.getData(),
         start + headers.weights.sh_offset + symbol.st_value);
    // The context would keep it for as long as the source module lives.
    mlir::DenseResourceElementsHandle handle = resource.getRawHandle();
    if (handle.getKey().starts_with(kEvaluatedPrefix))
      handle.getResource()->setBlob({});
  }
  return object;
}

} // namespace tenon
