#include "binary.h"

#include "tree.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool mapping_open(Mapping *mapping, const char *path)
{
    struct stat status;
    /* Opening a pipe or a device could disturb it. */
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    mapping->length = (size_t)status.st_size;
    mapping->bytes =
        mapping->length ? mmap(NULL, mapping->length, PROT_READ, MAP_PRIVATE, file, 0) : "";
    close(file);
    return mapping->bytes != MAP_FAILED;
}

void mapping_close(Mapping *mapping)
{
    if (mapping->length)
        munmap((void *)mapping->bytes, mapping->length);
}

/* Empty if the range is not all within the whole. */
static Mapping part(const Mapping *whole, size_t offset, size_t length)
{
    bool inside = offset <= whole->length && length <= whole->length - offset;
    return inside ? (Mapping){whole->bytes + offset, length} : (Mapping){whole->bytes, 0};
}

static bool copy_out(void *record, size_t size, const Mapping *whole, size_t offset)
{
    Mapping bytes = part(whole, offset, size);
    memcpy(record, bytes.bytes, bytes.length);
    return bytes.length == size;
}

bool binary_is_elf(const Mapping *file)
{
    return file->length >= sizeof(Elf64_Ehdr) && memcmp(file->bytes, ELFMAG, SELFMAG) == 0;
}

unsigned long long file_digest(const char *path)
{
    enum {
        COMPILED_BYTES = 16 << 10,
        OTHER_BYTES = 16 << 20,
    };
    Mapping file;
    if (!mapping_open(&file, path))
        return 0;
    size_t most = binary_is_elf(&file) ? COMPILED_BYTES : OTHER_BYTES;
    size_t length = file.length < most ? file.length : most;
    /* The lowest bit is set, as 0 means that there is no file. */
    unsigned long long digest = digest_add(file.length, file.bytes, length) | 1;
    mapping_close(&file);
    return digest;
}

static bool read_segment(const Mapping *file, unsigned index, Elf64_Phdr *segment)
{
    Elf64_Ehdr header;
    return binary_is_elf(file) && copy_out(&header, sizeof header, file, 0) &&
           header.e_ident[EI_CLASS] == ELFCLASS64 && index < header.e_phnum &&
           copy_out(segment, sizeof *segment, file, header.e_phoff + index * sizeof *segment);
}

static Mapping segment_of_type(const Mapping *file, unsigned type)
{
    Elf64_Phdr segment;
    for (unsigned i = 0; read_segment(file, i, &segment); i++) {
        if (segment.p_type == type)
            return part(file, segment.p_offset, segment.p_filesz);
    }
    return part(file, 0, 0);
}

void binary_print_loader(const Mapping *file, const char *prefix)
{
    Mapping path = segment_of_type(file, PT_INTERP);
    if (path.length > 0)
        printf("%s %.*s\n", prefix, (int)strnlen(path.bytes, path.length), path.bytes);
}

static bool read_entry(const Mapping *dynamic, size_t index, Elf64_Dyn *entry)
{
    return copy_out(entry, sizeof *entry, dynamic, index * sizeof *entry) &&
           entry->d_tag != DT_NULL;
}

static Mapping string_table(const Mapping *file)
{
    Mapping dynamic = segment_of_type(file, PT_DYNAMIC);
    size_t address = 0, length = 0;
    Elf64_Dyn entry;
    for (size_t i = 0; read_entry(&dynamic, i, &entry); i++) {
        if (entry.d_tag == DT_STRTAB)
            address = entry.d_un.d_ptr;
        if (entry.d_tag == DT_STRSZ)
            length = entry.d_un.d_val;
    }
    Elf64_Phdr segment;
    for (unsigned i = 0; read_segment(file, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return part(file, address - segment.p_vaddr + segment.p_offset, length);
    }
    return part(file, 0, 0);
}

void binary_print_libraries(const Mapping *file, const char *prefix)
{
    Mapping dynamic = segment_of_type(file, PT_DYNAMIC), strings = string_table(file);
    Elf64_Dyn entry;
    for (size_t i = 0; read_entry(&dynamic, i, &entry); i++) {
        size_t offset = entry.d_un.d_val;
        if (entry.d_tag != DT_NEEDED || offset >= strings.length)
            continue;
        const char *name = strings.bytes + offset;
        printf("%s %.*s\n", prefix, (int)strnlen(name, strings.length - offset), name);
    }
}

bool binary_has_symbol(const Mapping *file, const char *text)
{
    Mapping strings = string_table(file);
    return memmem(strings.bytes, strings.length, text, strlen(text));
}
