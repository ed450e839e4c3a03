/* Programs that would notice harm, and programs that come to it. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/prctl.h>

#include "arch/code.h"
#include "lives.h"

ALLOCATING_SITE(kept, 100)
ALLOCATING_SITE(last_words, 200)

SITE void steady(void)
{
    repeat(kept);
}

#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

SITE void confine(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), /* the call's number */
        ALLOW(read),
        ALLOW(write),
        ALLOW(poll_of_libc),
        ALLOW(restart_syscall),
        ALLOW(brk),
        ALLOW(mmap),
        ALLOW(munmap),
        ALLOW(madvise),
        ALLOW(getrandom),
        ALLOW(clock_gettime),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog program = {sizeof(rules) / sizeof(rules[0]), rules};

    REQUIRE(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    REQUIRE(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

/* The same series of calls each time. The sum covers the blocks' contents. */
SITE uint64_t checksum(void)
{
    unsigned char *blocks[16] = {0};
    uint64_t sum = 1;

    for (int i = 0; i < 200; i++) {
        unsigned char **block = &blocks[(sum >> 40) % 16];
        size_t size = 1 + (sum >> 20) % (i % 50 ? 500 : 500000);

        if (*block && i % 3) {
            *block = realloc(*block, size);
        } else {
            free(*block);
            *block = i % 2 ? calloc(1, size) : memset(malloc(size), i, size);
        }
        REQUIRE(*block);
        sum = sum * 6364136223846793005ULL + ++**block;
    }
    for (int i = 0; i < 16; i++)
        free(blocks[i]);
    return sum;
}

static uint64_t first_sum;

SITE void check_sum(void)
{
    REQUIRE(checksum() == first_sum);
}

/* Answers each byte of input, once its code is as it was at the start. */
SITE void endure(void)
{
    char byte;

    first_sum = checksum();
    for (;;) {
        say("waiting");
        while (!test_has_spoken(1))
            check_sum();
        if (read(STDIN_FILENO, &byte, 1) != 1)
            break;
        await_no_breakpoints(check_sum);
    }
    say("sum %llx", (unsigned long long)checksum());
}

SITE void be_killed(void)
{
    for (int i = 0; i < 1000; i++)
        last_words();
    close_ledger();
    raise(SIGKILL);
}

SITE void *hoard(void)
{
    return malloc(1 << 20);
}

/* Says so between each allocation and the writes that it may not survive. */
SITE void run_out_of_memory(void)
{
    for (int i = 0; i < 256; i++) {
        char *block = hoard();

        say("hoarded");
        memset(block, 1, 1 << 20);
    }
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(steady),    SCENARIO(confine),           SCENARIO(endure),
        SCENARIO(be_killed), SCENARIO(run_out_of_memory), END_OF_SCENARIOS,
    };

    (void)count;
    remember_code();
    return play(arguments, scenarios);
}
