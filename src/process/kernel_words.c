#include "process/kernel_words.h"

#include "base/units.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Gives the hexadecimal number after `mark` in each line that starts with `start`. */
static bool next_word(FILE *file, const char *start, const char *mark, uint64_t *out)
{
    char line[256];

    while (file && fgets(line, sizeof(line), file)) {
        const char *at = text_starts_with(line, start) ? strstr(line, mark) : NULL;

        if (at) {
            *out = strtoull(at + strlen(mark), NULL, 16);
            return true;
        }
    }
    if (file)
        fclose(file);
    return false;
}

void kernel_words_read(struct process_image *image, struct kernel_words *out)
{
    pid_t thread = image->thread;
    DIR *directory = opendir(words_of("/proc/%d/fd", thread).text);
    FILE *file = fopen(words_of("/proc/%d/timers", thread).text, "re");
    uint64_t word;

    *out = (struct kernel_words){0};
    while (next_word(file, "signal:", "/", &word))
        *array_add(&out->of_timers) = word;
    if (!directory)
        return;
    for (const struct dirent *entry; image_proceed(image) && (entry = readdir(directory));) {
        char target[32] = "";

        if (readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) < 0)
            continue;
        out->has_io_uring |= !strcmp(target, "anon_inode:[io_uring]");
        if (strcmp(target, "anon_inode:[eventpoll]"))
            continue;
        file = fopen(words_of("/proc/%d/fdinfo/%.20s", thread, entry->d_name).text, "re");
        while (next_word(file, "tfd:", "data:", &word))
            *array_add(&out->of_epoll) = word;
    }
    closedir(directory);
}

void kernel_words_free(struct kernel_words *words)
{
    array_free(&words->of_epoll);
    array_free(&words->of_timers);
}
