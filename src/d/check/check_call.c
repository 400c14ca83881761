/* Calls of functions and actions. */
#include "d/check/checker.h"

#include "bpf/abi.h"
#include "d/syntax/refused.h"

#include <ctype.h>

#define MAX_ACTIONS 0xffff

struct node *make_routine(struct checker *c, const struct node *at, const char *routine,
			  const struct type *result, const char *operands, struct node **args)
{
	struct node call = { N_ROUTINE, .type = result, .text = routine,
			     .traits = (uint8_t)routine_traits(routine) };

	c->program->names_user_code |= call.traits & ROUTINE_USER_STACK;
	if (call.traits & ROUTINE_USER_STACK && !c->inferring)
		vec_push(c->arena, &c->class->values_read, READS_USER_STACK);
	c->program->takes_kernel_stacks |= call.traits & ROUTINE_KERNEL_STACK;
	for (; *operands; operands++) {
		struct node given = { N_OPERAND, .type = &type_void, .op = *operands };
		bool is_argument = *operands >= '0' && *operands <= '9';
		struct node *operand =
			is_argument ? args[*operands - '0'] : make_node(c, at, given);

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
	return format;
}

static struct node *printed(struct checker *c, const struct node *call, size_t index, char how)
{
	if (index >= call->list.count)
		check_fail(c, call, "the format needs more than the %zu value%s given", index - 1,
			   index == 2 ? "" : "s");

	struct node *value = check(c, call->list.at[index]);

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
	return to_scalar(c, value);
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
	return check_formatted(c, call, ACTION_PRINTF);
}

static struct node *check_exit(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 1, 1);
	if (c->clause->is_speculative)
		check_fail(c, call, "exit() cannot be speculative; move it to another clause");

	unsigned flags = c->class->probes.at[0]->flags;
	enum dw_exit_site site = flags & PROBE_LAST	  ? DW_EXIT_IN_END
				 : flags & PROBE_ON_FAULT ? DW_EXIT_IN_ERROR
							  : DW_EXIT_IN_WATCH;
	struct node *args[] = { convert(c, check(c, call->list.at[0]), &type_int),
				make_number(c, call, &type_long, site) };

	c->clause->is_filtered = true;
	c->clause->may_end_firing = site != DW_EXIT_IN_END;
	c->clause->prints |= c->world->is_dtrace;
	return make_routine(c, call, "dw_exit", &type_void, "f01", args);
}

/* strtok(text, delimiters), where NULL goes on with what the last call of the firing has left. */
static struct node *check_strtok(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 2, 2);

	struct node *text = check(c, call->list.at[0]),
		    *rest = hidden_local(c, call, "(strtok)", &type_string);
	struct node *args[] = { rest, to_string(c, check(c, call->list.at[1])) };
	nodes lets = { 0 };

	if (is_zero(text))
		return make_routine(c, call, "dw_strtok", &type_string, "o01", args);
	text = to_string(c, text);
	add_taint(c, &rest->variable->taint, text);
	if (args[1]->has_effect) { /* such as another strtok() */
		text = bind_temporary(c, text, &lets);
		args[1] = bind_temporary(c, args[1], &lets);
	}

	struct node *start = make_node(
		c, call, (struct node){ N_ASSIGN, .type = &type_string, .a = rest, .b = text });

	return wrap_in_lets(
		c, &lets,
		make_comma(c, start,
			   make_routine(c, call, "dw_strtok", &type_string, "o01", args)));
}

/* strtoll(text[, base]). Any result is valid, so lltostr() is asked to refuse a bad base. */
static struct node *check_strtoll(struct checker *c, const struct node *call)
{
	count_arguments(c, call, 1, 2);

	struct node *args[] = { to_string(c, check(c, call->list.at[0])),
				call->list.count > 1
					? assignable(c, check(c, call->list.at[1]), &type_long)
					: make_number(c, call, &type_long, 10) };
	nodes lets = { 0 };

	if (args[1]->kind == N_NUMBER && args[1]->number >= 2 && args[1]->number <= 36)
		return make_routine(c, call, "dw_strtoll", &type_long, "o01", args);
	args[1] = bind_temporary(c, args[1], &lets);

	struct node *test =
		make_routine(c, call, "dw_lltostr", type_string_of(c->arena, 8), "o11", args);

	test->fault = DW_FAULT_RANGE;
	return wrap_in_lets(
		c, &lets,
		make_comma(c, test, make_routine(c, call, "dw_strtoll", &type_long, "o01", args)));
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

static const struct function builtin_functions[] = {
	{ "alloca", .check = check_alloca },
	{ "argv", "pi", "string", "dw_argv", "o01", .size = DW_ARGS_MAX + 1 },
	{ "basename", "s", "string", "dw_basename", "o0" },
	{ "bcopy", .check = check_bcopy },
	{ "cleanpath", "s", "string", "dw_cleanpath", "o0" },
	{ "clear", ACTION(check_aggregation_action) },
	{ "commit", .check = check_commit, .traits = FUNCTION_CONTROLS },
	{ "constant", .check = check_constant },
	{ "copyin", .check = check_copyin, .traits = FUNCTION_READS_USER },
	{ "copyinstr",
	  "i|i",
	  "string",
	  "dw_copyinstr",
	  "o01",
	  { 0, -1 },
	  0,
	  DW_FAULT_ADDRESS,
	  .traits = FUNCTION_READS_USER },
	{ "copyinto", .check = check_copyinto, .traits = FUNCTION_READS_USER },
	{ "denormalize", ACTION(check_aggregation_action) },
	{ "dirname", "s", "string", "dw_dirname", "o0" },
	{ "discard", .check = check_discard, .traits = FUNCTION_CONTROLS },
	{ "exit", ACTION(check_exit) },
	{ "explain", ACTION(check_explain) },
	{ "fdname", "i|p", "string", "dw_fdname", "o10" },
	{ "frame_advice", "s", "string", "frame_advice", "0", .is_for_rules = true },
	{ "frame_function", "s", "string", "frame_function", "0", .is_for_rules = true },
	{ "frame_match", "ss", "int", "frame_match", "01", .is_for_rules = true },
	{ "frame_path", "s|i", "string", "frame_path", "01", { 0, 3 }, .is_for_rules = true },
	{ "frame_role", "s", "string", "frame_role", "0", .is_for_rules = true },
	{ "frame_chain", "iii", "uint64_t", "dw_frame_chain", "o012" },
	{ "freopen", DESTRUCTIVE(check_freopen) },
	{ "ftruncate", DESTRUCTIVE(check_ftruncate) },
	{ "getcwd", "|p", "string", "dw_cwd", "o0" },
	{ "htonl", "i", "uint32_t", "dw_swap32", "0" },
	{ "htonll", "i", "uint64_t", "dw_swap64", "0" },
	{ "htons", "i", "uint16_t", "dw_swap16", "0" },
	{ "index", "ss|i", "int", "dw_index", "012" },
	{ "inet_ntop", "ii", "string", "dw_inet_ntop", "o10", { 0 }, 48, DW_FAULT_ADDRESS },
	{ "json", "ss", "string", "dw_json", "o01" },
	{ "lltostr", "i|i", "string", "dw_lltostr", "o01", { 0, 10 }, 72, DW_FAULT_RANGE },
	{ "normalize", ACTION(check_aggregation_action) },
	{ "ntohl", "i", "uint32_t", "dw_swap32", "0" },
	{ "ntohll", "i", "uint64_t", "dw_swap64", "0" },
	{ "ntohs", "i", "uint16_t", "dw_swap16", "0" },
	{ "pathname", "ii|p", "string", "dw_dentry_name", "o012" },
	{ "pid_number", "i", "pid_t", "dw_pid_number", "0" },
	{ "printa", ACTION(check_printa) },
	{ "printf", ACTION(check_printf) },
	{ "print", ACTION(check_print) }, /* after printf, which a typing error more likely means */
	{ "progenyof",
	  "i|p",
	  "int",
	  "dw_progenyof",
	  "10",
	  { 0 },
	  0,
	  DW_FAULT_ANCESTRY,
	  .traits = FUNCTION_READS_PARENT },
	{ "raise", DESTRUCTIVE(check_raise) },
	{ "rand", "", "int", "dw_rand", "" },
	{ "rindex", "ss|i", "int", "dw_rindex", "012", { 0, 0, DW_STR_MAX } },
	{ "runs_python", "|p", "int", "dw_runs_python", "0" },
	{ "setopt", ACTION(check_setopt) },
	{ "speculate", .check = check_speculate, .traits = FUNCTION_CONTROLS },
	{ "speculation", .check = check_speculation },
	{ "stop", DESTRUCTIVE(check_raise) },
	{ "strchr", "si", "string", "dw_strchr", "o01" },
	{ "stringof", .check = check_stringof },
	{ "strjoin", "ss", "string", "dw_strjoin", "o01" },
	{ "strlen", "s", "size_t", "dw_strlen", "0" },
	{ "strrchr", "si", "string", "dw_strrchr", "o01" },
	{ "strstr", "ss", "string", "dw_strstr", "o01" },
	{ "strtok", .check = check_strtok },
	{ "strtoll", .check = check_strtoll },
	{ "substr", "si|i", "string", "dw_substr", "o012", { 0, 0, DW_STR_MAX } },
	{ "system", DESTRUCTIVE(check_system) },
	{ "tolower", "s", "string", "dw_tolower", "o0" },
	{ "toupper", "s", "string", "dw_toupper", "o0" },
	{ "trace", ACTION(check_trace) },
	{ "tracemem", ACTION(check_tracemem) },
	{ "trunc", ACTION(check_aggregation_action) },
	{ "walltime", "i", "uint64_t", "dw_walltime", "0" },
	{ 0 },
};

static const struct function *find_function(struct checker *c, const char *name)
{
	const struct function *tables[] = { builtin_functions, c->world->deferred_functions };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct function *f = tables[i]; f && f->name; f++)
			if (streq(f->name, name))
				return f;
	return NULL;
}

unsigned function_traits(struct checker *c, const char *name)
{
	const struct function *f = find_function(c, name);

	return f ? f->traits : 0;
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
			     size_t index, char kind)
{
	if (index >= call->list.count)
		return kind == 'p' ? make_actor(c, call)
				   : make_number(c, call, &type_long, (uint64_t)f->defaults[index]);

	struct node *value = check(c, call->list.at[index]);

	if (f->traits & FUNCTION_NAMES_USER_CODE && type_is_numeric(value->type) &&
	    streq(value->type->name, "ucaller"))
		return value;
	if (kind == 'd' && (value->kind != N_NUMBER || (!value->number && call->list.count == 1) ||
			    value->number > INT32_MAX))
		check_fail(c, value, "the depth must be a constant from 1 up, as in %s(5)",
			   f->name);
	if (kind == 'p' && value->type->kind != TY_PARTY)
		wrong_type(c, value, "a party, such as curproc");
	return kind == 's' ? to_string(c, value) : to_scalar(c, value);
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

static struct node *deferred_call(struct checker *c, const struct node *call,
				  const struct function *f, struct node **args)
{
	struct type *t = arena_new(c->arena, struct type);

	*t = (struct type){ TY_DEFERRED, f->size ? f->size : DW_STR_MAX, .name = f->name,
			    .deferred = f };
	c->program->asks_helper |= f->asks_helper;
	if (strchr(f->parameters, 'd'))
		t->depth =
			(unsigned)(args[0]->number
					   ?: MIN(option_number(c,
								arena_printf(c->arena, "%sframes",
									     f->name),
								0),
						  INT32_MAX));
	if (type_is_numeric(
		    args[0]->type)) { /* the frame of ucaller, in the stack that that has taken */
		t->depth = args[0]->type->depth;
		t->to = &type_long;
		t->size = t->to->size;
		return make_node(c, call, (struct node){ N_CAST, .type = t, .a = args[0] });
	}
	if (f->routine && !f->result)
		return make_routine(c, call, f->routine, t, f->operands, args);
	t->to = !f->routine && args[0]->type->kind == TY_STRING ? &type_string : &type_long;
	t->size = t->to->size;
	if (f->routine)
		return make_routine(c, call, f->routine, t, f->operands, args);
	return make_node(c, call, (struct node){ N_CAST, .type = t, .a = args[0] });
}

struct node *check_call(struct checker *c, const struct node *call)
{
	const struct function *f = find_function(c, call->text);
	struct node *args[MAX_PARAMETERS] = { 0 };
	size_t count = 0;

	if (!f)
		return call_library(c, call);
	note_action(c, call, f->traits);
	if (f->traits & FUNCTION_READS_USER && !c->inferring)
		vec_push(c->arena, &c->class->values_read, READS_USER_MEMORY);
	if (f->traits & FUNCTION_READS_PARENT && !c->inferring)
		vec_push(c->arena, &c->class->values_read, READS_PARENT);
	if (f->is_for_rules && !c->rule_scope)
		check_fail(c, call,
			   "frames have no names in the kernel; make the stack a column of a fact, "
			   "and call %s() in a rule",
			   f->name);
	if (f->check)
		return f->check(c, call);
	count_arguments(c, call, strcspn(f->parameters, "|"),
			strlen(f->parameters) - (strchr(f->parameters, '|') != NULL));
	for (const char *kind = f->parameters; *kind; kind++) {
		if (*kind == '|')
			continue;
		args[count] = argument(c, call, f, count, *kind);
		count++;
	}
	for (size_t i = count; i < MAX_PARAMETERS; i++)
		args[i] = make_number(c, call, &type_long, (uint64_t)f->defaults[i]);
	if (f->render)
		return deferred_call(c, call, f, args);

	struct node *n = make_routine(c, call, f->routine, result_type(c, call, f, args, count),
				      f->operands, args);

	n->fault = f->fault;
	return n;
}

struct node *call_function(struct checker *c, const struct node *at, const char *name,
			   const struct node *argument)
{
	struct node *given = (struct node *)argument;

	return check_call(
		c, &(struct node){ N_CALL, at->place, .text = name, .list = { &given, 1, 1 } });
}
