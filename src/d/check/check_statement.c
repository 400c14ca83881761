/* Statements, and the order in which a clause may take its actions. */
#include "d/check/checker.h"

#include "bpf/abi.h"
#include "bpf/stack_abi.h"

struct clause *add_clause(struct checker *c, struct place at)
{
	struct clause *clause = arena_new(c->arena, struct clause);

	if (c->program->clauses.count >= DW_MESSAGE)
		trap_fail(c->trap, at, "the script has too many clauses by here; shorten it");
	*clause = (struct clause){ at, c->class, c->symtab->profile,
				   (unsigned)c->program->clauses.count };
	vec_push(c->arena, &c->program->clauses, clause);
	return clause;
}

void note_action(struct checker *c, const struct node *at, unsigned traits)
{
	bool is_allowed =
		c->world->destructive || (c->world->is_dtrace && traits & FUNCTION_DESTRUCTIVE &&
					  program_option(c->program, "destructive"));

	if (traits & FUNCTION_DESTRUCTIVE && !is_allowed)
		check_fail(c, at, "%s() is destructive; allow it with -w", at->text);
	if (traits & FUNCTION_DESTRUCTIVE && c->clause->is_speculative)
		check_fail(c, at, "%s() cannot be speculative; move it to another clause",
			   at->text);
	if (traits & FUNCTION_RECORDS && c->clause->commits)
		check_fail(c, at,
			   "a clause with commit() records nothing else; move this to another");
	c->clause->has_recorded |= traits & FUNCTION_RECORDS;
}

static bool is_update(const struct node *n)
{
	return n->kind == N_ASSIGN && without_index(n->a)->kind == N_AGGREGATION;
}

static const struct function *called(struct checker *c, const struct node *n)
{
	return n->kind == N_CALL ? find_function(c, n->text) : NULL;
}

/* Whether it acts, or chooses among operands that do. */
static bool has_action(struct checker *c, const struct node *n)
{
	spend(c, n->place, 1);
	if (n->kind == N_CHOICE)
		return has_action(c, n->b) || has_action(c, n->c);
	if (n->kind == N_COMMA)
		return has_action(c, n->b) || has_action(c, n->a);

	const struct function *f = called(c, n);

	return is_update(n) || (f && (f->render_frames || f->traits & FUNCTION_ACTION));
}

static struct node *check_block(struct checker *c, const struct node *n)
{
	struct node block = { N_BLOCK, .type = &type_void };

	add_statements(c, &n->list, &block.list);
	return make_node(c, n, block);
}

/* NULL if it can never run. */
static struct node *check_branch(struct checker *c, const struct node *test, bool is_dead,
				 const struct node *block)
{
	if (!is_dead)
		return check_block(c, block);
	check_dead_branch(c, test, block, check_block);
	return NULL;
}

static struct node *check_if(struct checker *c, const struct node *n)
{
	struct node typed = { N_IF, .type = &type_void, .a = check_condition(c, n->a) };
	bool is_known = typed.a->kind == N_NUMBER;
	struct node *yes = check_branch(c, n->a, is_known && !typed.a->number, n);

	typed.list = yes ? yes->list : typed.list;
	typed.c = n->c ? check_branch(c, n->a, is_known && typed.a->number, n->c) : NULL;
	return make_node(c, n, typed);
}

/* The operands of ?: and of the comma stay in the record of the statements around them. */
static struct node *check_operands(struct checker *c, const struct node *n)
{
	struct node *first = n->kind == N_COMMA ? n->a : n->b,
		    *operands[] = { first, n->kind == N_COMMA ? n->b : n->c };
	struct node otherwise = { N_BLOCK, n->place, .list = { operands + 1, 1, 1 } };
	struct clause *whole = c->whole;
	bool was_speculative = c->clause->is_speculative;

	c->whole = NULL;

	struct node *typed = n->kind == N_COMMA
				     ? check_block(c, &(struct node){ N_BLOCK, n->place,
								      .list = { operands, 2, 2 } })
				     : check_if(c, &(struct node){ N_IF, n->place, .a = n->a,
								   .list = { operands, 1, 1 },
								   .c = &otherwise });

	c->whole = whole;
	if (n->kind == N_CHOICE && c->clause->is_speculative != was_speculative)
		check_fail(c, n, "?: cannot choose whether to speculate; use if, or speculate(0)");
	return typed;
}

/* As whole statements, stack(), sym() and their like print, an aggregation can be updated, and x++
 * needs no old value. */
struct node *check_statement(struct checker *c, const struct node *n)
{
	if (n->kind == N_IF)
		return check_if(c, n);
	if ((n->kind == N_CHOICE || n->kind == N_COMMA) && has_action(c, n))
		return check_operands(c, n);

	const struct function *f = called(c, n);

	if (f && f->render_frames) {
		note_action(c, n, FUNCTION_RECORDS);
		return whole_stack(c, n, f->routine.traits & ROUTINE_USER_STACK, DW_STACK_WHOLE);
	}
	if (is_update(n)) {
		if (c->clause->is_speculative)
			check_fail(
				c, n,
				"an aggregation cannot be speculative; move it to another clause");
		note_action(c, n, FUNCTION_RECORDS);
		return check_update(c, n);
	}

	struct node prefix = *n;

	prefix.postfix = false;

	struct node *typed = check(c, &prefix);

	return n->kind == N_CALL && typed->type->kind == TY_DEFERRED
		       ? call_function(c, n, "trace", n)
		       : typed;
}

/* As in DTrace, each run of statements between the branches of a clause is a clause of its own. So
 * nothing after it runs once it has called exit(), and a later fault does not undo its output. */
static struct node *check_part(struct checker *c, const nodes *body, size_t *next)
{
	const struct node *first = body->at[*next];
	struct clause *whole = c->whole, *part = add_clause(c, first->place);
	struct node typed = { N_CLAUSE, .type = &type_void, .number = part->number };

	part->test = whole->test;
	part->epid = whole->epid;
	c->clause = part;
	for (; *next < body->count && body->at[*next]->kind != N_IF; ++*next) {
		struct node *statement = check_statement(c, body->at[*next]);

		vec_push(c->arena, &typed.list, statement);
	}
	c->clause = whole;
	part->is_filtered &= !(c->class->probes.at[0]->flags & PROBE_UNFILTERED);
	whole->is_filtered |= part->is_filtered;
	return make_node(c, first, typed);
}

void add_statements(struct checker *c, const nodes *body, nodes *out)
{
	for (size_t next = 0; next < body->count;) {
		struct node *typed = c->whole && body->at[next]->kind != N_IF
					     ? check_part(c, body, &next)
					     : check_statement(c, body->at[next++]);

		vec_push(c->arena, out, typed);
	}
}

void check_body(struct checker *c, const nodes *body)
{
	vec_each(statement, body)
		c->clause->has_parts |= (*statement)->kind == N_IF;
	c->whole = c->clause->has_parts ? c->clause : NULL;
	add_statements(c, body, &c->clause->body);
	c->whole = NULL;
}
