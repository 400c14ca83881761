/* page_file.h - a file that gets one whole page when the run ends. */
#pragma once

#include "base/buf.h"
#include "base/diag.h"

/* A zeroed one is no file. */
struct page_file {
	const char *path;
	int fd;
	struct buf text;
};

/* Opens it as -o would, so that a bad path is known before the watch. `path` may be NULL. */
int page_file_open(struct page_file *f, const char *option, const char *path, struct diag *d);

/* Puts the text, if there is any, in place of what the file held. */
int page_file_close(struct page_file *f, struct diag *d);
