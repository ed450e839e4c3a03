/* Tokens and passwords. No message holds any part of one. */
#pragma once

#include "base/base.h"

#define SECRET_MOST_BYTES 8192

/* Reads a file's one line, without a byte-order mark and the white space around it. */
int secret_read(const char *path, char **out, struct error *error);
/* Its time depends on the length of `offered` alone. `secret` is not empty. */
bool secret_matches(const char *secret, size_t length, const char *offered);
/* Wipes it too. Takes NULL. */
void secret_free(char *secret);
