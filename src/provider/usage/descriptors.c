/* What the descriptors are that a process keeps adding. The kernel gives out the lowest that is
 * free, so those lie just below their count. */
#include "provider/usage/state.h"

#include "system/thread.h"

#include <stdio.h>
#include <unistd.h>

#define LOOKED_AT 16
#define PATIENCE_MS 200

struct newest {
	int pid;
	int64_t count;
	char names[LOOKED_AT][USAGE_PATH];
};

static void read_names(void *newest)
{
	struct newest *n = newest;
	char link[64];

	for (int i = 0; i < LOOKED_AT && i < n->count; i++) {
		snprintf(link, sizeof(link), "/proc/%d/fd/%d", n->pid, (int)n->count - 1 - i);
		if (readlink(link, n->names[i], USAGE_PATH - 1) < 0)
			n->names[i][0] = '\0';
	}
}

/* NULL unless more than half of them have the same name. */
static const char *commonest(const struct newest *n)
{
	for (int i = 0; i < LOOKED_AT; i++) {
		int same = 0;

		for (int j = 0; j < LOOKED_AT; j++)
			same += streq(n->names[i], n->names[j]);
		if (n->names[i][0] && same > LOOKED_AT / 2)
			return n->names[i];
	}
	return NULL;
}

/* Leaves the directory of a file, and the kind of a "socket:[123]". */
static void generalize(char *name)
{
	char *end = *name == '/' ? strrchr(name, '/') + 1 : strchr(name, ':');

	if (end)
		*end = '\0';
}

char *descriptors_describe(int pid, int64_t count)
{
	CLEANUP(buf_free) struct buf words = { 0 };
	struct newest n = { pid, count };

	if (!thread_run_timed(read_names, &n, sizeof(n), PATIENCE_MS))
		return NULL;
	if (commonest(&n))
		return xstrdup(commonest(&n));
	for (int i = 0; i < LOOKED_AT; i++)
		generalize(n.names[i]);

	const char *kind = commonest(&n);

	if (!kind)
		return NULL;
	buf_printf(&words, *kind == '/' ? "files in %s" : "%ss", kind);
	return xstrdup(buf_text(&words));
}
