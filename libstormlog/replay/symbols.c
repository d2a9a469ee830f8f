#include "replay/symbols.h"

#include "format/files.h"
#include "format/hash.h"
#include "store/memory.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* An open module holds a descriptor or two, and each rank of a job may have compiled its own. */
enum {
    MOST_OPEN_MODULES = 96
};

struct module {
    uint64_t key;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if it is not here, or is another build */
};

void symbols_init(struct symbols *symbols)
{
    *symbols =
        (struct symbols){MAP_OF(struct symbol), MAP_OF(struct module), PTHREAD_MUTEX_INITIALIZER};
    unsetenv("DEBUGINFOD_URLS"); /* libdw would go to the network for each module */
}

static void close_modules(struct symbols *symbols)
{
    map_each (struct module, module, &symbols->modules)
        dwfl_end(module->session);
    map_free(&symbols->modules);
}

void symbols_free(struct symbols *symbols)
{
    map_each (struct symbol, symbol, &symbols->known) {
        free(symbol->module);
        free(symbol->build_id);
        free(symbol->function);
        free(symbol->file);
    }
    map_free(&symbols->known);
    close_modules(symbols);
}

static bool has_build_id(Dwfl_Module *module, const char *build_id)
{
    const unsigned char *bits;
    GElf_Addr address;
    int count = dwfl_module_build_id(module, &bits, &address);
    char text[2 * 32 + 1] = "";
    for (int index = 0; index < MIN_OF(count, 32); index++)
        snprintf(text + index * 2, 3, "%02x", bits[index]);
    return !strcmp(text, build_id);
}

static Dwfl_Module *open_module(struct symbols *symbols, const char *path, const char *build_id)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    uint64_t key = hash_text(hash_text(0, path), build_id);
    if (symbols->modules.items.count >= MOST_OPEN_MODULES && !map_find(&symbols->modules, key))
        close_modules(symbols);
    struct module *known = must(map_obtain(&symbols->modules, key));
    if (known->session)
        return known->module;
    known->session = must(dwfl_begin(&callbacks));
    int descriptor = file_open_regular(path);
    Dwfl_Module *module =
        descriptor < 0 ? NULL : dwfl_report_elf(known->session, path, path, descriptor, 0, true);
    if (descriptor >= 0 && !module)
        close(descriptor);
    dwfl_report_end(known->session, NULL, NULL);
    known->module = module && has_build_id(module, build_id) ? module : NULL;
    return known->module;
}

static char *demangle(const char *name)
{
    void *library =
        starts_with(name, "_Z") ? dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NODELETE) : NULL;
    char *(*demangler)(const char *, char *, size_t *, int *) =
        library ? dlsym(library, "__cxa_demangle") : NULL;
    int status;
    char *plain = demangler ? demangler(name, NULL, NULL, &status) : NULL;
    return plain ? plain : must(strdup(name));
}

static Dwarf_Word attribute_of(Dwarf_Die *scope, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(scope, name, &attribute), &value);
    return value;
}

/* cuda_runtime.h wraps cudaMalloc and its kin in inline templates. Their caller is the place. */
static const char *step_out_of_inlines(Dwfl_Module *module, struct symbol *symbol,
                                       const char **file)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = dwfl_module_addrdie(module, symbol->offset, &bias);
    Dwarf_Die *innermost = NULL;
    Dwarf_Die *scopes = NULL;
    Dwarf_Files *files;
    int count = 0;
    if (unit && dwarf_getscopes(unit, symbol->offset - bias, &innermost) > 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0)
        count = dwarf_getscopes_die(innermost, &scopes);
    const char *inlined = NULL;
    for (int index = 0; index < count && !inlined; index++) {
        const char *name = dwarf_diename(&scopes[index]);
        if (dwarf_tag(&scopes[index]) != DW_TAG_inlined_subroutine || !name)
            continue;
        if (starts_with(name, "cuda")) {
            *file = dwarf_filesrc(files, attribute_of(&scopes[index], DW_AT_call_file), NULL, NULL);
            symbol->line = attribute_of(&scopes[index], DW_AT_call_line);
        } else {
            inlined = name;
        }
    }
    free(innermost);
    free(scopes);
    return inlined;
}

static void resolve(struct symbols *symbols, struct symbol *symbol)
{
    Dwfl_Module *module = open_module(symbols, symbol->module, symbol->build_id);
    if (!module)
        return;
    Dwfl_Line *source = dwfl_module_getsrc(module, symbol->offset);
    int line = 0;
    const char *file = source ? dwfl_lineinfo(source, NULL, &line, NULL, NULL, NULL) : NULL;
    symbol->line = line;
    const char *name = file ? step_out_of_inlines(module, symbol, &file) : NULL;
    GElf_Off offset;
    GElf_Sym entry;
    /* In a stripped module the nearest name before an address is some other function's. */
    if (!name &&
        (name = dwfl_module_addrinfo(module, symbol->offset, &offset, &entry, NULL, NULL, NULL)) &&
        offset >= entry.st_size)
        name = NULL;
    symbol->function = name ? demangle(name) : NULL;
    const char *base = file && file[0] != '/' ? dwfl_line_comp_dir(source) : NULL;
    if (file)
        symbol->file = text_format("%s%s%s", base ? base : "", base ? "/" : "", file);
}

static struct symbol *obtain(struct symbols *symbols, const char *module, const char *build_id,
                             uint32_t offset, bool *is_new)
{
    uint64_t key = hash_text(hash_text(offset, module), build_id);
    struct symbol *symbol = must(map_obtain(&symbols->known, key));
    *is_new = !symbol->module;
    if (*is_new)
        *symbol = (struct symbol){key, must(strdup(module)), must(strdup(build_id)), offset};
    return symbol;
}

struct symbol symbols_find(struct symbols *symbols, const char *module, const char *build_id,
                           uint32_t offset)
{
    bool is_new;
    pthread_mutex_lock(&symbols->lock);
    struct symbol *symbol = obtain(symbols, module, build_id, offset, &is_new);
    if (is_new)
        resolve(symbols, symbol);
    struct symbol found = *symbol;
    pthread_mutex_unlock(&symbols->lock);
    return found;
}

#define SYMBOL_FIELDS(module, build_id, offset, function, file, line)                             \
    "module", module, "build_id", build_id, "offset", offset, "function", function, "file", file, \
        "line", line

bool symbols_save(const struct symbols *symbols, int descriptor)
{
    json_t *list = must(json_array());
    map_each (struct symbol, symbol, &symbols->known)
        if (symbol->function || symbol->file)
            json_array_append_new(
                list, json_pack("{ss ss sI ss* ss* sI}",
                                SYMBOL_FIELDS(symbol->module, symbol->build_id,
                                              (json_int_t)symbol->offset, symbol->function,
                                              symbol->file, (json_int_t)symbol->line)));
    bool saved = json_dumpfd(list, descriptor, JSON_INDENT(1)) == 0;
    json_decref(list);
    return saved;
}

bool symbols_load(struct symbols *symbols, const char *path)
{
    enum {
        MOST_BYTES = 16 << 20
    };
    struct array text = ARRAY_OF(char);
    json_t *list =
        file_load(path, MOST_BYTES, &text) ? json_loadb(text.items, text.count, 0, NULL) : NULL;
    array_free(&text);
    for (size_t index = 0; index < json_array_size(list); index++) {
        const char *module;
        const char *build_id;
        const char *function = NULL;
        const char *file = NULL;
        json_int_t offset;
        json_int_t line;
        if (json_unpack(json_array_get(list, index), "{ss ss sI s?s s?s sI}",
                        SYMBOL_FIELDS(&module, &build_id, &offset, &function, &file, &line)) != 0)
            continue;
        bool is_new;
        struct symbol *symbol = obtain(symbols, module, build_id, offset, &is_new);
        if (!is_new)
            continue;
        symbol->function = function ? must(strdup(function)) : NULL;
        symbol->file = file ? must(strdup(file)) : NULL;
        symbol->line = line;
    }
    bool loaded = json_is_array(list);
    json_decref(list);
    return loaded;
}
