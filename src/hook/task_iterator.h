/* task_iterator.h - runs a DW_HOOK("iter/task") for each thread in dwatch's pid namespace. */
#pragma once

#include "load/provider.h"

/* For `prepare`. Returns a link, which is closed with the hooks; or -1 with a message. */
int task_iterator_link(struct hooks *h, const char *program, struct diag *d);

enum task_walk {
	TASK_WALK_FAILED,
	TASK_WALK_PAUSED, /* The program has returned 1; it will be given the same thread again. */
	TASK_WALK_DONE,
};

/* Goes on with a walk that bpf_iter_create() has made of such a link. */
enum task_walk task_iterator_resume(int walk);

/* Goes on to the end of such a walk, and closes it. Returns false if it fails. */
bool task_iterator_finish(int walk);
