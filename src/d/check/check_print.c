/* trace(), tracemem() and print(). */
#include "d/check/checker.h"

#define MAX_TRACED_BYTES (64 << 10)
#define INDENT 4

static struct node *send(struct checker *c, const struct node *call, struct action action,
			 nodes values)
{
	if (type_is_object(values.at[0]->type) && values.at[0]->type->size > MAX_TRACED_BYTES)
		check_fail(c, values.at[0], "%s() shows at most %d KB; choose a part of this",
			   call->text, MAX_TRACED_BYTES >> 10);
	action.follows = c->clause->has_printed;
	c->clause->has_printed = true;
	return make_action(c, call, action, values);
}

/* As in DTrace, the values of a clause make up a line of its probe, unless the script is quiet. */
struct node *check_trace(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 1, 1);

	struct node *value = check_lazily(c, call->list.at[0]);
	struct action action = { ACTION_TRACE };

	if (value->kind == N_XLATE)
		check_fail(c, value,
			   "a translation cannot be traced; name a member, or use print()");
	value = within_strsize(c, value);

	if (reads_as_string(value) && (value->type->kind != TY_POINTER || !c->world->is_dtrace))
		value = to_string(c, value);
	else if (value->type->kind != TY_DEFERRED && !type_is_object(value->type))
		value = to_scalar(c, value);

	const struct type *t = value->type;
	bool is_text = type_prints_as_text(t);

	format_parse(c->arena,
		     is_text					     ? "%s"
		     : t->kind == TY_POINTER && !c->world->is_dtrace ? "0x%x"
								     : "%d",
		     &action.format);
	c->clause->traces = !c->world->is_dtrace;
	return send(c, call, action, (nodes){ &value, 1, 1 });
}

/* tracemem(address, size[, shown]) */
struct node *check_tracemem(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 2, 3);

	struct node *address = check(c, call->list.at[0]), *size = check(c, call->list.at[1]);
	struct node *shown = call->list.count > 2 ? check(c, call->list.at[2]) : size;

	address = address->type->kind == TY_STRING ? address_of(c, address) : to_scalar(c, address);
	if (size->kind != N_NUMBER || size->type->kind != TY_INT || !size->number ||
	    size->number > MAX_TRACED_BYTES)
		check_fail(
			c, size,
			"the size must be a constant from 1 to %d; a third argument can show fewer",
			MAX_TRACED_BYTES);
	if (shown->type->kind != TY_INT)
		wrong_type(c, shown, "a number of bytes");

	struct node *values[] = { make_load(c, call, address,
					    type_array(c->arena, type_builtin("char"),
						       (uint32_t)size->number)),
				  shown };

	return send(c, call, (struct action){ ACTION_TRACEMEM }, (nodes){ values, 2, 2 });
}

struct printer {
	struct checker *checker;
	const struct node *at;
	struct action action;
};

static void add_text(struct printer *p, const char *text)
{
	spend(p->checker, p->at->place, 4);
	vec_push(p->checker->arena, &p->action.leaves, ((struct leaf){ text }));
}

static void add_indented(struct printer *p, unsigned depth, const char *text)
{
	add_text(p, arena_printf(p->checker->arena, "%*s%s", INDENT * (int)depth, "", text));
}

static void add_leaf(struct printer *p, enum leaf_kind kind, const struct member *m)
{
	struct checker *c = p->checker;
	struct leaf leaf = { "", kind, m->bit_offset,
			     m->bits ? m->bits : 8 * type_sizeof(m->type) };

	for (size_t i = 0; m->type->enumeration && i < m->type->enumeration->children.count; i++) {
		const struct decl *d = m->type->enumeration->children.at[i];
		struct enumerator e = { d->name, (int32_t)check(c, d->value)->number };

		vec_push(c->arena, &leaf.names, e);
	}
	vec_push(c->arena, &p->action.leaves, leaf);
}

static void add_value(struct printer *p, const struct member *m, unsigned depth);

static void add_members(struct printer *p, const struct member *whole, unsigned depth)
{
	struct arena *a = p->checker->arena;
	struct member m;

	add_text(p, "{\n");
	for (size_t i = 0; type_member_at(a, whole->type, i, &m); i++) {
		const char *gap = *m.name && m.spelling[strlen(m.spelling) - 1] != '*' ? " " : "";

		add_indented(p, depth + 1,
			     arena_printf(a, "%s%s%s%s%s ", m.spelling, gap, m.name,
					  m.bits ? arena_printf(a, " :%u", m.bits) : "",
					  *m.name ? " =" : ""));
		m.bit_offset += whole->bit_offset;
		add_value(p, &m, depth + 1);
		add_text(p, "\n");
	}
	add_indented(p, depth, "}");
}

static void add_elements(struct printer *p, const struct member *whole, unsigned depth)
{
	const struct type *t = whole->type->to;
	uint32_t count = whole->type->size / MAX(t->size, 1);
	bool has_lines = type_is_object(t) && count;

	add_text(p, has_lines ? "[\n" : "[ ");
	for (uint32_t i = 0; i < count; i++) {
		if (has_lines)
			add_indented(p, depth + 1,
				     arena_printf(p->checker->arena, "%s ",
						  type_spelling(p->checker->arena, t)));
		add_value(p, &(struct member){ t, whole->bit_offset + 8 * i * t->size }, depth + 1);
		add_text(p, i + 1 < count ? (has_lines ? ",\n" : ", ") : has_lines ? "\n" : " ");
	}
	add_indented(p, has_lines ? depth : 0, "]");
}

static void add_value(struct printer *p, const struct member *m, unsigned depth)
{
	const struct type *t = m->type, *character = type_builtin("char");

	if (t->kind == TY_STRUCT)
		add_members(p, m, depth);
	else if (t->kind == TY_ARRAY && t->to == character)
		add_leaf(p, LEAF_CHARACTERS, m);
	else if (t->kind == TY_ARRAY)
		add_elements(p, m, depth);
	else if (t->kind == TY_STRING)
		add_leaf(p, LEAF_STRING, m);
	else
		add_leaf(p, t == character && !m->bits ? LEAF_CHARACTER : LEAF_NUMBER, m);
}

/* The type and the value, with a line for each member. The kernel's types are gone by the time that
 * it is printed, so all but the values is written here. */
struct node *check_print(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 1, 1);

	const struct node *given = call->list.at[0];
	struct node *value = check(c, given);
	struct printer p = { c, call, { ACTION_PRINT } };

	if (!type_is_object(value->type) && value->type->kind != TY_STRING)
		value = to_scalar(c, value);
	if (value->type->is_wide)
		value = convert(
			c, value,
			type_integer(value->kind == N_NUMBER && (int64_t)value->number ==
									(int32_t)value->number
					     ? 4
					     : 8,
				     value->type->is_signed));

	const struct type *t = value->type;

	add_text(&p, given->kind == N_CAST ? spelled_as(c, *given->type_name, t)
		     : t->enumeration	   ? t->enumeration->name
					   : type_spelling(c->arena, t));
	add_text(&p, " ");
	add_value(&p, &(struct member){ t }, 0);
	add_text(&p, "\n");
	return send(c, call, p.action, (nodes){ &value, 1, 1 });
}
