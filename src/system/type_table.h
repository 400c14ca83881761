/* type_table.h - a file of BTF, read where it lies.
 *
 * libbpf can only work on a copy. For the kernel's 6 MB, that is a sixth of a short run's time. */
#pragma once

#include "base/buf.h"

#include <bpf/btf.h>

/* A zeroed one has no types. */
struct type_table {
	const char *bytes;
	size_t size;
	struct buf copy; /* holds the bytes of a file that cannot be mapped */
	const char *types, *names;
	uint32_t *offsets; /* into `types`, by id */
	uint32_t count;	   /* with the id 0 of void */
};

/* Returns -1 with errno set, which is EINVAL for a form that is not known. */
int type_table_read(struct type_table *table, const char *path);
void type_table_free(struct type_table *table);

/* Of a type's record, with its members. It is 0 for a kind that is not known. */
size_t type_record_size(const struct btf_type *t);

/* `id` is not 0. */
static inline const struct btf_type *type_table_at(const struct type_table *table, uint32_t id)
{
	return (const struct btf_type *)(table->types + table->offsets[id]);
}

static inline const char *type_table_name(const struct type_table *table, uint32_t id)
{
	return table->names + type_table_at(table, id)->name_off;
}
