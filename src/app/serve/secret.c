#include "app/serve/secret.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int take_line(const char *path, const char *text, size_t size, char **out,
                     struct error *error)
{
    const char *end = text + size;

    if (size > SECRET_MOST_BYTES)
        return error_set(error, -EINVAL, "%s is longer than %d bytes", path, SECRET_MOST_BYTES);
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    while (text < end && isspace((unsigned char)*text))
        text++;
    while (text < end && isspace((unsigned char)end[-1]))
        end--;
    if (text == end)
        return error_set(error, -EINVAL, "%s is empty", path);
    for (const char *at = text; at < end; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(error, -EINVAL, "%s holds several lines, or control characters", path);
    *out = text_format("%.*s", (int)(end - text), text);
    return 0;
}

int secret_read(const char *path, char **out, struct error *error)
{
    char text[SECRET_MOST_BYTES + 2] = {0};
    struct stat status;
    FILE *file = fopen(path, "re");

    if (!file)
        return error_set(error, -errno, "cannot read %s: %s", path, strerror(errno));
    setvbuf(file, NULL, _IONBF, 0);

    size_t size = fread(text, 1, sizeof(text) - 1, file);
    int result = 0;
    if (ferror(file))
        result = error_set(error, -EIO, "cannot read %s: %s", path, strerror(errno));
    else if (take_line(path, text, size, out, error))
        result = error_remedy(error, -EINVAL, "put the secret alone in it, as one line of text");
    else if (!fstat(fileno(file), &status) && S_ISREG(status.st_mode) && status.st_mode & S_IROTH)
        log_line("every user can read %s; `chmod o-r` keeps it secret", path);
    fclose(file);
    explicit_bzero(text, sizeof(text));
    return result;
}

bool secret_matches(const char *secret, size_t length, const char *offered)
{
    size_t offered_length = strlen(offered);
    volatile size_t difference = offered_length ^ length;

    for (size_t i = 0; i < offered_length; i++)
        difference |= (unsigned char)(offered[i] ^ secret[i % length]);
    return !difference;
}

void secret_free(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}
