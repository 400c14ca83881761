/* Calls of functions and actions. */
#include "d/check/checker.h"

#include "bpf/abi.h"
#include "d/syntax/refused.h"

#include <ctype.h>

#define MAX_ACTIONS 0xffff

static struct node *operand_of(struct checker *c, const struct node *at, const struct routine *r,
			       enum operand which, struct node **values)
{
	if (which == PASS_CONSTANT)
		return make_number(c, at, &type_long, (uint64_t)r->constant);
	if (which < PASS_CONSTANT)
		return values[which - PASS_1ST];
	return make_node(c, at, (struct node){ N_OPERAND, .type = &type_void, .op = (int)which });
}

struct node *make_routine(struct checker *c, const struct node *at, struct routine r,
			  const struct type *result, struct node **values)
{
	struct node call = { N_ROUTINE, .type = result, .text = r.name, .fault = r.fault,
			     .traits = (uint8_t)r.traits };

	c->program->names_user_code |= r.traits & ROUTINE_USER_STACK;
	if (r.traits & ROUTINE_USER_STACK)
		note_read(c, READS_USER_STACK);
	c->program->takes_kernel_stacks |= r.traits & ROUTINE_KERNEL_STACK;
	for (size_t i = 0; i < MAX_OPERANDS && r.operands[i]; i++) {
		struct node *operand = operand_of(c, at, &r, r.operands[i], values);

		vec_push(c->arena, &call.list, operand);
	}
	return make_node(c, at, call);
}

/* Whether a string is made of the script's string constants, with no variable in between. */
static bool is_literal(const struct node *n)
{
	if (n->is_traced)
		return false;
	switch (n->kind) {
	case N_STRING:
		return true;
	case N_FIELD:
		return is_literal(n->a);
	case N_LET:
	case N_TABLE:
		return is_literal(n->b);
	case N_CHOICE:
		return is_literal(n->b) && is_literal(n->c);
	case N_ROUTINE:
		return n->traits & ROUTINE_JOINS && is_literal(n->list.at[1]) &&
		       is_literal(n->list.at[2]);
	default:
		return false;
	}
}

struct node *make_action(struct checker *c, const struct node *at, struct action action,
			 nodes values)
{
	struct node send = { N_ACTION, .type = &type_void, .number = c->program->actions.count };

	vec_each(value, &values) {
		struct node *n = *value;
		bool constant = n->kind == N_NUMBER || n->kind == N_STRING;
		struct taint *taint = arena_new(node_arena(c), struct taint);

		add_taint(c, taint, n);
		vec_push(c->arena, &action.items,
			 ((struct item){ n->type, constant ? n : NULL, is_literal(n),
					 taint->is_traced ? NULL : taint }));
		if (!constant)
			vec_push(c->arena, &send.list, n);
	}
	if (send.number == MAX_ACTIONS)
		check_fail(c, at, "the script has too many actions by here; shorten it");
	if (!c->inferring)
		vec_push(c->arena, &c->program->actions, action);
	c->clause->is_filtered = true;
	c->clause->has_sent = true;
	c->clause->has_printed |= action.kind == ACTION_PRINTF;
	return make_node(c, at, send);
}

void count_arguments(struct checker *c, const struct node *call, size_t least, size_t most)
{
	size_t count = call->list.count;

	if (least == most && count != least)
		check_fail(c, call, "%s() takes %zu argument%s, not %zu", call->text, least,
			   least == 1 ? "" : "s", count);
	if (count < least || count > most)
		check_fail(c, call, "%s() takes %zu to %zu arguments, not %zu", call->text, least,
			   most, count);
}

static const char *constant_text(struct checker *c, const struct node *n)
{
	struct node *value = check_lazily(c, n); /* which strsize does not cut */

	if (value->kind != N_STRING)
		check_fail(c, n, "this must be a string in double quotes");
	return value->text;
}

pieces check_format(struct checker *c, const struct node *n)
{
	pieces format = { 0 };
	const char *wrong = format_parse(c->arena, constant_text(c, n), &format);

	if (wrong)
		check_fail(c, n, "%s", wrong);
	spend(c, n->place, 4 * format.count);
	vec_each(p, &format)
		p->is_dtrace = c->world->is_dtrace;
	return format;
}

/* D cannot compute with a float, so it goes to user space as an integer of the same bits. */
static struct node *float_bits(struct checker *c, const struct node *value)
{
	struct type *t = arena_new(c->arena, struct type);
	struct node bits = *value;

	if (value->kind != N_NUMBER &&
	    (value->type->size > 8 || (value->kind != N_LOAD && value->kind != N_PART)))
		wrong_type(c, value, "a number");
	*t = *type_integer(value->type->size, false);
	t->holds_float = true;
	bits.type = t;
	return make_node(c, value, bits);
}

static struct node *printed(struct checker *c, const struct node *call, size_t index, char how)
{
	if (index >= call->list.count)
		check_fail(c, call, "the format needs more than the %zu value%s given", index - 1,
			   index == 2 ? "" : "s");

	struct node *value = check(c, call->list.at[index]);

	if (value->type->kind == TY_FLOAT && format_takes_real(how))
		return float_bits(c, value);
	if ((how == 'a' || how == 'A') && value->type->kind != TY_DEFERRED)
		return call_function(c, value, how == 'a' ? "(address)" : "uaddr",
				     call->list.at[index]);
	if (how == 'A' && type_is_numeric(value->type))
		return call_function(c, value, "uaddr", call->list.at[index]);
	if (type_is_numeric(value->type) && how != '*' && !format_takes_text(how))
		return value;
	value = undeferred(c, value);
	if (format_takes_text(how))
		return value->type->kind == TY_DEFERRED ? value : to_string(c, value);
	if (value->type->kind == TY_STRING || value->type->kind == TY_DEFERRED)
		check_fail(c, value, "%%%c prints a number, but this is text; use %%s", how);
	return strchr("di*", how) ? to_integer(c, value) : to_scalar(c, value);
}

struct node *check_formatted(struct checker *c, const struct node *call, enum action_kind kind)
{
	struct action action = { kind };
	nodes values = { 0 };

	if (!call->list.count)
		check_fail(c, call, "%s() needs a format", call->text);
	action.format = check_format(c, call->list.at[0]);
	vec_each(p, &action.format) {
		const char needs[] = { p->width == FORMAT_STAR ? '*' : 0,
				       p->precision == FORMAT_STAR ? '*' : 0, p->conversion };

		if (p->is_aggregated)
			check_fail(c, call, "%%@ prints an aggregation; use printa()");
		for (size_t i = 0; i < sizeof(needs); i++) {
			if (!needs[i])
				continue;

			struct node *value = printed(c, call, values.count + 1, needs[i]);

			vec_push(c->arena, &values, value);
		}
	}
	if (values.count + 1 < call->list.count)
		check_fail(c, call->list.at[values.count + 1],
			   "the format has no conversion for this value; add one, such as %%d");
	return make_action(c, call, action, values);
}

static struct node *check_printf(struct checker *c, const struct node *call)
{
	if (call->list.count && is_strict(c, call) && !*constant_text(c, call->list.at[0]))
		check_fail(c, call, "the format is empty; remove this printf()");
	return check_formatted(c, call, ACTION_PRINTF);
}

static struct node *check_exit(struct checker *c, const struct node *call)
{
	static const struct routine end = { "dw_exit",
					    { PASS_FIRE, PASS_1ST, PASS_2ND },
					    ROUTINE_HAS_EFFECT };

	count_arguments(c, call, 1, 1);
	if (c->clause->is_speculative)
		check_fail(c, call, "exit() cannot be speculative; move it to another clause");

	unsigned flags = c->class->probes.at[0]->flags;
	enum dw_exit_site site = flags & PROBE_LAST	  ? DW_EXIT_IN_END
				 : flags & PROBE_ON_FAULT ? DW_EXIT_IN_ERROR
							  : DW_EXIT_IN_WATCH;
	struct node *args[] = { coerce(c, check(c, call->list.at[0]), &type_int),
				make_number(c, call, &type_long, site) };

	c->clause->is_filtered = true;
	c->clause->may_end_firing = site != DW_EXIT_IN_END;
	c->clause->prints |= c->world->is_dtrace;
	return make_routine(c, call, end, &type_void, args);
}

/* strtok(text, delimiters), where NULL goes on with what the last call of the firing has left. */
static struct node *check_strtok(struct checker *c, const struct node *call)
{
	static const struct routine next = { "dw_strtok",
					     { PASS_WINDOW, PASS_1ST, PASS_2ND },
					     ROUTINE_PICKS_TEXT | ROUTINE_HAS_EFFECT |
						     ROUTINE_EXTRA };

	count_arguments(c, call, 2, 2);

	struct node *text = check(c, call->list.at[0]),
		    *rest = hidden_local(c, call, "(strtok)", &type_string);
	struct node *args[] = { rest, to_string(c, check(c, call->list.at[1])) };
	nodes lets = { 0 };

	if (is_zero(text))
		return make_routine(c, call, next, &type_string, args);
	text = to_string(c, text);
	add_taint(c, &rest->variable->taint, text);
	if (args[1]->has_effect) { /* such as another strtok() */
		text = bind_temporary(c, text, &lets);
		args[1] = bind_temporary(c, args[1], &lets);
	}

	struct node *start = make_node(
		c, call, (struct node){ N_ASSIGN, .type = &type_string, .a = rest, .b = text });

	return wrap_in_lets(c, &lets,
			    make_comma(c, start, make_routine(c, call, next, &type_string, args)));
}

/* strtoll(text[, base]). Any result is valid, so lltostr() is asked to refuse a bad base. */
static struct node *check_strtoll(struct checker *c, const struct node *call)
{
	static const struct routine parse = { "dw_strtoll",
					      { PASS_WINDOW, PASS_1ST, PASS_2ND },
					      ROUTINE_EXTRA },
				    try_base = { "dw_lltostr",
						 { PASS_WINDOW, PASS_2ND, PASS_2ND },
						 .fault = DW_FAULT_RANGE };

	count_arguments(c, call, 1, 2);

	struct node *args[] = { to_string(c, check(c, call->list.at[0])),
				call->list.count > 1
					? assignable(c, check(c, call->list.at[1]), &type_long)
					: make_number(c, call, &type_long, 10) };
	nodes lets = { 0 };

	if (args[1]->kind == N_NUMBER && args[1]->number >= 2 && args[1]->number <= 36)
		return make_routine(c, call, parse, &type_long, args);
	args[1] = bind_temporary(c, args[1], &lets);

	struct node *test = make_routine(c, call, try_base, type_string_of(c->arena, 8), args);

	return wrap_in_lets(c, &lets,
			    make_comma(c, test, make_routine(c, call, parse, &type_long, args)));
}

static struct node *check_stringof(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 1, 1);
	return string_at(c, check(c, call->list.at[0]));
}

/* constant("eperm", "E", "errno"): digits, or the library's inline of that name in either case,
 * among those with the prefix. The last argument says what is meant, for the message. */
static struct node *check_constant(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 3, 3);

	const char *prefix = constant_text(c, call->list.at[1]);
	char *name = arena_printf(c->arena, "%s", constant_text(c, call->list.at[0]));
	struct nearest near = { .typed = name };
	uint64_t number;

	if (parse_digits(name, &number) && number && number < 4096)
		return make_number(c, call, &type_int, number);
	for (char *at = name; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	spend(c, call->place, c->library.bound.count);
	vec_each(b, &c->library.bound) {
		const struct decl *d = (*b)->decl;

		if (d->kind != DECL_INLINE || !starts_with(d->name, prefix))
			continue;
		if (streq(d->name, name))
			return check_inline(c, call, *b, NULL);
		nearest_offer(&near, d->name);
	}
	trap_fail(c->trap, (struct place){ 0 }, "unknown %s '%s'%s",
		  constant_text(c, call->list.at[2]), constant_text(c, call->list.at[0]),
		  nearest_hint(&near, "; give its symbol, or a number from 1 to 4095"));
}

#define ACTION(how) .check = (how), .traits = FUNCTION_RECORDS
#define DESTRUCTIVE(how) .check = (how), .traits = FUNCTION_DESTRUCTIVE

/* clang-format off */
static const struct function builtin_functions[] = {
	{ "alloca", .check = check_alloca },
	{ "argv", { { TAKES_PARTY }, { TAKES_INTEGER } }, "string",
	  { ROUTINE_ARGV }, DW_ARGS_MAX + 1 },
	{ "basename", { { TAKES_STRING } }, "string",
	  { "dw_basename", { PASS_WINDOW, PASS_1ST }, ROUTINE_PICKS_TEXT } },
	{ "bcopy", .check = check_bcopy },
	{ "cleanpath", { { TAKES_STRING } }, "string",
	  { "dw_cleanpath", { PASS_WINDOW, PASS_1ST }, ROUTINE_PICKS_TEXT | ROUTINE_EXTRA } },
	{ "clear", ACTION(check_clear) },
	{ "commit", .check = check_commit, .traits = FUNCTION_CONTROLS },
	{ "constant", .check = check_constant },
	{ "copyin", .check = check_copyin, .traits = FUNCTION_READS_USER },
	{ "copyinstr", { { TAKES_ADDRESS }, { TAKES_INTEGER, true, -1 } }, "string",
	  { "dw_copyinstr", { PASS_WINDOW, PASS_1ST, PASS_2ND }, .fault = DW_FAULT_ADDRESS },
	  .traits = FUNCTION_READS_USER },
	{ "copyinto", .check = check_copyinto, .traits = FUNCTION_READS_USER },
	{ "denormalize", ACTION(check_denormalize) },
	{ "dirname", { { TAKES_STRING } }, "string",
	  { "dw_dirname", { PASS_WINDOW, PASS_1ST }, ROUTINE_PICKS_TEXT } },
	{ "discard", .check = check_discard, .traits = FUNCTION_CONTROLS },
	{ "exit", ACTION(check_exit) },
	{ "explain", ACTION(check_explain) },
	{ "fdname", { { TAKES_INTEGER }, { TAKES_PARTY, true } }, "string",
	  { "dw_fdname", { PASS_WINDOW, PASS_2ND, PASS_1ST } } },
	{ "frame_advice", { { TAKES_STRING } }, "string",
	  { "frame_advice", { PASS_1ST } }, .traits = FUNCTION_FOR_RULES },
	{ "frame_function", { { TAKES_STRING } }, "string",
	  { "frame_function", { PASS_1ST } }, .traits = FUNCTION_FOR_RULES },
	{ "frame_match", { { TAKES_STRING }, { TAKES_STRING } }, "int",
	  { "frame_match", { PASS_1ST, PASS_2ND } }, .traits = FUNCTION_FOR_RULES },
	{ "frame_path", { { TAKES_STRING }, { TAKES_INTEGER, true, 3 } }, "string",
	  { "frame_path", { PASS_1ST, PASS_2ND } }, .traits = FUNCTION_FOR_RULES },
	{ "frame_role", { { TAKES_STRING } }, "string",
	  { "frame_role", { PASS_1ST } }, .traits = FUNCTION_FOR_RULES },
	{ "frame_chain", { { TAKES_ADDRESS }, { TAKES_INTEGER }, { TAKES_INTEGER } }, "uint64_t",
	  { "dw_frame_chain", { PASS_WINDOW, PASS_1ST, PASS_2ND, PASS_3RD }, ROUTINE_EXTRA } },
	{ "freopen", DESTRUCTIVE(check_freopen) },
	{ "ftruncate", DESTRUCTIVE(check_ftruncate) },
	{ "getcwd", { { TAKES_PARTY, true } }, "string", { "dw_cwd", { PASS_WINDOW, PASS_1ST } } },
	{ "htonl", { { TAKES_INTEGER } }, "uint32_t", { "dw_swap32", { PASS_1ST } } },
	{ "htonll", { { TAKES_INTEGER } }, "uint64_t", { "dw_swap64", { PASS_1ST } } },
	{ "htons", { { TAKES_INTEGER } }, "uint16_t", { "dw_swap16", { PASS_1ST } } },
	{ "index", { { TAKES_STRING }, { TAKES_STRING }, { TAKES_INTEGER, true, 0 } }, "int",
	  { "dw_index", { PASS_1ST, PASS_2ND, PASS_3RD } } },
	{ "inet_ntop", { { TAKES_INTEGER }, { TAKES_ADDRESS } }, "string",
	  { "dw_inet_ntop", { PASS_WINDOW, PASS_2ND, PASS_1ST }, .fault = DW_FAULT_ADDRESS }, 48 },
	{ "is_chosen", { { TAKES_PARTY, true } }, "int", { "dw_is_chosen", { PASS_1ST } } },
	{ "json", { { TAKES_STRING }, { TAKES_STRING } }, "string",
	  { "dw_json", { PASS_WINDOW, PASS_1ST, PASS_2ND }, ROUTINE_PICKS_TEXT | ROUTINE_EXTRA } },
	{ "lltostr", { { TAKES_INTEGER }, { TAKES_INTEGER, true, 10 } }, "string",
	  { "dw_lltostr", { PASS_WINDOW, PASS_1ST, PASS_2ND }, ROUTINE_PICKS_TEXT, .fault = DW_FAULT_RANGE },
	  72 },
	{ "normalize", ACTION(check_normalize) },
	{ "ntohl", { { TAKES_INTEGER } }, "uint32_t", { "dw_swap32", { PASS_1ST } } },
	{ "ntohll", { { TAKES_INTEGER } }, "uint64_t", { "dw_swap64", { PASS_1ST } } },
	{ "ntohs", { { TAKES_INTEGER } }, "uint16_t", { "dw_swap16", { PASS_1ST } } },
	{ "pathname", { { TAKES_ADDRESS }, { TAKES_ADDRESS }, { TAKES_PARTY, true } }, "string",
	  { "dw_dentry_name", { PASS_WINDOW, PASS_1ST, PASS_2ND, PASS_3RD } } },
	{ "pid_number", { { TAKES_ADDRESS } }, "pid_t", { "dw_pid_number", { PASS_1ST } } },
	{ "printa", ACTION(check_printa) },
	{ "printf", ACTION(check_printf) },
	{ "print", ACTION(check_print) }, /* after printf, which a typing error more likely means */
	{ "progenyof", { { TAKES_INTEGER }, { TAKES_PARTY, true } }, "int",
	  { "dw_progenyof", { PASS_2ND, PASS_1ST }, .fault = DW_FAULT_ANCESTRY },
	  .traits = FUNCTION_READS_PARENT },
	{ "raise", DESTRUCTIVE(check_raise) },
	{ "rand", { { 0 } }, "int", { "dw_rand", { 0 }, ROUTINE_HAS_EFFECT } },
	{ "rindex", { { TAKES_STRING }, { TAKES_STRING }, { TAKES_INTEGER, true, DW_STR_MAX } }, "int",
	  { "dw_rindex", { PASS_1ST, PASS_2ND, PASS_3RD } } },
	{ "runs_python", { { TAKES_PARTY, true } }, "int", { "dw_runs_python", { PASS_1ST } } },
	{ "setopt", ACTION(check_setopt) },
	{ "speculate", .check = check_speculate, .traits = FUNCTION_CONTROLS },
	{ "speculation", .check = check_speculation },
	{ "stop", DESTRUCTIVE(check_stop) },
	{ "strchr", { { TAKES_STRING }, { TAKES_INTEGER } }, "string",
	  { "dw_strchr", { PASS_WINDOW, PASS_1ST, PASS_2ND }, ROUTINE_PICKS_TEXT } },
	{ "stringof", .check = check_stringof },
	{ "strjoin", { { TAKES_STRING }, { TAKES_STRING } }, "string",
	  { "dw_strjoin", { PASS_WINDOW, PASS_1ST, PASS_2ND }, ROUTINE_PICKS_TEXT | ROUTINE_JOINS } },
	{ "strlen", { { TAKES_STRING } }, "size_t", { "dw_strlen", { PASS_1ST } } },
	{ "strrchr", { { TAKES_STRING }, { TAKES_INTEGER } }, "string",
	  { "dw_strrchr", { PASS_WINDOW, PASS_1ST, PASS_2ND }, ROUTINE_PICKS_TEXT } },
	{ "strstr", { { TAKES_STRING }, { TAKES_STRING } }, "string",
	  { "dw_strstr", { PASS_WINDOW, PASS_1ST, PASS_2ND }, ROUTINE_PICKS_TEXT } },
	{ "strtok", .check = check_strtok },
	{ "strtoll", .check = check_strtoll },
	{ "substr", { { TAKES_STRING }, { TAKES_INTEGER }, { TAKES_INTEGER, true, DW_STR_MAX } }, "string",
	  { ROUTINE_SUBSTR } },
	{ "system", DESTRUCTIVE(check_system) },
	{ "tolower", { { TAKES_STRING } }, "string",
	  { "dw_tolower", { PASS_WINDOW, PASS_1ST }, ROUTINE_PICKS_TEXT } },
	{ "toupper", { { TAKES_STRING } }, "string",
	  { "dw_toupper", { PASS_WINDOW, PASS_1ST }, ROUTINE_PICKS_TEXT } },
	{ "trace", ACTION(check_trace) },
	{ "tracemem", ACTION(check_tracemem) },
	{ "trunc", ACTION(check_trunc) },
	{ "walltime", { { TAKES_INTEGER } }, "uint64_t", { "dw_walltime", { PASS_1ST } } },
	{ 0 },
};
/* clang-format on */

const struct function *find_function(struct checker *c, const char *name)
{
	const struct function *tables[] = { builtin_functions, c->world->deferred_functions };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct function *f = tables[i]; f && f->name; f++)
			if (streq(f->name, name))
				return f;
	return NULL;
}

/* A function that is no row of a table is written in D, in the library. */
static struct node *call_library(struct checker *c, const struct node *call)
{
	const struct function *tables[] = { builtin_functions, c->world->deferred_functions };
	struct bound *b = hash_find_text(&c->library.named_inlines, call->text);
	struct nearest near = { .typed = call->text };

	if (b && b->decl->flags & INLINE_CALLED) {
		count_arguments(c, call, b->decl->parameters.count, b->decl->parameters.count);
		return check_inline(c, call, b, &call->list);
	}
	if (refusal_advice(REFUSED_FUNCTION, call->text))
		check_fail(c, call, "dwatch has no %s(); %s", call->text,
			   refusal_advice(REFUSED_FUNCTION, call->text));
	if (is_summary(call))
		check_fail(c, call, "%s() adds to an aggregation; write @name[keys] = %s(...)",
			   call->text, call->text);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct function *f = tables[i]; f && f->name; f++)
			nearest_offer(&near, f->name);
	check_fail(c, call, "unknown function '%s'%s", call->text,
		   nearest_hint(&near, "; docs/language.md lists those that exist"));
}

static struct node *argument(struct checker *c, const struct node *call, const struct function *f,
			     size_t index)
{
	const struct formal *p = &f->parameters[index];

	if (index >= call->list.count)
		return p->kind == TAKES_PARTY
			       ? make_actor(c, call)
			       : make_number(c, call, &type_long, (uint64_t)p->otherwise);

	struct node *value = check(c, call->list.at[index]);

	if (f->traits & FUNCTION_NAMES_USER_CODE && type_is_numeric(value->type) &&
	    value->type->deferred->traits & FUNCTION_IS_FRAME)
		return value;
	if (p->kind == TAKES_DEPTH &&
	    (value->kind != N_NUMBER || (!value->number && call->list.count == 1) ||
	     value->number > INT32_MAX))
		check_fail(c, value, "the depth must be a constant from 1 up, as in %s(5)",
			   f->name);
	if (p->kind == TAKES_CONSTANT && value->kind != N_NUMBER)
		check_fail(c, value, "this argument of %s() must be a constant", f->name);
	if (p->kind == TAKES_PARTY && value->type->kind != TY_PARTY)
		wrong_type(c, value, "a party, such as curproc");
	if (p->kind == TAKES_INTEGER)
		return to_integer(c, value);
	return p->kind == TAKES_STRING ? to_string(c, value) : to_scalar(c, value);
}

/* If a function has no size of its own, its result is no longer than its string arguments
 * together. */
static const struct type *result_type(struct checker *c, const struct node *call,
				      const struct function *f, struct node **args, size_t count)
{
	const struct type *t = type_named(c, call, f->result);
	size_t size = 0;

	if (t->kind != TY_STRING)
		return t;
	for (size_t i = 0; i < count; i++)
		size += args[i]->type->kind == TY_STRING ? args[i]->type->size : 0;
	if (f->size)
		size = f->size;
	return size ? type_string_of(c->arena, size) : t;
}

/* The option stackframes or ustackframes; 0 for all frames. */
static unsigned default_depth(struct checker *c, const struct function *f)
{
	uint64_t depth = option_number(c, arena_printf(c->arena, "%sframes", f->name), 0);

	return (unsigned)MIN(depth, INT32_MAX);
}

static struct node *deferred_call(struct checker *c, const struct node *call,
				  const struct function *f, struct node **args)
{
	struct type *t = arena_new(c->arena, struct type);

	*t = (struct type){ TY_DEFERRED, f->size ? f->size : DW_STR_MAX, .name = f->name,
			    .deferred = f };
	c->program->asks_helper |= f->asks_helper;
	if (f->parameters[0].kind == TAKES_DEPTH)
		t->depth = (unsigned)args[0]->number ?: default_depth(c, f);
	/* The argument is ucaller, which stands for a frame of a stack that is taken already. */
	if (type_is_numeric(args[0]->type)) {
		t->depth = args[0]->type->depth;
		t->to = &type_long;
		t->size = t->to->size;
		return make_node(c, call, (struct node){ N_CAST, .type = t, .a = args[0] });
	}
	if (f->routine.name && !f->result)
		return make_routine(c, call, f->routine, t, args);
	t->to = !f->routine.name && args[0]->type->kind == TY_STRING ? &type_string : &type_long;
	t->size = t->to->size;
	if (f->routine.name)
		return make_routine(c, call, f->routine, t, args);
	return make_node(c, call, (struct node){ N_CAST, .type = t, .a = args[0] });
}

struct node *check_call(struct checker *c, const struct node *call)
{
	const struct function *f = find_function(c, call->text);
	struct node *args[MAX_PARAMETERS] = { 0 };
	size_t count = 0, least = 0;

	if (!f)
		return call_library(c, call);
	note_action(c, call, f->traits);
	if (f->traits & FUNCTION_READS_USER)
		note_read(c, READS_USER_MEMORY);
	if (f->traits & FUNCTION_READS_PARENT)
		note_read(c, READS_PARENT);
	if (f->traits & FUNCTION_FOR_RULES && !c->rule_scope)
		check_fail(c, call,
			   "frames have no names in the kernel; make the stack a column of a fact, "
			   "and call %s() in a rule",
			   f->name);
	if (f->check)
		return f->check(c, call);
	for (; count < MAX_PARAMETERS && f->parameters[count].kind; count++)
		least += !f->parameters[count].is_optional;
	count_arguments(c, call, least, count);
	for (size_t i = 0; i < MAX_PARAMETERS; i++)
		args[i] = argument(c, call, f, i);
	if (f->render)
		return deferred_call(c, call, f, args);
	return make_routine(c, call, f->routine, result_type(c, call, f, args, count), args);
}

struct node *call_function(struct checker *c, const struct node *at, const char *name,
			   const struct node *argument)
{
	struct node *given = (struct node *)argument;

	return check_call(
		c, &(struct node){ N_CALL, at->place, .text = name, .list = { &given, 1, 1 } });
}
