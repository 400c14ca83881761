#include "load/excerpt.h"

#include "base/arena.h"

#include <errno.h>
#include <unistd.h>

struct excerpt {
	struct arena arena;
	const struct btf *kernel;
	uint32_t *new_ids;     /* by the kernel's id; 0 for a type that is not taken */
	VEC(uint32_t) old_ids; /* in the order of the new ones */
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

/* Takes what a copied type is made of. CO-RE never looks through a pointer. */
static void take_parts(struct excerpt *e, struct btf_type *t)
{
	if (btf_is_composite(t)) {
		for (int i = 0; i < btf_vlen(t); i++)
			btf_members(t)[i].type = take(e, btf_members(t)[i].type);
	} else if (btf_is_array(t)) {
		btf_array(t)->type = take(e, btf_array(t)->type);
		btf_array(t)->index_type = take(e, btf_array(t)->index_type);
	} else if (btf_is_ptr(t)) {
		t->type = 0;
	} else if (btf_is_mod(t) || btf_is_typedef(t)) {
		t->type = btf_is_func_proto(btf__type_by_id(e->kernel, t->type)) ? 0
										 : take(e, t->type);
	}
}

int excerpt_write(int fd, struct kernel *k, const struct btf *own)
{
	const struct btf *kernel = k->btf;
	struct excerpt e = { .kernel = kernel,
			     .new_ids = xcalloc(btf__type_cnt(kernel), sizeof(uint32_t)) };
	struct btf *out = btf__new_empty();
	int id = out ? 0 : -1;
	uint32_t size = 0;

	take_named(&e, k, own);
	for (size_t i = 0; id >= 0 && i < e.old_ids.count; i++) {
		id = btf__add_type(out, kernel, btf__type_by_id(kernel, e.old_ids.at[i]));
		if (id > 0)
			take_parts(&e, (struct btf_type *)btf__type_by_id(out, (uint32_t)id));
	}

	const void *bytes = id > 0 ? btf__raw_data(out, &size) : NULL;
	ssize_t written = bytes ? write(fd, bytes, size) : -1;

	if (written >= 0 && written < size)
		errno = EFBIG;
	btf__free(out);
	free(e.new_ids);
	arena_release(&e.arena);
	return written == size ? 0 : -1;
}
