/* The declarations of a report: its topics, and the rules for its findings. */
#include "d/syntax/parser.h"

/* report: interval '{' ('topic' word words ';')... '}' */
void parse_report(struct parser *p, struct decl *d)
{
	parse_interval(p, d);
	parser_expect(p, '{', "'{' and the topics");
	while (!parser_accept(p, '}')) {
		struct decl *topic = parser_child(p, d, DECL_TOPIC);

		if (!parser_accept_word(p, "topic"))
			parser_unexpected(p, "'topic' or '}'");
		topic->name = parse_raw_word(p, "the profile that answers the question");
		parse_words(p, topic);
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

/* part: ('needs' | 'harm' | 'measure') expression
 *     | ('summary' | 'evidence' | 'effect' | 'next') predicate words
 *     | 'explains' name (',' name)... predicate */
static void part(struct parser *p, struct decl *d)
{
	if (p->token.kind != T_NAME ||
	    !has_word("needs harm measure summary evidence effect next explains", p->token.text))
		parser_unexpected(p,
				  "each, column, example, measure, needs, harm, summary, evidence, "
				  "effect, next, explains or '}'");
	d->name = parser_next(p).text;
	if (has_word("needs harm measure", d->name)) {
		d->value = parse_expression(p);
		return;
	}
	if (streq(d->name, "explains"))
		parse_probes(p, d);
	parse_predicate(p, d);
	if (!d->probes.count)
		parse_words(p, d);
}

/* finding: name 'of' word '=' probes predicate '{' (item ';')... '}'
 * item: ('each' | 'column' | 'example') columns | part */
void parse_finding(struct parser *p, struct decl *d)
{
	d->name = parser_expect(p, T_NAME, "the name of the finding").text;
	if (!parser_accept_word(p, "of"))
		parser_unexpected(p, "'of' and one of the report's topics");
	d->words = parse_raw_word(p, "one of the report's topics");
	parser_expect(p, '=', "'=' and the probes");
	parse_probes(p, d);
	parse_predicate(p, d);
	parser_expect(p, '{', "'{' and the columns");
	while (!parser_accept(p, '}')) {
		if (parser_accept_word(p, "each"))
			columns(p, d, COLUMN_EACH);
		else if (parser_accept_word(p, "example"))
			columns(p, d, COLUMN_EXAMPLE);
		else if (parser_accept_word(p, "column"))
			columns(p, d, 0);
		else
			part(p, parser_child(p, d, DECL_PART));
		parser_expect(p, ';', "';'");
	}
}
