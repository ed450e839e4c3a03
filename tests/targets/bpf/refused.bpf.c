/* A program with a fault that the verifier sees only if it cannot rule out the branch. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u32);
} table SEC(".maps");

const volatile __u32 skips_the_check = 0;

SEC("raw_tp")
int reads_unchecked(void *context __attribute__((unused)))
{
    __u32 key = 0;

    if (skips_the_check)
        return *(int *)bpf_map_lookup_elem(&table, &key);
    return 0;
}
