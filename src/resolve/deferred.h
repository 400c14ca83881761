/* late.h - the D functions whose text is made in user space, when it is printed. */
#pragma once

#include "base/buf.h"
#include "d/function.h"

/* What a hook has recorded for one. */
struct deferred_value {
	uint64_t number;
	const char *text;
	unsigned depth; /* that of its type */
};

/* What their `render` adds is escaped afterwards. */
extern const struct function deferred_functions[];
