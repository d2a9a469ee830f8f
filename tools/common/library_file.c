#include "common/library_file.h"

#include "format/files.h"

#include <elf.h>
#include <glob.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct span {
    const char *bytes;
    size_t size_bytes;
};

typedef bool test_fn(struct span file, const char *text);

/* Empty if it is not all inside. */
static struct span part_of(struct span whole, uint64_t offset, uint64_t size_bytes)
{
    bool inside = offset <= whole.size_bytes && size_bytes <= whole.size_bytes - offset;
    return inside ? (struct span){whole.bytes + offset, size_bytes} : (struct span){"", 0};
}

static bool copy_from(struct span whole, uint64_t offset, void *item, size_t size_bytes)
{
    struct span part = part_of(whole, offset, size_bytes);
    memcpy(item, part.bytes, part.size_bytes);
    return part.size_bytes;
}

static bool has_name_at(struct span names, uint64_t offset, const char *name)
{
    struct span found = part_of(names, offset, strlen(name) + 1);
    return found.size_bytes && !memcmp(found.bytes, name, found.size_bytes);
}

static struct span section_named(struct span file, const char *name)
{
    Elf64_Ehdr header;
    Elf64_Shdr section;
    if (!copy_from(file, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return (struct span){"", 0};
    struct span sections = part_of(file, header.e_shoff, header.e_shnum * sizeof section);
    if (!copy_from(sections, header.e_shstrndx * sizeof section, &section, sizeof section))
        return (struct span){"", 0};
    struct span names = part_of(file, section.sh_offset, section.sh_size);
    for (size_t at = 0; copy_from(sections, at, &section, sizeof section); at += sizeof section)
        if (has_name_at(names, section.sh_name, name))
            return part_of(file, section.sh_offset, section.sh_size);
    return (struct span){"", 0};
}

static bool is_library(struct span file, const char *unused)
{
    (void)unused;
    return section_named(file, ".dynsym").size_bytes;
}

static bool exports(struct span file, const char *name)
{
    struct span symbols = section_named(file, ".dynsym");
    struct span names = section_named(file, ".dynstr");
    Elf64_Sym symbol;
    for (size_t at = 0; copy_from(symbols, at, &symbol, sizeof symbol); at += sizeof symbol)
        if (symbol.st_shndx != SHN_UNDEF && has_name_at(names, symbol.st_name, name))
            return true;
    return false;
}

static bool mentions(struct span file, const char *fragment)
{
    struct span names = section_named(file, ".dynstr");
    return memmem(names.bytes, names.size_bytes, fragment, strlen(fragment));
}

static bool holds_text(struct span file, const char *text)
{
    struct span constants = section_named(file, ".rodata");
    return memmem(constants.bytes, constants.size_bytes, text, strlen(text) + 1);
}

static bool test_file(const char *path, test_fn *test, const char *text)
{
    int descriptor = file_open_regular(path);
    if (descriptor < 0)
        return false;
    struct stat status;
    void *bytes = fstat(descriptor, &status) == 0
                      ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                      : MAP_FAILED;
    close(descriptor);
    if (bytes == MAP_FAILED)
        return false;
    bool passed = test((struct span){bytes, status.st_size}, text);
    munmap(bytes, status.st_size);
    return passed;
}

static bool test_any(const char *folder, const char *pattern, test_fn *test, const char *text)
{
    char literal[2 * PATH_MAX];
    size_t length = 0;
    for (; folder && *folder && length + 2 < sizeof literal; folder++) {
        if (strchr("*?[\\", *folder))
            literal[length++] = '\\';
        literal[length++] = *folder;
    }
    literal[length] = '\0';
    glob_t found;
    if (!length || glob(PATH_IN(literal, pattern), GLOB_BRACE, NULL, &found) != 0)
        return false;
    bool passed = false;
    for (size_t index = 0; !passed && index < found.gl_pathc; index++)
        passed = test_file(found.gl_pathv[index], test, text);
    globfree(&found);
    return passed;
}

bool library_exists(const char *folder, const char *pattern)
{
    return test_any(folder, pattern, is_library, NULL);
}

bool library_exports(const char *folder, const char *pattern, const char *symbol)
{
    return test_any(folder, pattern, exports, symbol);
}

bool library_mentions(const char *folder, const char *pattern, const char *fragment)
{
    return test_any(folder, pattern, mentions, fragment);
}

bool library_holds_text(const char *folder, const char *pattern, const char *text)
{
    return test_any(folder, pattern, holds_text, text);
}
