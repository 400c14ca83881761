#include "hook/signature.h"

#include "hook/cloned.h"
#include "hook/interrupt.h"

#include <bpf/btf.h>
#include <errno.h>

static void each_in(struct listing *l, struct signature s, unsigned kind, const char *prefix,
		    void (*offer)(struct listing *l, const struct signature *s))
{
	const struct btf *base = btf__base_btf(s.btf);

	for (s.id = base ? btf__type_cnt(base) : 1; s.id < btf__type_cnt(s.btf); s.id++) {
		const struct btf_type *t = btf__type_by_id(s.btf, s.id);

		if (btf_kind(t) != kind)
			continue;
		s.name = btf__name_by_offset(s.btf, t->name_off);
		if (!starts_with(s.name, prefix))
			continue;
		s.name += strlen(prefix);
		offer(l, &s);
	}
}

int signature_each(struct listing *l, unsigned kind, const char *prefix,
		   void (*offer)(struct listing *l, const struct signature *s), struct diag *d)
{
	struct kernel *k = l->catalog->kernel;

	if (!kernel_btf(k, d))
		return -1;
	if (l->near || pattern_allows(l->pattern.module, "kernel"))
		each_in(l, (struct signature){ NULL, k->btf, "kernel" }, kind, prefix, offer);
	for (struct kernel_module *m = kernel_modules(k); m; m = m->next)
		if (pattern_allows(l->pattern.module, m->name) && kernel_module_btf(k, m))
			each_in(l, (struct signature){ m, m->btf, m->name }, kind, prefix, offer);
	return 0;
}

static const struct btf_type *prototype_of(const struct signature *s)
{
	const struct btf_type *t = btf__type_by_id(s->btf, s->id);

	while (!btf_is_func_proto(t))
		t = btf__type_by_id(s->btf, t->type);
	return t;
}

bool signature_is_variadic(const struct signature *s)
{
	const struct btf_type *t = prototype_of(s);

	return btf_vlen(t) && !btf_params(t)[btf_vlen(t) - 1].type;
}

static const char *integer_name(struct arena *a, uint32_t size, bool is_signed)
{
	return arena_printf(a, "%sint%u_t", is_signed ? "" : "u", MIN(size, 8) * 8);
}

/* The type as D spells it. A structure that is passed by value is only a number. */
static const char *spell(struct arena *a, const struct btf *btf, uint32_t id, bool is_pointed_at)
{
	const struct btf_type *t = btf__type_by_id(btf, id);
	const char *alias = NULL;

	for (; btf_is_mod(t) || btf_is_typedef(t); t = btf__type_by_id(btf, t->type))
		if (btf_is_typedef(t))
			alias = btf__name_by_offset(btf, t->name_off);

	const char *name = btf__name_by_offset(btf, t->name_off);

	if (btf_is_ptr(t))
		return arena_printf(a, "%s *", spell(a, btf, t->type, true));
	if (btf_is_int(t) && streq(name, "char"))
		return name;
	if (btf_is_int(t))
		return integer_name(a, t->size, btf_int_encoding(t) & BTF_INT_SIGNED);
	if (btf_is_any_enum(t))
		return integer_name(a, t->size, t->size == 4);
	if (!is_pointed_at)
		return btf_is_composite(t) && t->size == 4 ? "uint32_t" : "uint64_t";
	if (btf_is_composite(t) && *name)
		return arena_printf(a, "%s %s", btf_is_union(t) ? "union" : "struct", name);
	return btf_is_composite(t) && alias ? alias : "void";
}

/* argN has an integer's type too, since the upper half of its word may hold anything. */
static struct probe_value *add_value(struct arena *a, struct probe_value *v, const char *type,
				     unsigned n, unsigned word)
{
	*v++ = (struct probe_value){ arena_printf(a, "args[%u]", n), type, FROM_RAW_ARG(word) };
	*v++ = (struct probe_value){ arena_printf(a, "arg%u", n),
				     strchr(type, '*') || strstr(type, "64") ? "long" : type,
				     FROM_RAW_ARG(word) };
	return v;
}

/* A tracepoint's probe has no function, and may have any name. */
static bool is_return(const struct probe *p)
{
	return *p->function && streq(p->name, "return");
}

void signature_complete(struct listing *l, const struct signature *s, struct probe *p)
{
	if (!p || p->detail)
		return;

	struct arena *a = l->catalog->arena;
	struct signature *kept = arena_new(a, struct signature);
	const struct btf_type *t = prototype_of(s);
	struct probe_value *v = arena_alloc(a, (2 * DW_FIRE_ARGS + 1) * sizeof(*v));
	bool at_return = is_return(p);
	unsigned first = !*p->function; /* a tracepoint's handler first gets a pointer of its own */

	*kept = *s;
	p->detail = kept;
	/* The names outlast the kernel's types, which are let go after loading. */
	p->module = arena_printf(a, "%s", p->module);
	p->function = arena_printf(a, "%s", p->function);
	p->name = arena_printf(a, "%s", p->name);
	p->types = s->module ? s->btf : NULL;
	p->values = v;
	for (unsigned i = first; i < btf_vlen(t); i++) {
		uint32_t type = btf_params(t)[i].type;

		if (!at_return && kept->words < DW_FIRE_ARGS)
			v = add_value(a, v, spell(a, s->btf, type, false), i - first, kept->words);
		kept->words += btf__resolve_size(s->btf, type) > 8 ? 2 : 1;
	}
	if (at_return && t->type)
		add_value(a, v, spell(a, s->btf, t->type, false), 1, 1);
	else if (at_return)
		*v = (struct probe_value){ "arg1", "long", FROM_CONSTANT, 0 };
}

int signature_use_all(struct hooks *h, struct diag *d)
{
	vec_each(each, hooks_probes(h)) {
		const struct probe *p = *each;
		const struct signature *s = p->detail;
		struct program_clone c = { p, .at_return = is_return(p) };

		c.constant = CLONE_CONSTANT(p->id, s->words, (unsigned)c.at_return);
		c.btf_id = *p->function ? (int)s->id : 0;
		if (c.btf_id && s->module && (c.btf_fd = kernel_module_fd(s->module)) < 0)
			return diag_fail(d,
					 "cannot reach the functions of module %s: %s; that needs "
					 "CAP_SYS_ADMIN, and the module must stay loaded",
					 s->module_name, strerror(errno));
		hooks_use_clone(h, "on_probe", &c);
	}
	return interrupt_configure(h, d);
}
