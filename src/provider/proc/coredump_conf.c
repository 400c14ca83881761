/* Reads the one setting of coredump.conf(5) that makes systemd-coredump keep no core at all. */
#include "provider/proc/crash.h"

#include "system/file.h"

#include <glob.h>
#include <stdio.h>

#define LARGEST_FILE (1 << 20)

/* In these, a file hides those of the same name that come after it. */
#define DIRECTORIES "{etc,run,usr/local/lib,usr/lib}/systemd/"

static void read_storage(const char *path, bool *is_none)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	char section[16] = "", value[16], more;

	file_read(path, LARGEST_FILE, &text);
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, " [%15[^]]", section) == 1 || !streq(section, "Coredump"))
			continue;
		if (sscanf(line, " Storage = %15s %c", value, &more) == 1 &&
		    has_word("none external journal", value))
			*is_none = streq(value, "none");
	}
}

/* The drop-in that is read after the one called `last`, or NULL. */
static const char *next_drop_in(const glob_t *all, const char *last)
{
	const char *next = NULL;

	for (size_t i = 0; i < all->gl_pathc; i++) {
		const char *name = basename(all->gl_pathv[i]);

		if (strcmp(name, last) > 0 && (!next || strcmp(name, basename(next)) < 0))
			next = all->gl_pathv[i];
	}
	return next;
}

bool coredump_conf_stores_none(void)
{
	bool is_none = false;
	glob_t found;

	if (glob(DIRECTORIES "coredump.conf", GLOB_BRACE, NULL, &found) == 0) {
		read_storage(found.gl_pathv[0], &is_none);
		globfree(&found);
	}
	if (glob(DIRECTORIES "coredump.conf.d/*.conf", GLOB_BRACE, NULL, &found) == 0) {
		for (const char *path = ""; (path = next_drop_in(&found, basename(path)));)
			read_storage(path, &is_none);
		globfree(&found);
	}
	return is_none;
}
