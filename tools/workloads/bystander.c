/* Processes that are not traced, but map the same allocator as one that is.
 *
 * usage: bystander LIBRARY SLEEPERS
 * Forks that many sleepers and prints "ready". Then, for each line "fork SECONDS", "mmap
 * SECONDS" or "library-mmap SECONDS", repeats that operation for so long and prints its mean time
 * in microseconds. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void fork_once(void)
{
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    if (child < 0 || waitpid(child, NULL, 0) < 0)
        err(1, "fork");
}

/* The kernel looks for a file's probes when it is mapped executable. -1 maps anonymous memory. */
static void map_once(int library, size_t size)
{
    void *code = library < 0
                     ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                     : mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, library, 0);

    if (code == MAP_FAILED || munmap(code, size))
        err(1, "mmap");
}

static void start_sleepers(long count)
{
    while (count-- > 0) {
        pid_t child = fork();

        if (child < 0)
            err(1, "fork");
        if (child == 0)
            _exit(pause());
    }
}

int main(int count, char **arguments)
{
    char line[64];

    if (count != 3)
        errx(2, "usage: bystander LIBRARY SLEEPERS");
    int library = open(arguments[1], O_RDONLY);
    if (library < 0)
        err(1, "%s", arguments[1]);
    size_t size = lseek(library, 0, SEEK_END);

    start_sleepers(strtol(arguments[2], NULL, 10));
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    while (fgets(line, sizeof(line), stdin)) {
        double length = strtod(line + strcspn(line, " "), NULL), began = seconds(), done = 0;

        do {
            if (!strncmp(line, "fork", 4))
                fork_once();
            else
                map_once(strncmp(line, "mmap", 4) == 0 ? -1 : library, size);
            done++;
        } while (seconds() - began < length);
        printf("%f\n", (seconds() - began) / done * 1e6);
    }
    return 0;
}
