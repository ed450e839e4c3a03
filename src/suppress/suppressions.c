#include "suppress.h"

#include <errno.h>

int suppressions_load(const char *path, struct suppressions **out, struct error *error)
{
    (void)path, (void)out, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}

bool suppressions_match(const struct suppressions *suppressions, const struct catalog *catalog,
                        const struct stack *stack)
{
    (void)suppressions, (void)catalog, (void)stack;
    return 0; /* PLACEHOLDER */
}

void suppressions_free(struct suppressions *suppressions)
{
    (void)suppressions;
    /* PLACEHOLDER */
}

bool leaks_exceed(const struct ledger *ledger, const struct profile_request *request,
                  uint64_t limit)
{
    (void)ledger, (void)request, (void)limit;
    return 0; /* PLACEHOLDER */
}
