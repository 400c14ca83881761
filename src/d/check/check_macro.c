/* Macro variables: $1, $$1, $target and the like. */
#include "d/check/checker.h"

#include <ctype.h>

/* NULL for an argument that was not given, under the option defaultargs. */
static const char *macro_text(struct checker *c, struct place at, const char *name)
{
	vec_each(m, &c->world->macros)
		if (streq(m->name, name))
			return m->text;
	if (streq(name, "target"))
		trap_fail(c->trap, at,
			  "$target has no value; name a process with --run, -- -c or -- -p");
	if (!isdigit((unsigned char)*name) || !program_option(c->program, "defaultargs"))
		trap_fail(c->trap, at,
			  "$%s has no value; give the script its arguments after the options",
			  name);
	return NULL;
}

/* A macro is a number if it reads as one, unless it is written with two dollars. */
struct node *check_macro(struct checker *c, const struct node *n)
{
	bool as_text = n->text[0] == '$';
	const char *text = macro_text(c, n->place, n->text + as_text);

	if (!text)
		text = as_text ? "" : "0";

	bool negative = text[0] == '-';
	struct token t = lex(c->arena, text + negative);

	if (as_text || t.kind != T_NUMBER || *t.end)
		return make_string(c, n, text);
	return make_number(c, n, type_integer(t.is_long ? 8 : 4, !t.is_unsigned),
			   negative ? -t.number : t.number);
}
