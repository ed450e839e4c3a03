#include "allocator/allocator.h"

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
    texts_each (prefix, prefixes)
        if (text_starts_with(text, *prefix))
            return true;
    return false;
}

const struct symbol_definition *examined_symbol(const struct examined_file *file,
                                                const char *prefix, const char *name)
{
    return table_find(&file->definitions, linkage_key(prefix, name));
}

const struct decoded_function *examined_function(const struct examined_file *file,
                                                 const char *prefix, const char *name)
{
    const struct symbol_definition *symbol = examined_symbol(file, prefix, name);

    return symbol ? code_function_at(file->code, symbol->address) : NULL;
}
