/* ELF headers and .eh_frame. */
#include "binary/unwind/cfi.h"
#include "tests/fuzz/fuzz.h"

#define MAX_ROWS 512

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct object *object = input_object(data, size);
    uint64_t address, end;
    struct unwind_row row;

    if (!object)
        return 0;

    struct cfi *cfi = cfi_open(object);
    object_code_range(object, &address, &end);
    for (int step = 0; step < MAX_ROWS && address < end; step++) {
        uint64_t next = cfi_row_at(cfi, address, &row);
        struct code_range function = cfi_function_at(cfi, address);

        REQUIRE(next > address);
        REQUIRE(!function.end || (function.start <= address && address < function.end));
        address = next;
    }
    cfi_close(cfi);
    object_release(object);
    return 0;
}
