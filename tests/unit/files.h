/* files.h - small trees of files for a test to read. */
#pragma once

#include "unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

/* Makes the directories too. An apostrophe in the text stands for JSON's quotation mark. */
static inline void put_file(const char *root, const char *path, const char *text)
{
	char whole[1024];

	snprintf(whole, sizeof(whole), "%s%s", root, path);
	for (char *slash = whole + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(whole, 0700);
	}

	FILE *file = fopen(whole, "we");

	assert_non_null(file);
	for (; *text; text++)
		putc(*text == '\'' ? '"' : *text, file);
	fclose(file);
}

static inline int remove_one(const char *path, const struct stat *st, int kind, struct FTW *where)
{
	return remove(path);
}

static inline void remove_tree(const char *root)
{
	nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}
