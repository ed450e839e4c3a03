/* Fills a process image from /proc. */
#pragma once

#include "process/image.h"

/* `modules` must outlive the image. After an exec, the image counts as gone. */
int image_open(pid_t pid, struct modules *modules, struct process_image *out, struct error *error);
/* Reads the mappings, files and threads again, which moves them. */
void image_refresh(struct process_image *image);
void image_close(struct process_image *image);
