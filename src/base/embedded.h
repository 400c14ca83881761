/* embedded.h - files that the build puts inside the binary (see tools/embed). */
#pragma once

#include <stddef.h>

struct embedded {
	const char *name; /* its base name, or what `include` calls it; NULL ends a list */
	const char *start, *end;
};

extern const struct embedded embedded_profiles[], embedded_includes[], embedded_lib[],
	embedded_web[], embedded_objects[], embedded_tables[];

/* NULL if the list has no such file. */
const struct embedded *embedded_find(const struct embedded *list, const char *name);

/* The content of a file that zstd made, with this dictionary or with none. It is to be freed, and
 * NULL if memory is short. */
void *embedded_unpack(const struct embedded *e, const void *dictionary, size_t dictionary_size,
		      size_t *size);
