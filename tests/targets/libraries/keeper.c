/* Loaded with dlopen, so the C library allocates its thread-local storage. */
void *volatile library_global;
static __thread void *volatile per_thread[64];

void keep_in_global(void *block)
{
    library_global = block;
}

void keep_in_tls(void *block)
{
    per_thread[40] = block;
}
