/* Types by their names: a script's own, the library's and the kernel's. And the kernel's variables.
 */
#include "d/check/checker.h"

#define BTF_SEARCH_STEPS 20000 /* see spend() */
#define MAX_OBJECT (16U << 20)

struct declared_type {
	const struct decl *decl;
	const struct type *type; /* NULL for a typedef of the library, until it is used */
};

static const struct btf *kernel_types(struct checker *c, struct diag *d)
{
	const struct btf *of_module = c->class->probes.at[0]->types;

	return of_module ? of_module : c->world->kernel_types(c->world->context, d);
}

static const struct btf *need_kernel_types(struct checker *c, struct place at)
{
	struct diag d = { 0 };
	const struct btf *btf = kernel_types(c, &d);

	if (!btf)
		trap_fail(c->trap, at, "%.900s", d.text);
	return btf;
}

/* The outcome of a search of the kernel, which is too slow to repeat. */
struct kernel_type {
	const struct type *type; /* or NULL */
	uint64_t address;	 /* of a variable */
	bool is_code;
};

static struct kernel_type *find_kernel_type(struct checker *c, struct place at,
					    const struct btf *btf, const char *name)
{
	const char *key = arena_printf(c->arena, "%p %s", (const void *)btf, name);
	struct kernel_type *found = hash_find_text(&c->kernel_types, key);

	if (found)
		return found;
	/* Each module has types of its own, and is searched once for each name. */
	spend(c, at, c->class->probes.at[0]->types ? BTF_SEARCH_STEPS / 10 : BTF_SEARCH_STEPS);
	found = arena_new(c->arena, struct kernel_type);
	found->type = type_from_kernel(c->arena, btf, name, NULL);
	hash_insert_text(&c->kernel_types, key, found);
	return found;
}

static _Noreturn void no_such_type(struct checker *c, struct place at, const char *name)
{
	struct nearest near = { 0 };

	if (!c->inferring)
		type_from_kernel(c->arena, need_kernel_types(c, at), name, &near);
	trap_fail(c->trap, at, "this kernel has no type '%s'%s", name,
		  nearest_hint(&near, "; 'bpftool btf dump' lists those that it has"));
}

bool is_kernel_typedef(struct checker *c, const struct node *name)
{
	const struct btf *btf = kernel_types(c, &(struct diag){ 0 });

	return btf && find_kernel_type(c, name->place, btf, name->text)->type;
}

static struct type *name_record(struct checker *c, struct record *r, const char *name,
				uint32_t size)
{
	struct type *t = arena_new(c->arena, struct type);
	const char *unnamed = strchr(name, '{');

	*t = (struct type){ TY_STRUCT, size, .name = name, .record = r };
	if (unnamed)
		t->name = arena_printf(c->arena, "%.*s{...}", (int)(unnamed - name), name);
	vec_push(c->arena, &r->types, t);
	return t;
}

static struct declared_type *add_type(struct checker *c, const struct decl *d, const char *name,
				      const struct type *t)
{
	struct declared_type *added = arena_new(c->arena, struct declared_type);

	*added = (struct declared_type){ d, t };
	hash_insert_text(&c->symtab->types, name, added);
	return added;
}

static const struct type *add_record(struct checker *c, const struct decl *d, const char *name)
{
	return add_type(c, d, name, name_record(c, arena_new(c->arena, struct record), name, 0))
		->type;
}

static const struct type *resolve(struct checker *c, struct place at, struct type_name name,
				  bool may_be_unknown);

/* A structure is known by its typedef in messages and to print(). */
static const struct type *typedef_type(struct checker *c, const struct decl *d)
{
	const struct type *t = resolve(c, d->place, d->type, true);

	return t->record ? name_record(c, t->record, d->name, t->size) : t;
}

/* What the library and the providers spell never means a type of the script's. */
static const struct type *base_type(struct checker *c, struct place at, struct type_name name,
				    bool may_be_unknown)
{
	struct declared_type *own = name.place.source == c->script
					    ? hash_find_text(&c->symtab->types, name.base)
					    : NULL;

	if (!own)
		own = hash_find_text(&c->library.types, name.base);
	if (own && !own->type)
		own->type = typedef_type(c, own->decl);

	const struct type *t = own ? own->type : type_builtin(name.base);

	if (!t)
		t = find_kernel_type(c, at, need_kernel_types(c, at), name.base)->type;
	if (!t && may_be_unknown &&
	    (starts_with(name.base, "struct ") || starts_with(name.base, "union ")))
		t = add_record(c, NULL, name.base);
	if (!t)
		no_such_type(c, at, name.base);
	return t;
}

const struct type *stored_string(struct checker *c)
{
	struct type *t = arena_new(c->arena, struct type);

	*t = type_string;
	t->size = c->string_size;
	return t;
}

/* The type of an element or a member. */
static const struct type *complete_type(struct checker *c, struct place at, const struct type *t)
{
	if (t->kind == TY_PARTY)
		trap_fail(c->trap, at,
			  "a party is valid only while its probe fires; keep its ->pid, ->execname "
			  "or ->key instead");
	if (!type_alignment(t))
		trap_fail(c->trap, at,
			  "%s has no size here; define it first, or use a pointer to it",
			  type_spelling(c->arena, t));
	return t->kind == TY_STRING ? stored_string(c) : t;
}

static uint64_t constant_within(struct checker *c, const struct node *n, const char *what,
				uint64_t least, uint64_t most)
{
	const struct node *value = check(c, n);

	if (value->kind != N_NUMBER || value->type->kind != TY_INT || value->number < least ||
	    value->number > most)
		check_fail(c, n, "the %s must be a constant from %llu to %llu", what,
			   (unsigned long long)least, (unsigned long long)most);
	return value->number;
}

/* As in C, a pointer, a typedef or a member may name a structure that nothing defines. */
static const struct type *resolve(struct checker *c, struct place at, struct type_name name,
				  bool may_be_unknown)
{
	const struct type *t;

	at = name.place.source ? name.place : at;
	spend(c, at, 1 + name.stars);
	if (!name.of) {
		t = base_type(c, at, name, may_be_unknown);
	} else if (name.is_function) {
		resolve(c, at, *name.of, true);
		t = &type_void;
	} else {
		t = complete_type(c, at, resolve(c, at, *name.of, may_be_unknown));
		t = type_array(c->arena, t,
			       name.length ? (uint32_t)constant_within(c, name.length,
								       "length of this array", 1,
								       MAX_OBJECT / MAX(t->size, 1))
					   : 0);
	}
	if (name.stars && (t->kind == TY_STRING || t->kind == TY_PARTY))
		trap_fail(c->trap, at, "nothing can point at a %s; drop the star", t->name);
	for (unsigned i = 0; i < name.stars; i++)
		t = type_pointer(c->arena, t);
	return t;
}

const struct type *resolve_type(struct checker *c, const struct node *at, struct type_name name)
{
	return resolve(c, at->place, name, false);
}

const struct type *resolve_or_announce(struct checker *c, const struct node *at,
				       struct type_name name)
{
	return resolve(c, at->place, name, true);
}

const struct type *type_named(struct checker *c, const struct node *at, const char *text)
{
	return resolve_type(c, at, parse_type_text(c->arena, text));
}

const char *spelled_as(struct checker *c, struct type_name name, const struct type *t)
{
	if (name.of && !name.stars && t->kind == TY_ARRAY)
		return arena_printf(c->arena, "%s [%u]", spelled_as(c, *name.of, t->to),
				    t->size / MAX(t->to->size, 1));
	if (name.of || strchr(name.base, '{'))
		return type_spelling(c->arena, t);

	char *stars = memset(arena_alloc(c->arena, name.stars + 1), '*', name.stars);

	return arena_printf(c->arena, "%s%s%s", name.base, name.stars ? " " : "", stars);
}

/* Whatever comes before a structure's definition can name it already. */
void announce_records(struct checker *c, const struct decl *group)
{
	vec_each(child, &group->children) {
		if ((*child)->kind != DECL_RECORD)
			continue;
		if (hash_find_text(&c->symtab->types, (*child)->name))
			check_fail(c, *child, "%s is declared twice; rename one", (*child)->name);
		add_record(c, *child, (*child)->name);
	}
}

/* Places a member after `end` bits, as the System V ABI does: a bit field does not cross a word of
 * its type, and one of no bits starts the next word. */
static struct member place_member(struct checker *c, const struct decl *d, uint64_t end)
{
	const struct type *t = complete_type(c, d->place, resolve(c, d->place, d->type, true));
	struct member m = { t, .name = d->name ? d->name : "",
			    .spelling = spelled_as(c, d->type, t) };
	uint64_t word = 8 * (uint64_t)type_alignment(t);

	if (d->parameters.count)
		check_fail(c, d, "a member cannot be an associative array; give it a length");
	if (t->kind == TY_ARRAY && !t->size && !end && d->place.source == c->script)
		check_fail(c, d, "this array needs a length");
	if (!d->name && !d->value && t->kind != TY_STRUCT)
		check_fail(c, d, "this member needs a name");
	if (d->value && t->kind != TY_INT)
		check_fail(c, d, "a bit field is an integer, and cannot be of type %s", m.spelling);
	if (d->value)
		m.bits = (uint32_t)constant_within(c, d->value, "width of this bit field",
						   d->name != NULL, word);
	m.bit_offset =
		(uint32_t)(m.bits && end % word + m.bits <= word ? end : ROUND_UP(end, word));
	return m;
}

static void define_record(struct checker *c, const struct decl *d)
{
	const struct type *t =
		((struct declared_type *)hash_find_text(&c->symtab->types, d->name))->type;
	bool is_union = starts_with(d->name, "union");
	struct record *r = t->record;
	uint32_t alignment = 1;
	uint64_t end = 0;

	vec_each(child, &d->children) {
		struct member m = place_member(c, *child, is_union ? 0 : end), same;

		spend(c, (*child)->place, r->members.count / 4);
		if (*m.name && type_member(c->arena, t, m.name, NULL, &same))
			check_fail(c, *child, "there is a member %s already; rename one", m.name);
		end = MAX(end,
			  m.bit_offset + ((*child)->value ? m.bits : 8 * (uint64_t)m.type->size));
		if (end > 8ULL * MAX_OBJECT)
			check_fail(c, *child, "this makes %s larger than 16 MB; shorten it",
				   t->name);
		if (!*m.name && (*child)->value)
			continue;
		alignment = MAX(alignment, type_alignment(m.type));
		vec_push(c->arena, &r->members, m);
	}
	r->alignment = alignment;
	vec_each(named, &r->types)
		(*named)->size = (uint32_t)ROUND_UP(ROUND_UP(end, 8) / 8, alignment);
}

static void define_enum(struct checker *c, const struct decl *d)
{
	struct type *t = arena_new(c->arena, struct type);

	if (hash_find_text(&c->symtab->types, d->name))
		check_fail(c, d, "%s is declared twice; rename one", d->name);
	*t = type_int;
	t->enumeration = d;
	add_type(c, d, d->name, t);
}

static void define_typedef(struct checker *c, const struct decl *d)
{
	const struct declared_type *known = hash_find_text(&c->symtab->types, d->name);
	const struct type *t = c->symtab == &c->library ? NULL : typedef_type(c, d);

	if (known &&
	    (!t || !type_is_same(known->type, t) || known->type->is_signed != t->is_signed))
		check_fail(c, d, "%s is another type already; rename one", d->name);
	add_type(c, d, d->name, t);
}

void declare_type(struct checker *c, const struct decl *d)
{
	if (d->kind == DECL_RECORD)
		define_record(c, d);
	else if (d->kind == DECL_ENUM)
		define_enum(c, d);
	else if (d->name)
		define_typedef(c, d);
	else
		resolve(c, d->place, d->type, true);
}

void declare_extern(struct checker *c, const struct decl *d)
{
	const struct decl *known = hash_insert_text(&c->symtab->externs, d->name, (void *)d);

	if (known && !type_is_same(resolve(c, d->place, known->type, true),
				   resolve(c, d->place, d->type, true)))
		check_fail(c, d, "%s has another type already; remove one", d->name);
}

static const struct kernel_type *find_kernel_symbol(struct checker *c, const struct node *n)
{
	const char *key = arena_printf(c->arena, "%s`%s", n->type_name->base, n->text);
	struct kernel_type *found = hash_find_text(&c->kernel_types, key);
	struct diag d = { 0 };
	bool is_per_cpu;

	if (found)
		return found;
	spend(c, n->place, BTF_SEARCH_STEPS);
	found = arena_new(c->arena, struct kernel_type);
	found->type = type_of_kernel_variable(c->arena, need_kernel_types(c, n->place), n->text,
					      &is_per_cpu);
	if (is_per_cpu)
		check_fail(c, n,
			   "each CPU has its own `%s, so it has no one address; reach it from "
			   "args[] or curthread",
			   n->text);
	if (c->world->kernel_symbol(c->world->context, n->type_name->base, n->text, &found->address,
				    &found->is_code, &d) < 0) {
		c->unsupported = d.unsupported;
		check_fail(c, n, "%.900s", d.text);
	}
	hash_insert_text(&c->kernel_types, key, found);
	return found;
}

/* `name. That of a function is its address. */
struct node *check_kernel_name(struct checker *c, const struct node *n, bool wants_address)
{
	const struct kernel_type *symbol = find_kernel_symbol(c, n);
	const struct decl *d = hash_find_text(&c->symtab->externs, n->text);

	if (!d)
		d = hash_find_text(&c->library.externs, n->text);

	const struct type *t = d	      ? resolve_type(c, n, d->type)
			       : symbol->type ? symbol->type
					      : &type_void;
	struct node *address = make_number(c, n, type_pointer(c->arena, t), symbol->address);

	if (wants_address || (t->kind == TY_VOID && (symbol->is_code || d)))
		return address;
	if (t->kind == TY_VOID)
		check_fail(c, n,
			   "the kernel does not tell the type of `%s; declare it, as in 'extern "
			   "int %s;'",
			   n->text, n->text);
	return make_load(c, n, address, t);
}
