#include "binary/arch/x86_64/disassembler.h"

#include <dlfcn.h>
#include <pthread.h>

#define FILE_OF(major) "libcapstone.so." #major
#define FILE_OF_VERSION(major) FILE_OF(major)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    void *handle; /* or NULL */
    struct disassembler functions;
    size_t holders;
    bool was_held;
} loaded;

/* Capstone 4 sorts a table that all handles share when it first decodes, and takes no lock. */
static void decode_once(const struct disassembler *cs)
{
    static const uint8_t add_to_eax[] = {0x05, 0, 0, 0, 0};
    cs_insn *decoded;
    csh handle;

    if (cs->open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return;
    if (cs->disasm(handle, add_to_eax, sizeof(add_to_eax), 0, 1, &decoded))
        cs->free(decoded, 1);
    cs->close(&handle);
}

const struct disassembler *disassembler_hold(void)
{
    static const char *const names[] = {DISASSEMBLER_FUNCTIONS(AS_FUNCTION_NAME) NULL};

    pthread_mutex_lock(&lock);
    if (!loaded.handle) {
        loaded.handle = library_open(FILE_OF_VERSION(CS_API_MAJOR), names, &loaded.functions);
        if (loaded.handle)
            decode_once(&loaded.functions);
    }

    const struct disassembler *functions = loaded.handle ? &loaded.functions : NULL;
    loaded.holders += functions != NULL;
    pthread_mutex_unlock(&lock);
    return functions;
}

void disassembler_release(void)
{
    pthread_mutex_lock(&lock);
    loaded.holders--;
    loaded.was_held = true;
    pthread_mutex_unlock(&lock);
}

void disassembler_unload_if_idle(void)
{
    if (pthread_mutex_trylock(&lock))
        return;
    if (loaded.handle && !loaded.holders && !loaded.was_held) {
        dlclose(loaded.handle);
        loaded.handle = NULL;
    }
    loaded.was_held = false;
    pthread_mutex_unlock(&lock);
}
