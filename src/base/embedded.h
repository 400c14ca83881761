/* embedded.h - files that the build puts inside the binary (see tools/embed). */
#pragma once

#include <stddef.h>

struct embedded {
	const char *name; /* the file's base name; NULL ends a list */
	const char *start, *end;
};

extern const struct embedded embedded_profiles[], embedded_lib[], embedded_objects[];
