#include "load/excerpt.h"

#include "base/arena.h"

#include <errno.h>
#include <sys/uio.h>

struct excerpt {
	struct arena arena;
	const struct type_table *kernel;
	struct buf types, names; /* the sections that are being written */
	uint32_t *new_ids;	 /* by the kernel's id; 0 for a type that is not taken */
	VEC(uint32_t) old_ids;	 /* in the order of the new ones */
};

static bool can_be_named(const struct btf_type *t)
{
	return t->name_off && (btf_is_composite(t) || btf_is_any_enum(t) || btf_is_typedef(t));
}

static uint32_t take(struct excerpt *e, uint32_t id)
{
	if (id && !e->new_ids[id]) {
		vec_push(&e->arena, &e->old_ids, id);
		e->new_ids[id] = (uint32_t)e->old_ids.count;
	}
	return e->new_ids[id];
}

/* struct task_struct___sched stands for struct task_struct. */
static void take_named(struct excerpt *e, struct kernel *k, const struct btf *own)
{
	for (uint32_t id = 1; id < btf__type_cnt(own); id++) {
		const struct btf_type *t = btf__type_by_id(own, id);
		const char *name = btf__name_by_offset(own, t->name_off);
		const char *end = strstr(name, "___");
		size_t length = end ? (size_t)(end - name) : strlen(name);

		for (uint32_t found = 0;
		     can_be_named(t) && (found = kernel_next_named(k, name, length, found));)
			take(e, found);
	}
}

static void take_name(struct excerpt *e, uint32_t *offset)
{
	const char *name = e->kernel->names + *offset;

	*offset = *name ? (uint32_t)e->names.length : 0;
	if (*name)
		buf_add(&e->names, name, strlen(name) + 1);
}

/* Takes what a copied type is made of. CO-RE never looks through a pointer. */
static void take_parts(struct excerpt *e, struct btf_type *t)
{
	take_name(e, &t->name_off);
	for (int i = 0; i < btf_vlen(t); i++) {
		if (btf_is_composite(t)) {
			take_name(e, &btf_members(t)[i].name_off);
			btf_members(t)[i].type = take(e, btf_members(t)[i].type);
		} else if (btf_is_enum(t)) {
			take_name(e, &btf_enum(t)[i].name_off);
		} else if (btf_is_enum64(t)) {
			take_name(e, &btf_enum64(t)[i].name_off);
		}
	}
	if (btf_is_array(t)) {
		btf_array(t)->type = take(e, btf_array(t)->type);
		btf_array(t)->index_type = take(e, btf_array(t)->index_type);
	} else if (btf_is_ptr(t)) {
		t->type = 0;
	} else if ((btf_is_mod(t) || btf_is_typedef(t)) && t->type) {
		t->type =
			btf_is_func_proto(type_table_at(e->kernel, t->type)) ? 0 : take(e, t->type);
	}
}

static int write_out(const struct excerpt *e, int fd)
{
	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = (uint32_t)e->types.length,
				     .str_off = (uint32_t)e->types.length,
				     .str_len = (uint32_t)e->names.length };
	const struct iovec parts[] = { { &header, sizeof(header) },
				       { e->types.data, e->types.length },
				       { e->names.data, e->names.length } };
	ssize_t written = writev(fd, parts, ARRAY_SIZE(parts));

	if (written == (ssize_t)(sizeof(header) + e->types.length + e->names.length))
		return 0;
	if (written >= 0)
		errno = EFBIG;
	return -1;
}

int excerpt_write(int fd, struct kernel *k, const struct btf *own)
{
	struct excerpt e = { .kernel = &k->types,
			     .new_ids = xcalloc(k->types.count, sizeof(uint32_t)) };

	buf_add_char(&e.names, '\0');
	take_named(&e, k, own);
	for (size_t i = 0; i < e.old_ids.count; i++) {
		const struct btf_type *t = type_table_at(e.kernel, e.old_ids.at[i]);
		size_t start = e.types.length;

		buf_add(&e.types, t, type_record_size(t));
		take_parts(&e, (struct btf_type *)(e.types.data + start));
	}

	int result = write_out(&e, fd);

	buf_free(&e.types);
	buf_free(&e.names);
	free(e.new_ids);
	arena_release(&e.arena);
	return result;
}
