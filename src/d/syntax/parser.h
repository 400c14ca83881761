/* parser.h - what the parts of the parser share. */
#pragma once

#include "base/hash.h"
#include "d/syntax/parse.h"

struct parser {
	struct arena *arena;
	struct trap trap;
	const struct source *source;
	struct token token;
	const char *taken; /* the end of the last token that was accepted */
	unsigned nesting;
	struct hash aliases;		    /* of struct type_name, from typedef and enum */
	const struct hash *kernel_typedefs; /* or NULL */
};

static inline struct place parser_here(const struct parser *p)
{
	return (struct place){ p->source, p->token.start };
}

/* parser.c. `what` completes "expected ...". */
void parser_seek(struct parser *p, const char *at);
struct token parser_next(struct parser *p);
bool parser_accept(struct parser *p, int kind);
bool parser_accept_word(struct parser *p, const char *word);
struct token parser_expect(struct parser *p, int kind, const char *what);
_Noreturn void parser_unexpected(struct parser *p, const char *what);
const char *parser_text(struct parser *p, const char *what); /* adjacent strings, joined */
struct node *parser_node(struct parser *p, struct node with);
struct node *parser_int(struct parser *p, struct place at, uint64_t value);
struct decl *parser_child(struct parser *p, struct decl *d, enum decl_kind kind);

/* parse_expression.c */
struct node *parse_expression(struct parser *p);
struct node *parse_conditional(struct parser *p);

/* parse_type.c */
bool parser_at_type(const struct parser *p);
bool parser_at_cast(const struct parser *p); /* just after its parenthesis */
struct type_name parse_type(struct parser *p);
bool parser_at_definition(const struct parser *p, const char *word); /* word name? '{' */
void parse_definition(struct parser *p, struct decl *d);
struct node *parse_offsetof(struct parser *p);

/* parse.c */
const char *parse_raw_word(struct parser *p, const char *what);
void parse_probes(struct parser *p, struct decl *d);
void parse_predicate(struct parser *p, struct decl *d);
void parse_words(struct parser *p, struct decl *d);
void parse_interval(struct parser *p, struct decl *d);

/* parse_report.c */
void parse_report(struct parser *p, struct decl *d);
void parse_rule(struct parser *p, struct decl *d);
