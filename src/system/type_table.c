#include "system/type_table.h"

#include "system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* What follows a struct btf_type: once, and for each member. */
static const struct {
	uint8_t once, each;
} tails[BTF_KIND_ENUM64 + 1] = {
	[BTF_KIND_INT] = { sizeof(uint32_t) },
	[BTF_KIND_ARRAY] = { sizeof(struct btf_array) },
	[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { sizeof(struct btf_var) },
	[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag) },
	[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
};

size_t type_record_size(const struct btf_type *t)
{
	unsigned kind = btf_kind(t);

	if (!kind || kind >= ARRAY_SIZE(tails))
		return 0;
	return sizeof(*t) + tails[kind].once + (size_t)tails[kind].each * btf_vlen(t);
}

/* Only newer kernels let their types be mapped. */
static int get_bytes(struct type_table *table, const char *path)
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return -1;
	table->size = (size_t)st.st_size;
	table->bytes = mmap(NULL, table->size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (table->bytes != MAP_FAILED)
		return 0;
	buf_reserve(&table->copy, table->size);

	int result = file_read_fd(fd, table->size, &table->copy);

	table->bytes = table->copy.data;
	table->size = table->copy.length;
	return result;
}

static bool has_sound_header(const struct type_table *table)
{
	const struct btf_header *h = (const struct btf_header *)table->bytes;

	return table->size >= sizeof(*h) && h->magic == BTF_MAGIC && h->str_len &&
	       (h->hdr_len + h->type_off) % sizeof(uint32_t) == 0 &&
	       (uint64_t)h->hdr_len + h->type_off + h->type_len <= table->size &&
	       (uint64_t)h->hdr_len + h->str_off + h->str_len <= table->size &&
	       !table->bytes[h->hdr_len + h->str_off + h->str_len - 1];
}

static bool find_types(struct type_table *table)
{
	const struct btf_header *h = (const struct btf_header *)table->bytes;
	size_t at = 0;

	table->types = table->bytes + h->hdr_len + h->type_off;
	table->names = table->bytes + h->hdr_len + h->str_off;
	table->offsets = xcalloc(h->type_len / sizeof(struct btf_type) + 1, sizeof(uint32_t));
	for (table->count = 1; at + sizeof(struct btf_type) <= h->type_len;) {
		const struct btf_type *t = (const struct btf_type *)(table->types + at);
		size_t size = type_record_size(t);

		if (!size || t->name_off >= h->str_len)
			return false;
		table->offsets[table->count++] = (uint32_t)at;
		at += size;
	}
	return at == h->type_len;
}

int type_table_read(struct type_table *table, const char *path)
{
	int error = get_bytes(table, path) < 0 ? errno : 0;

	if (!error && has_sound_header(table) && find_types(table))
		return 0;
	type_table_free(table);
	errno = error ?: EINVAL;
	return -1;
}

void type_table_free(struct type_table *table)
{
	if (table->bytes && !table->copy.data)
		munmap((void *)table->bytes, table->size);
	buf_free(&table->copy);
	free(table->offsets);
	*table = (struct type_table){ 0 };
}
