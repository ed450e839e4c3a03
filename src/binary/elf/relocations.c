#include "binary/elf/relocations.h"

#include "binary/elf/records.h"

void relocations_each(const struct object *object, relocation_visitor *visit, void *context)
{
    Elf *elf = object_elf(object);
    uint64_t bytes_left = OBJECT_MAX_TABLE_BYTES; /* for all the sections together */
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = section_of_type(elf, section, SHT_RELA, &header));) {
        if (!(header.sh_flags & SHF_ALLOC) || header.sh_size > bytes_left)
            continue;
        bytes_left -= header.sh_size;

        struct records entries = records_open(object, &header, sizeof(Elf64_Rela));
        for (const Elf64_Rela *entry; (entry = records_next(&entries));)
            visit(&(struct relocation){entry->r_offset, (uint64_t)entry->r_addend,
                                       GELF_R_SYM(entry->r_info),
                                       relocation_kind_of(GELF_R_TYPE(entry->r_info))},
                  context);
        records_close(&entries);
    }
    elf_end(elf);
}
