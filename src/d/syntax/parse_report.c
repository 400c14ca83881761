/* The declarations of a report: its topics, its facts, and the rules for its findings. */
#include "d/syntax/parser.h"

/* report: interval '{' (('topic' word words ('but' words)? | 'note' words | 'chains') ';')... '}'
 */
void parse_report(struct parser *p, struct decl *d)
{
	parse_interval(p, d);
	parser_expect(p, '{', "'{' and the topics");
	while (!parser_accept(p, '}')) {
		struct decl *topic = parser_child(p, d, DECL_TOPIC);

		if (parser_accept_word(p, "chains")) {
			topic->kind = DECL_PART;
			parser_expect(p, ';', "';'");
			continue;
		}
		if (parser_accept_word(p, "note"))
			topic->kind = DECL_NOTE;
		else if (parser_accept_word(p, "topic"))
			topic->name = parse_raw_word(p, "the profile that answers the question");
		else
			parser_unexpected(p, "'topic', 'note', 'chains' or '}'");
		parse_words(p, topic);
		if (topic->kind == DECL_TOPIC && parser_accept_word(p, "but"))
			parse_words(p, parser_child(p, topic, DECL_NOTE));
		parser_expect(p, ';', "';'");
	}
}

/* columns: name '=' conditional (',' name '=' conditional)... */
static void columns(struct parser *p, struct decl *d, unsigned flags)
{
	do {
		struct decl *column = parser_child(p, d, DECL_COLUMN);

		column->flags = flags;
		column->name = parser_expect(p, T_NAME, "the name of a column").text;
		parser_expect(p, '=', "'=' and a value");
		column->value = parse_conditional(p);
	} while (parser_accept(p, ','));
}

static void add_column_name(struct parser *p, struct decl *d, const char *what)
{
	struct node *name = arena_new(p->arena, struct node);

	*name = (struct node){ N_NAME, parser_here(p) };
	name->text = parser_expect(p, T_NAME, what).text;
	vec_push(p->arena, &d->body, name);
}

static void culprit(struct parser *p, struct decl *d)
{
	add_column_name(p, d, "the column that has the culprit's name");
	parser_expect(p, ',', "',' and the column that has its pid");
	add_column_name(p, d, "the column that has the culprit's pid");
}

/* part: ('needs' | 'harm' | 'measure' | 'limit' | 'chain') expression
 *     | 'unfiltered'
 *     | ('summary' | 'evidence' | 'effect' | 'next' | 'title') predicate words
 *     | 'under' name
 *     | 'culprit' name ',' name predicate
 *     | 'explains' name (',' name)... predicate */
static void part(struct parser *p, struct decl *d)
{
	if (p->token.kind != T_NAME ||
	    !has_word("needs harm measure summary evidence effect next culprit explains title "
		      "under limit chain unfiltered",
		      p->token.text))
		parser_unexpected(p, "each, column, example, let, measure, needs, harm, summary, "
				     "evidence, effect, next, culprit, explains, title, under, "
				     "limit, chain, unfiltered or '}'");
	d->name = parser_next(p).text;
	if (streq(d->name, "under")) {
		d->words = parser_expect(p, T_NAME, "the name of a section").text;
		return;
	}
	if (streq(d->name, "unfiltered"))
		return;
	if (has_word("needs harm measure limit chain", d->name)) {
		d->value = parse_expression(p);
		return;
	}
	if (streq(d->name, "explains"))
		parse_probes(p, d);
	if (streq(d->name, "culprit"))
		culprit(p, d);
	parse_predicate(p, d);
	if (!d->probes.count && !d->body.count)
		parse_words(p, d);
}

/* fact, finding, context, section, stacks:
 *     name ('of' word)? '=' probes predicate '{' (item ';')... '}'
 * item: ('each' | 'column' | 'example' | 'let') columns | part */
void parse_rule(struct parser *p, struct decl *d)
{
	d->name = parser_expect(p, T_NAME, "its name").text;
	if ((d->kind == DECL_FACT || d->kind == DECL_FINDING) && parser_accept_word(p, "of"))
		d->words = parse_raw_word(p, "one of the report's topics");
	else if (d->kind == DECL_FINDING)
		parser_unexpected(p, "'of' and one of the report's topics");
	parser_expect(p, '=', "'=' and the probes");
	parse_probes(p, d);
	parse_predicate(p, d);
	parser_expect(p, '{', "'{' and the columns");
	while (!parser_accept(p, '}')) {
		if (parser_accept_word(p, "each"))
			columns(p, d, COLUMN_EACH);
		else if (parser_accept_word(p, "example"))
			columns(p, d, COLUMN_EXAMPLE);
		else if (parser_accept_word(p, "let"))
			columns(p, d, COLUMN_LET);
		else if (parser_accept_word(p, "column"))
			columns(p, d, 0);
		else
			part(p, parser_child(p, d, DECL_PART));
		parser_expect(p, ';', "';'");
	}
}
