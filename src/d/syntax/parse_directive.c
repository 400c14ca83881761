/* Lines that start with '#'. */
#include "d/syntax/parser.h"

#include "base/typed.h"

/* A value reaches to the end of its line or to a comment, less the blanks before that. */
static size_t option_value_length(const char *value)
{
	const char *end = value;

	for (const char *at = value; *at && *at != '\n';) {
		const char *next = lex_skip_blanks(at);

		if (next == at)
			end = ++next;
		else if (starts_with(next, "/*") || starts_with(next, "//"))
			break;
		at = next;
	}
	return (size_t)(end - value);
}

/* option: name ('=' (string | the rest of the line))? */
static void option(struct parser *p, struct decl *d)
{
	d->name = parser_expect(p, T_NAME, "the name of an option").text;

	const char *value = lex_skip_blanks(p->taken);

	if (*value != '=')
		return;
	value = lex_skip_blanks(value + 1);
	if (lookalike_at(value)) {
		parser_seek(p, value);
		parser_unexpected(p, "a value");
	}

	size_t length = option_value_length(value);

	parser_seek(p, *value == '"' ? value : value + length);
	d->words = *value == '"'
			   ? parser_expect(p, T_STRING, "a string").text
			   : with_plain_spaces(p->arena, arena_strndup(p->arena, value, length));
}

/* The next word of the line that ends at `end`, or "". */
static const char *next_word(struct parser *p, const char *end)
{
	return p->token.kind == T_NAME && p->token.start < end ? parser_next(p).text : "";
}

/* As in C, a pragma that is not for this compiler is skipped, unless it looks like a mistyped
 * option. So are those of DTrace's that say nothing about what a script does. */
void parse_directive(struct parser *p, decls *out)
{
	struct place at = parser_here(p);
	const char *end = at.at + strcspn(at.at, "\n");

	parser_next(p);

	bool is_empty = p->token.start >= end || p->token.kind == T_NUMBER;
	const char *word = next_word(p, end);
	bool is_pragma = streq(word, "pragma");

	word = is_pragma ? next_word(p, end) : word;

	bool is_ours = is_pragma && streq(word, "D");

	word = is_ours ? next_word(p, end) : word;
	if (is_ours && streq(word, "option")) {
		struct decl *d = arena_new(p->arena, struct decl);

		*d = (struct decl){ DECL_OPTION, at };
		option(p, d);
		d->text = (struct span){ at.at, p->taken };
		vec_push(p->arena, out, d);
		return;
	}
	if (streq(word, "error"))
		trap_fail(&p->trap, at, "the script stops itself here");
	if (!is_pragma && !is_empty && !has_word("ident line", word))
		trap_fail(&p->trap, at, "this needs the C preprocessor; run it with -C");
	if (is_ours ? !has_word("attributes binding depends_on ident line", word)
		    : is_pragma && memmem(at.at, (size_t)(end - at.at), "option", strlen("option")))
		trap_fail(&p->trap, at, "unknown pragma; write '#pragma D option NAME'");
	parser_seek(p, end);
}
