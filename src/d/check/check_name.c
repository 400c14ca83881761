/* What a name stands for: a value of the probe, a field, an inline or a variable. */
#include "d/check/checker.h"

#include "bpf/abi.h"
#include "d/syntax/refused.h"
#include "kernel/call_rows.h"

#include <ctype.h>

#define each_value(v, class)                                                                       \
	for (const struct probe_value *v = first_value((class)->probes.at[0]->values); v;          \
	     v = first_value(v + 1))

static const struct probe_value *first_value(const struct probe_value *v)
{
	while (v && !v->name)
		v = v->more;
	return v;
}

void note_read(struct checker *c, const char *value)
{
	if (!c->inferring)
		vec_push(c->arena, &c->class->values_read, value);
}

struct node *from_fire(struct checker *c, const struct node *at, size_t offset,
		       const struct type *t)
{
	return make_node(c, at, (struct node){ N_FIRE, .type = t, .number = offset });
}

static struct node *fire_arg(struct checker *c, const struct node *at, unsigned n)
{
	return from_fire(c, at, offsetof(struct dw_fire, payload) + n * sizeof(__u64), &type_long);
}

struct node *make_actor(struct checker *c, const struct node *at)
{
	return from_fire(c, at, offsetof(struct dw_fire, actor), &type_party);
}

/* "args[1]->x" for that tree, or NULL for one that no probe value could be called. */
static const char *spelling(struct checker *c, const struct node *n)
{
	if (n->kind == N_NAME)
		return n->scope == SCOPE_GLOBAL ? n->text : NULL;
	if ((n->kind != N_MEMBER && n->kind != N_INDEX) || n->depth > 6)
		return NULL;

	const char *of = spelling(c, n->a);

	if (of && n->kind == N_MEMBER)
		return arena_printf(c->arena, "%s%s%s", of, token_spelling(c->arena, n->op),
				    n->text);
	if (of && n->list.count == 1 && n->list.at[0]->kind == N_NUMBER)
		return arena_printf(c->arena, "%s[%llu]", of,
				    (unsigned long long)n->list.at[0]->number);
	return NULL;
}

static struct node *bound_parameter(const struct checker *c, const char *name)
{
	for (size_t i = 0; i < c->binding_count; i++)
		if (streq(c->bindings[i].name, name))
			return c->bindings[i].value;
	return NULL;
}

static struct node *read_value(struct checker *c, const struct node *at,
			       const struct probe_value *v)
{
	const struct type *t = type_named(c, at, v->type);
	struct routine of_number = { v->routine,
				     { PASS_FIRE, PASS_CONSTANT },
				     .constant = v->number },
		       of_text = { v->routine,
				   { PASS_FIRE, PASS_WINDOW, PASS_CONSTANT },
				   .constant = v->number };

	note_read(c, v->name);
	if (v->source == FROM_ROUTINE)
		return make_routine(c, at, type_is_scalar(t) ? of_number : of_text, t, NULL);
	if (v->source == FROM_CONSTANT)
		return convert(c, make_number(c, at, &type_long, v->number), t);
	if (v->source == FROM_SUBJECT)
		return from_fire(c, at, offsetof(struct dw_fire, subject), t);
	if (v->source == FROM_CONTEXT)
		return make_routine(c, at, (struct routine){ v->routine, { PASS_CONTEXT } }, t,
				    NULL);

	struct node *args[] = { fire_arg(c, at, v->number), make_number(c, at, &type_long, -1ULL) };

	if (v->source == FROM_STRING_POINTER)
		return make_routine(c, at, (struct routine){ ROUTINE_STRINGOF }, t, args);
	return convert(c, args[0], t);
}

/* this->sainfo.port or this->rqtp->tv_sec, where a field has that name with a dot; else NULL. */
static struct node *dotted_field(struct checker *c, const struct node *n)
{
	struct node whole = *n->a;

	whole.text = arena_printf(c->arena, "%s.%s", n->a->text, n->text);
	return find_bound(c, DECL_FIELD, whole.text) ? check_field(c, &whole) : NULL;
}

static bool is_own_name(struct checker *c, const struct node *n)
{
	return bound_parameter(c, n->text) || find_variable(c, n) ||
	       hash_find_text(&c->symtab->named_inlines, n->text);
}

/* A script's own names come first, so that a provider can gain a value without breaking it. */
struct node *check_probe_value(struct checker *c, const struct node *n)
{
	const char *name = spelling(c, n);

	if (c->rule_scope)
		return name && !bound_parameter(c, name) ? check_rule_value(c, n) : NULL;
	if (n->kind == N_MEMBER && n->a->kind == N_NAME && n->a->scope == SCOPE_THIS)
		return dotted_field(c, n);
	if (!name)
		return NULL;
	each_value(v, c->class)
		if (streq(v->name, name))
			return n->kind == N_NAME && is_own_name(c, n) ? NULL : read_value(c, n, v);
	return NULL;
}

/* A party stands in for DTrace's psinfo_t and lwpsinfo_t, and for FreeBSD's proc and thread. */
static const char *own_member(const char *member)
{
	static const char *const names[][2] = {
		{ "pr_euid", "uid" },	 { "pr_fname", "execname" },  { "pr_gid", "gid" },
		{ "pr_jailid", "jid" },	 { "pr_lwpid", "tid" },	      { "pr_pid", "pid" },
		{ "pr_psargs", "args" }, { "pr_uid", "uid" },	      { "p_comm", "execname" },
		{ "p_pid", "pid" },	 { "td_name", "threadname" }, { "td_tid", "tid" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(names[i][0], member))
			return names[i][1];
	return member;
}

/* The members of those that need more than a party has are in lib/dtrace.d. */
static struct node *translated_party_member(struct checker *c, const struct node *at,
					    struct node *party, const char *member)
{
	static const char *const types[] = { "psinfo_t", "lwpsinfo_t" };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		struct node *xlate = translate(c, at, party, type_named(c, at, types[i]));

		if (xlate && translates_member(xlate, member))
			return translated_member(c, at, xlate, member);
	}
	return NULL;
}

static struct node *party_text(struct checker *c, const struct node *at, const char *routine,
			       const struct type *t, struct node *party)
{
	return make_routine(c, at, (struct routine){ routine, { PASS_WINDOW, PASS_1ST } }, t,
			    &party);
}

struct node *check_party_member(struct checker *c, const struct node *at, struct node *party,
				const char *member)
{
	static const struct {
		const char *name, *type, *routine;
		enum dw_member number;
	} members[] = {
		{ "pid", "int", NULL, DW_MEMBER_PID },
		{ "tid", "int", NULL, DW_MEMBER_TID },
		{ "uid", "uid_t", NULL, DW_MEMBER_UID },
		{ "gid", "gid_t", NULL, DW_MEMBER_GID },
		{ "jid", "unsigned", NULL, DW_MEMBER_JID },
		{ "cgroup_id", "uint64_t", NULL, DW_MEMBER_CGROUP },
		{ "age", "int64_t", NULL, DW_MEMBER_AGE },
		{ "parent", "party", NULL, DW_MEMBER_PARENT },
		{ "task", "struct task_struct *", NULL, DW_MEMBER_TASK },
		{ "key", "uint64_t", NULL, DW_MEMBER_KEY },
		{ "execname", NULL, "dw_execname", 0 },
		{ "threadname", NULL, "dw_threadname", 0 },
	};
	struct nearest near = { .typed = member };
	member = own_member(member);
	if (streq(member, "parent"))
		note_read(c, READS_PARENT);
	if (streq(member, "args")) {
		if (party->kind != N_FIRE || party->number != offsetof(struct dw_fire, actor) ||
		    !(c->class->probes.at[0]->flags & PROBE_ACTOR_RUNS))
			c->program->reads_other_args = true;
		return party_text(c, at, "dw_cmdline", &type_args, party);
	}
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		struct routine read = { "dw_member",
					{ PASS_1ST, PASS_CONSTANT },
					.constant = members[i].number };

		nearest_offer(&near, members[i].name);
		if (!streq(members[i].name, member))
			continue;
		if (members[i].routine)
			return party_text(c, at, members[i].routine, &type_comm, party);
		return make_routine(c, at, read, type_named(c, at, members[i].type), &party);
	}
	struct node *translated = translated_party_member(c, at, party, member);

	if (translated)
		return translated;
	check_fail(c, at, "a party has no member '%s'%s", member,
		   nearest_hint(&near, "; it has pid, tid, uid, gid, jid, execname, threadname, "
				       "args, parent, task and key"));
}

/* NULL for the kinds of declaration that have no name to be found by. */
struct hash *names_of(struct symtab *s, enum decl_kind kind)
{
	return kind == DECL_INLINE    ? &s->named_inlines
	       : kind == DECL_FIELD   ? &s->named_fields
	       : kind == DECL_PROCESS ? &s->named_processes
				      : NULL;
}

/* The last declaration for this probe wins, then the last for any other, then the library's. */
struct bound *find_bound(struct checker *c, enum decl_kind kind, const char *name)
{
	struct bound *last = hash_find_text(names_of(c->symtab, kind), name);

	if (!last)
		last = hash_find_text(names_of(&c->library, kind), name);
	for (struct bound *b = last; b; b = b->earlier) {
		if (bound_covers(b, c->class))
			return b;
		spend(c, b->decl->place, 1);
	}
	return last;
}

/* The value of a field or a process, which is 0 at the probes that it is not declared for. */
static struct node *value_of(struct checker *c, const struct node *at, const struct bound *b)
{
	size_t binding_count = c->binding_count;

	if (!bound_covers(b, c->class))
		return make_number(c, at, &type_int, 0);
	c->binding_count = 0;

	struct node *value = check(c, b->decl->value);

	c->binding_count = binding_count;
	return value;
}

/* pid_x, uid_x, gid_x, jid_x, args_x and arg_x_N, for the process declared as _x. */
static struct node *process_field(struct checker *c, const struct node *n)
{
	static const char *const members[] = { "pid", "uid", "gid", "jid", "args" };
	const char *last = strrchr(n->text, '_');
	const struct bound *b;
	uint64_t index;

	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		b = starts_with(n->text, members[i])
			    ? find_bound(c, DECL_PROCESS, n->text + strlen(members[i]))
			    : NULL;
		if (b && !bound_covers(b, c->class))
			return value_of(c, n, b);
		if (b)
			return check_party_member(c, n, convert(c, value_of(c, n, b), &type_party),
						  members[i]);
	}
	if (!starts_with(n->text, "arg") || !last || !parse_digits(last + 1, &index))
		return NULL;
	b = find_bound(c, DECL_PROCESS,
		       arena_strndup(c->arena, n->text + 3, (size_t)(last - n->text - 3)));
	if (!b)
		return NULL;

	struct node *args[] = { convert(c, value_of(c, n, b), &type_party),
				make_number(c, n, &type_long, index) };

	c->program->reads_other_args = true;
	return make_routine(c, n, (struct routine){ ROUTINE_ARGV },
			    type_string_of(c->arena, DW_ARGS_MAX + 1), args);
}

struct node *check_field(struct checker *c, const struct node *name)
{
	const struct bound *b = find_bound(c, DECL_FIELD, name->text);

	if (!b)
		return process_field(c, name);

	struct node *value = value_of(c, name, b);

	if (value->type->kind == TY_ARRAY && reads_as_string(value))
		value = to_string(c, value);
	if (value->type->kind != TY_STRING || value->kind == N_STRING)
		return value;
	return make_node(c, name,
			 (struct node){ N_FIELD, .type = value->type, .a = value,
					.variable = make_scratch(c, b->decl->name, value->type) });
}

static const struct builtin {
	const char *name;
	enum node_kind kind;
	const struct type *type;
	size_t number;
} builtins[] = {
	{ "curproc", N_FIRE, &type_party, offsetof(struct dw_fire, actor) },
	{ "subject", N_FIRE, &type_party, offsetof(struct dw_fire, subject) },
	{ "errno", N_FIRE, &type_int, offsetof(struct dw_fire, error) },
	{ "timestamp", N_CLOCK, &type_ulong, 0 },
	{ "cpu", N_HELPER, &type_int, BPF_FUNC_get_smp_processor_id },
	{ "probeprov", N_TABLE, NULL, offsetof(struct probe, provider) },
	{ "probemod", N_TABLE, NULL, offsetof(struct probe, module) },
	{ "probefunc", N_TABLE, NULL, offsetof(struct probe, function) },
	{ "probename", N_TABLE, NULL, offsetof(struct probe, name) },
};

/* arg0 to arg9 */
static bool is_raw_arg(const char *name)
{
	return starts_with(name, "arg") && isdigit((unsigned char)name[3]) && !name[4];
}

bool is_reserved(const struct checker *c, const char *name)
{
	if (is_raw_arg(name))
		return true;
	if (name[0] == 'E' || starts_with(name, "SIG"))
		return hash_find_text(&c->library.named_inlines, name);
	return has_word("NULL cpu curlwpsinfo curpsinfo curthread cwd errno execname gid pid ppid "
			"probefunc probemod probename probeprov tid timestamp uid walltimestamp",
			name) ||
	       (!c->world->is_dtrace &&
		has_word("console curproc execargs jid subject threadname", name));
}

/* The script's own variables hide the other built-in names, but not from the library. */
static bool is_hidden(const struct checker *c, const struct node *name)
{
	return name->place.source == c->script &&
	       usage_of(c, SCOPE_GLOBAL, name->text).is_assigned && !is_reserved(c, name->text);
}

static struct node *probe_id_plus(struct checker *c, const struct node *at, int64_t base)
{
	const probes *all = &c->class->probes;
	struct node *id = all->count == 1
				  ? make_number(c, at, &type_uint, all->at[0]->id)
				  : from_fire(c, at, offsetof(struct dw_fire, probe), &type_uint);

	return convert(c,
		       check_binary(c, at, '+', id, make_number(c, at, &type_long, (uint64_t)base)),
		       &type_uint);
}

static struct node *check_id(struct checker *c, const struct node *name)
{
	return probe_id_plus(c, name,
			     (int64_t)c->class->probes.at[0]->number - c->class->probes.at[0]->id);
}

static struct node *check_epid(struct checker *c, const struct node *name)
{
	return probe_id_plus(c, name, c->clause->epid);
}

static struct node *check_lgrp(struct checker *c, const struct node *name)
{
	return make_node(
		c, name,
		(struct node){ N_HELPER, .type = &type_int, .number = BPF_FUNC_get_numa_node_id });
}

/* Like the library's weak inlines, these give way to a script's own variables. */
static struct node *weak_builtin(struct checker *c, const struct node *n)
{
	static const struct {
		const char *name;
		struct node *(*check)(struct checker *c, const struct node *name);
	} all[] = {
		{ "caller", check_caller },
		{ "epid", check_epid },
		{ "id", check_id },
		{ "lgrp", check_lgrp },
		{ "stackdepth", check_stackdepth },
		{ "ucaller", check_ucaller },
		{ "uregs", check_uregs },
		{ "ustackdepth", check_ustackdepth },
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (streq(all[i].name, n->text) && !is_hidden(c, n))
			return all[i].check(c, n);
	return NULL;
}

static struct node *builtin(struct checker *c, const struct node *n)
{
	if (c->class->probes.at[0]->flags & PROBE_NO_PC && has_word("arg0 arg1", n->text)) {
		c->unresolved = true;
		check_fail(c, n,
			   "a tick interrupts no code, so it has no program counter in %s; sample "
			   "with a probe such as profile-97",
			   n->text);
	}
	if (is_raw_arg(n->text))
		return fire_arg(c, n, (unsigned)(n->text[3] - '0'));
	for (const struct builtin *b = builtins; b < builtins + ARRAY_SIZE(builtins); b++) {
		if (!streq(b->name, n->text) || is_hidden(c, n))
			continue;
		if (b->kind == N_TABLE)
			return check_probe_part(c, n, b->number);
		return make_node(c, n,
				 (struct node){ b->kind, .type = b->type, .number = b->number });
	}
	return NULL;
}

/* A class of system calls, or one of the kernel's enumerators. Only a name that starts with a
 * capital is looked for among those, so that a mistyped variable is not taken for one. */
static struct node *kernel_constant(struct checker *c, const struct node *n)
{
	uint64_t class = call_class_find(n->text);

	if (class)
		return make_number(c, n, &type_ulong, class);
	if (!isupper((unsigned char)n->text[0]) || !c->world->kernel_types)
		return NULL;

	const struct btf *btf = c->world->kernel_types(c->world->context, &(struct diag){ 0 });
	uint64_t value = 0;
	const struct type *t =
		btf ? type_enumerator(btf, &c->kernel_constants, n->text, &value) : NULL;

	return t ? make_number(c, n, t, value) : NULL;
}

static void offer_names(struct checker *c, const struct node *n, const struct symtab *s,
			struct nearest *near)
{
	hash_each(v, &s->variables[n->scope])
		nearest_offer(near, v->key);
	vec_each(b, &s->bound) {
		const struct decl *d = (*b)->decl;

		if (d->kind == (n->scope == SCOPE_THIS ? DECL_FIELD : DECL_INLINE) &&
		    n->scope != SCOPE_SELF)
			nearest_offer(near, d->name);
		if (d->kind == DECL_PROCESS && n->scope == SCOPE_THIS) {
			nearest_offer(near, arena_printf(c->arena, "pid%s", d->name));
			nearest_offer(near, arena_printf(c->arena, "args%s", d->name));
		}
	}
}

static _Noreturn void no_such_args(struct checker *c, const struct node *n)
{
	const struct probe *p = c->class->probes.at[0];
	const char *known = "";

	each_value(v, c->class)
		if (starts_with(v->name, "args["))
			known = arena_printf(c->arena, "%s%s, ", known, v->name);
	check_fail(c, n, "%s:%s:%s:%s has no such argument; it has %sarg0 to arg9", p->provider,
		   p->module, p->function, p->name, known);
}

static _Noreturn void unknown(struct checker *c, const struct node *n)
{
	static const char *const prefixes[] = { "", "self->", "this->" };
	struct nearest near = { .typed = n->text };
	const char *profile = c->symtab->profile;

	c->unresolved = true;
	infer_lacks(c, n);
	if (c->inferring || c->in_dead_branch)
		check_fail(c, n, "not known yet");
	if (n->scope == SCOPE_GLOBAL && streq(n->text, "args"))
		no_such_args(c, n);
	if (n->scope == SCOPE_GLOBAL && refusal_advice(REFUSED_VARIABLE, n->text))
		check_fail(c, n, "dwatch has no %s; %s", n->text,
			   refusal_advice(REFUSED_VARIABLE, n->text));
	if (n->scope == SCOPE_GLOBAL && hash_find_text(&c->symtab->externs, n->text))
		check_fail(c, n, "%s is the kernel's; write `%s", n->text, n->text);
	if (n->scope == SCOPE_GLOBAL && find_bound(c, DECL_FIELD, n->text))
		check_fail(c, n, "unknown name '%s'; did you mean 'this->%s'?", n->text, n->text);
	offer_names(c, n, c->symtab, &near);
	offer_names(c, n, &c->library, &near);
	for (size_t i = 0; n->scope == SCOPE_GLOBAL && i < ARRAY_SIZE(builtins); i++)
		nearest_offer(&near, builtins[i].name);
	each_value(v, c->class)
		if (n->scope == SCOPE_GLOBAL)
			nearest_offer(&near, v->name);
	if (n->scope == SCOPE_THIS && profile)
		check_fail(
			c, n, "profile %s has no field 'this->%s'%s", profile, n->text,
			nearest_hint(&near, arena_printf(c->arena,
							 "; 'dwatch --explain %s' lists its fields",
							 profile)));
	check_fail(c, n, "unknown name '%s%s'%s", prefixes[n->scope], n->text,
		   nearest_hint(&near, "; a variable must be assigned or declared somewhere"));
}

static struct bound *find_inline(struct checker *c, const struct node *name)
{
	struct bound *b = hash_find_text(&c->library.named_inlines, name->text);

	if (!b || !(b->decl->flags & INLINE_WEAK) || name->place.source == c->script)
		b = find_bound(c, DECL_INLINE, name->text);
	if (!b || b->symtab != &c->library)
		return b;
	return b->decl->flags & INLINE_CALLED || is_hidden(c, name) ? NULL : b;
}

/* With keys, returns NULL for a name that takes none: they then index its value. */
struct node *check_name(struct checker *c, const struct node *name, const nodes *keys)
{
	bool global = name->scope == SCOPE_GLOBAL;
	struct node *value = global ? bound_parameter(c, name->text) : NULL;
	bool is_of_library = global && name->place.source != c->script;
	struct variable *v = value || is_of_library ? NULL : find_variable(c, name);

	if (v)
		return keys && !v->keys.count ? NULL : check_variable(c, name, v, keys);

	struct bound *b = global && !value ? find_inline(c, name) : NULL;

	if (b)
		return keys && !b->decl->parameters.count ? NULL : check_inline(c, name, b, keys);
	if (keys)
		return NULL;
	if (!value && name->scope != SCOPE_SELF)
		value = global ? builtin(c, name) : check_field(c, name);
	if (!value && global)
		value = weak_builtin(c, name);
	if (!value && global)
		value = kernel_constant(c, name);
	if (!value)
		unknown(c, name);
	return value;
}

bool name_is_taken(struct checker *c, const struct node *name)
{
	if (name->scope == SCOPE_THIS)
		return find_bound(c, DECL_FIELD, name->text);
	return name->scope == SCOPE_GLOBAL && (builtin(c, name) || find_inline(c, name));
}
