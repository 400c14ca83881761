/* The statements of a clause. */
#include "d/syntax/parser.h"

static struct node *statement(struct parser *p);

static bool ends_statement(const struct parser *p, int end)
{
	return p->token.kind == end || p->token.kind == '}';
}

/* branch: '{' statements '}' | ';' | statement */
static nodes branch(struct parser *p)
{
	nodes list = { 0 };

	parser_enter(p);
	if (parser_accept(p, '{')) {
		parse_statements(p, &list, '}');
		parser_next(p);
	} else if (!parser_accept(p, ';')) {
		struct node *only = statement(p);

		vec_push(p->arena, &list, only);
		if (only->kind != N_IF && !ends_statement(p, T_END))
			parser_expect(p, ';', "';'");
	}
	parser_leave(p);
	return list;
}

/* statement: 'if' '(' sequence ')' branch ('else' branch)? | sequence */
static struct node *statement(struct parser *p)
{
	struct node n = { N_IF, parser_here(p) };

	if (!parser_accept_word(p, "if"))
		return parse_sequence(p);
	parser_expect(p, '(', "'(' and the condition");
	n.a = parse_sequence(p);
	parser_expect(p, ')', "')'");
	n.list = branch(p);

	struct node otherwise = { N_BLOCK, parser_here(p) };

	if (parser_accept_word(p, "else")) {
		otherwise.list = branch(p);
		n.c = parser_node(p, otherwise);
	}
	return parser_node(p, n);
}

/* statements: (statement? ';' | directive)... statement?, where an `if` has its own ending */
bool parse_statements(struct parser *p, nodes *out, int end)
{
	while (p->token.kind != end) {
		if (parser_accept(p, ';'))
			continue;
		if (p->token.kind == T_END)
			parser_unexpected(p, "'}'");
		if (p->token.kind == '#' && p->outermost) {
			parse_directive(p, p->outermost);
			continue;
		}

		struct node *one = statement(p);

		vec_push(p->arena, out, one);
		if (p->token.kind == end)
			return true;
		if (one->kind != N_IF)
			parser_expect(p, ';', end ? "';' or '}'" : "';'");
	}
	return false;
}
