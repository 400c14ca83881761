/* find_file.h - opens a stranger's file in two steps, so that it can be looked at in between and no
 * device or FIFO is ever opened. Both return -1 on failure, and can block. */
#pragma once

/* An O_PATH descriptor. No symbolic link leads out of the root; an empty path is the root. */
int file_find_under(const char *root, const char *path);

int file_open_found(int place);
