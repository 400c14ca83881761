/* The types that a script names for itself, and sizeof and offsetof. Both typedef and enum are
 * settled here, so that the checker sees only the types that they stand for. */
#include "d/parser.h"

const struct type_name *parser_alias(const struct parser *p, const char *name)
{
	vec_each(alias, &p->aliases)
		if (streq(alias->name, name))
			return &alias->type;
	return NULL;
}

static void add_alias(struct parser *p, struct place at, const char *name, struct type_name type)
{
	const struct type_name *known = parser_alias(p, name);

	if (known && (!streq(known->base, type.base) || known->stars != type.stars))
		trap_fail(&p->trap, at, "%s is another type already; rename one", name);
	vec_push(p->arena, &p->aliases, ((struct parameter){ type, name }));
}

bool parser_at_definition(const struct parser *p, const char *word)
{
	struct token next = lex(p->arena, p->token.end);

	return p->token.kind == T_NAME && streq(p->token.text, word) &&
	       (next.kind == T_NAME ? lex(p->arena, next.end) : next).kind == '{';
}

static struct node *counted_from(struct parser *p, struct node *base, uint64_t count)
{
	struct node *n = parser_node(p, (struct node){ N_NUMBER, parser_here(p), .number = count,
						       .type_name = { .base = "int" } });

	return base ? parser_node(p,
				  (struct node){ N_BINARY, n->place, .op = '+', .a = base, .b = n })
		    : n;
}

/* enumeration: 'enum' name? '{' (name ('=' conditional)? ','?)... '}'. Each becomes an inline. */
static struct type_name enumeration(struct parser *p, struct decl *d)
{
	struct type_name type = { parser_here(p), "int" };
	struct node *base = NULL;
	uint64_t count = 0;

	parser_next(p);
	if (p->token.kind == T_NAME)
		add_alias(p, type.place, arena_printf(p->arena, "enum %s", parser_next(p).text),
			  type);
	parser_next(p);
	do {
		struct decl *one = arena_new(p->arena, struct decl);

		*one = (struct decl){ DECL_INLINE, parser_here(p), .type = type };
		one->name = parser_expect(p, T_NAME, "the name of a constant").text;
		if (parser_accept(p, '=')) {
			base = parse_conditional(p);
			count = 0;
		}
		one->value = counted_from(p, base, count++);
		vec_push(p->arena, &d->children, one);
	} while (parser_accept(p, ',') && p->token.kind != '}');
	parser_expect(p, '}', "',' or '}'");
	return type;
}

/* definition: (enumeration | 'typedef' (enumeration | type) name) ';' */
void parse_definition(struct parser *p, struct decl *d)
{
	bool is_typedef = parser_accept_word(p, "typedef");

	if (parser_at_definition(p, "struct") || parser_at_definition(p, "union"))
		trap_fail(
			&p->trap, parser_here(p),
			"dwatch has no %s declarations; use a variable or an array for each member",
			p->token.text);

	struct type_name type = parser_at_definition(p, "enum") ? enumeration(p, d) : parse_type(p);
	struct place at = parser_here(p);

	if (is_typedef)
		add_alias(p, at, parser_expect(p, T_NAME, "the name of the new type").text, type);
	parser_expect(p, ';', "';'");
}

/* offset: '(' type ',' name ')' */
struct node *parse_offsetof(struct parser *p)
{
	struct node n = { N_OFFSETOF };

	parser_expect(p, '(', "'(' and a type");
	n.type_name = parse_type(p);
	parser_expect(p, ',', "',' and the name of a member");
	n.place = parser_here(p);
	n.text = parser_expect(p, T_NAME, "the name of a member").text;
	parser_expect(p, ')', "')'");
	return parser_node(p, n);
}
