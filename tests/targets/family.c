/* Processes that fork and exec. NEXT_PROGRAM names the build of this program that they exec. */
#include <errno.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lives.h"

#define REUSED_PID 5000

ALLOCATING_SITE(in_parent, 100)
ALLOCATING_SITE(in_child, 200)
ALLOCATING_SITE(after_exec, 300)
ALLOCATING_SITE(in_namesake, 400)

/* Outside the ledger: it runs while the probes may still be on their way. */
SITE void warming_up(void)
{
    memset(malloc(50), 1, 50);
}

SITE void unwatched(void)
{
    free(malloc(60));
}

SITE void steady(void)
{
    repeat(in_parent);
}

SITE void successor(void)
{
    repeat(warming_up);
    repeat(after_exec);
}

SITE void *exec_successor(void *unused)
{
    const char *program = getenv("NEXT_PROGRAM");

    REQUIRE(program);
    execl(program, program, "successor", NULL);
    REQUIRE(!"exec succeeds");
    return unused;
}

SITE void exec(void)
{
    repeat(in_parent);
    say("before exec %ld", accounts[0].alloc.count);
    exec_successor(NULL);
}

SITE void exec_in_thread(void)
{
    pthread_t thread;

    repeat(in_parent);
    say("before exec %ld", accounts[0].alloc.count);
    REQUIRE(!pthread_create(&thread, NULL, exec_successor, NULL));
    pthread_join(thread, NULL);
}

/* The child, and a child of its own, end once they are free of breakpoints. */
SITE void fork_unwatched(void)
{
    for (int i = 0; i < 5; i++) {
        void *inherited = NOTE(malloc(70), 70).address;
        pid_t child = fork();

        if (!child) {
            pid_t grandchild = fork();

            free(inherited);
            unwatched();
            await_no_breakpoints(unwatched);
            if (grandchild)
                reap(grandchild);
            _exit(0);
        }
        reap(child);
    }
    say("breakpoints %d", has_breakpoints());
}

SITE void vfork_unwatched(void)
{
    for (int i = 0; i < 20; i++) {
        pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)

        if (!child) {
            execl("/bin/sh", "sh", "-c", ":", NULL);
            _exit(1);
        }
        reap(child);
        in_parent();
    }
}

static void live_as_child(pid_t child, void (*site)(void))
{
    if (child) {
        reap(child);
        return;
    }
    memset(accounts, 0, sizeof(accounts));
    say("child %d", getpid());
    repeat(warming_up);
    repeat(site);
    close_ledger();
    _exit(0);
}

SITE void fork_followed(void)
{
    live_as_child(fork(), in_child);
}

/* The child and a zombie are there before the trace. The worker is a child of that child. */
SITE void prefork(void)
{
    if (!fork())
        _exit(0);

    pid_t child = fork();
    if (child) {
        reap(child);
        return;
    }
    live_as_child(fork(), in_child);
    _exit(0);
}

/* As a server does that puts a title in place of its arguments. */
SITE void retitle(void)
{
    static void *volatile held;

    held = malloc(500);
    REQUIRE(held);
    memset(program_invocation_name, 'x', strlen(program_invocation_name));
    REQUIRE(!prctl(PR_SET_NAME, "title") && !chdir("/"));
    steady();
}

static pid_t fork_as(pid_t pid)
{
    struct clone_args how = {.exit_signal = SIGCHLD, .set_tid = (size_t)&pid, .set_tid_size = 1};

    return (pid_t)syscall(SYS_clone3, &how, sizeof(how));
}

SITE void reuse_pid(void)
{
    live_as_child(fork_as(REUSED_PID), in_child);
    live_as_child(fork_as(REUSED_PID), in_namesake);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(steady),         SCENARIO(successor),      SCENARIO(exec),
        SCENARIO(exec_in_thread), SCENARIO(fork_unwatched), SCENARIO(vfork_unwatched),
        SCENARIO(fork_followed),  SCENARIO(reuse_pid),      SCENARIO(prefork),
        SCENARIO(retitle),        END_OF_SCENARIOS,
    };

    (void)count;
    remember_code();
    return play(arguments, scenarios);
}
