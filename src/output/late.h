/* late.h - the D functions whose text is made in user space, when it is printed. */
#pragma once

#include "d/function.h"
#include "output/names.h"

/* One value from a record. */
struct late_value {
	uint64_t number;   /* of a scalar */
	const char *bytes; /* of anything else; text has a NUL after its length. Not aligned. */
	size_t length;
	const struct dw_record *record;
	struct names *names;
	unsigned depth; /* that of its type */
};

/* What their `render` adds is escaped afterwards. */
extern const struct function late_functions[];

/* "214.038 ms" */
void add_duration(struct buf *out, uint64_t ns);
