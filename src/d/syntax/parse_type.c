/* Types as a script writes them. Both typedef and enum are settled here, so that the checker sees
 * only the types that they stand for. */
#include "d/syntax/parser.h"

#include "d/type.h"

static const char integer_words[] = "char short int long signed unsigned const volatile";
static const char tag_words[] = "struct union enum";
static const char other_words[] = "float double __be16 __be32 __be64 __le16 __le32 __le64";

static const struct type_name *find_alias(const struct parser *p, const char *name)
{
	return hash_find_text(&p->aliases, name);
}

/* The parser cannot ask the kernel. It takes a name for a typedef of the kernel if it ends in _t,
 * or if the checker has found it to be one. */
bool parser_at_type(const struct parser *p)
{
	if (p->token.kind != T_NAME)
		return false;

	const char *name = p->token.text;
	size_t length = strlen(name);

	return has_word(integer_words, name) || has_word(tag_words, name) || find_alias(p, name) ||
	       type_builtin(name) || has_word(other_words, name) ||
	       (p->kernel_typedefs && hash_find_text(p->kernel_typedefs, name)) ||
	       (length > 2 && streq(name + length - 2, "_t"));
}

static bool starts_only_an_operand(const struct parser *p, const char *at)
{
	struct token t = lex(p->arena, at);

	if (t.kind == T_INCREMENT || t.kind == T_DECREMENT)
		return lex(p->arena, t.end).kind == T_NAME;
	return t.kind == T_NAME || t.kind == T_NUMBER || t.kind == T_MACRO || t.kind == '(' ||
	       t.kind == '~' || t.kind == '!';
}

/* What follows the name settles it where it can: (__be16)x is a cast, and (start_t + 1) is not. */
bool parser_at_cast(const struct parser *p)
{
	if (p->token.kind != T_NAME)
		return false;

	struct token next = lex(p->arena, p->token.end);

	if (next.kind == ')')
		return parser_at_type(p) || starts_only_an_operand(p, next.end);
	if (next.kind != '*')
		return next.kind == T_NAME && parser_at_type(p);
	while (next.kind == '*')
		next = lex(p->arena, next.end);
	return next.kind == ')' || (next.kind == T_NAME && has_word("const volatile", next.text));
}

static void skip_qualifiers(struct parser *p)
{
	while (parser_accept_word(p, "const") || parser_accept_word(p, "volatile"))
		continue;
}

/* The words of an integer type may come in any order, but only in C's combinations. */
static const char *integer_type(struct parser *p, struct place at, const char *word)
{
	unsigned signs = 0, ints = 0, chars = 0, shorts = 0, longs = 0;

	for (const char *words = word;; words = arena_printf(p->arena, "%s %s", words, word)) {
		signs += has_word("signed unsigned", word);
		ints += streq(word, "int");
		chars += streq(word, "char");
		shorts += streq(word, "short");
		longs += streq(word, "long");
		if (signs > 1 || ints + chars > 1 || longs > 2 || chars + shorts + (longs > 0) > 1)
			trap_fail(&p->trap, at, "'%s' is no type, as its words conflict; drop one",
				  words);
		skip_qualifiers(p);
		if (parser_accept_word(p, "double"))
			return "double";
		if (p->token.kind != T_NAME || !has_word(integer_words, p->token.text))
			return words;
		word = parser_next(p).text;
	}
}

/* type: (integer-word... | tag name | name) '*'... */
struct type_name parse_type(struct parser *p)
{
	struct type_name t = { .place = parser_here(p) };

	skip_qualifiers(p);
	t.base = parser_expect(p, T_NAME, "a type").text;
	if (has_word(tag_words, t.base)) {
		t.base = arena_printf(p->arena, "%s %s", t.base,
				      parser_expect(p, T_NAME, "the name of a kernel type").text);
	} else if (has_word(integer_words, t.base)) {
		t.base = integer_type(p, t.place, t.base);
	}

	const struct type_name *alias = find_alias(p, t.base);

	if (alias)
		t = (struct type_name){ t.place, alias->base, alias->stars };
	for (skip_qualifiers(p); parser_accept(p, '*'); skip_qualifiers(p))
		if (++t.stars > MAX_NESTING)
			trap_fail(&p->trap, t.place, "this type has too many stars");
	return t;
}

static void add_alias(struct parser *p, struct place at, const char *name, struct type_name type)
{
	const struct type_name *known = find_alias(p, name);

	if (known && (!streq(known->base, type.base) || known->stars != type.stars))
		trap_fail(&p->trap, at, "%s is another type already; rename one", name);

	struct type_name *kept = arena_new(p->arena, struct type_name);

	*kept = type;
	hash_insert_text(&p->aliases, name, kept);
}

bool parser_at_definition(const struct parser *p, const char *word)
{
	struct token next = lex(p->arena, p->token.end);

	return p->token.kind == T_NAME && streq(p->token.text, word) &&
	       (next.kind == T_NAME ? lex(p->arena, next.end) : next).kind == '{';
}

/* enumeration: 'enum' name? '{' (name ('=' conditional)? ','?)... '}'. Each becomes an inline. */
static struct type_name enumeration(struct parser *p, struct decl *d)
{
	struct type_name type = { parser_here(p), "int" };
	struct node *base = parser_int(p, type.place, 0);
	uint64_t count = 0;

	parser_next(p);
	if (p->token.kind == T_NAME)
		add_alias(p, type.place, arena_printf(p->arena, "enum %s", parser_next(p).text),
			  type);
	parser_next(p);
	do {
		struct decl *one = parser_child(p, d, DECL_INLINE);

		one->type = type;
		one->flags = INLINE_OF_ENUM;
		one->name = parser_expect(p, T_NAME, "the name of a constant").text;
		if (parser_accept(p, '=')) {
			base = parse_conditional(p);
			count = 0;
		}
		one->value =
			parser_node(p, (struct node){ N_BINARY, one->place, .op = '+', .a = base,
						      .b = parser_int(p, one->place, count++) });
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
