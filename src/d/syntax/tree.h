/* tree.h - the syntax tree, and the typed tree that the checker makes of it.
 *
 * The syntax tree is never changed. The checker copies it once for each class of probes, since the
 * same text can mean different things at different probes. */
#pragma once

#include "d/syntax/lex.h"

enum scope {
	SCOPE_GLOBAL,
	SCOPE_SELF,
	SCOPE_THIS
};

/* A type as it was written: "unsigned long" and 0, or "struct file" and 1. In an array or a
 * function, `of` takes the place of `base`, and the stars still apply last. */
struct type_name {
	struct place place;
	const char *base;
	unsigned stars;
	const struct type_name *of; /* its elements or its result */
	const struct node *length;  /* NULL for [] */
	bool is_function;
};

enum node_kind {
	/* In both trees. */
	N_NUMBER,
	N_STRING, /* text */
	N_UNARY,  /* op a */
	N_BINARY, /* a op b */
	N_CHOICE, /* a ? b : c */
	N_ASSIGN, /* a = b, or a op= b. Typed, one with `op` is atomic; another yields c if set. */
	N_CAST,	  /* (type_name)a */
	N_COMMA,  /* a, b */
	N_BLOCK,  /* the statements of `list` */
	N_IF,	  /* if a, the statements of `list`; else the N_BLOCK c, if there is one */
	N_XLATE,  /* xlate <type_name> (a). Typed, `translator` has the members' values. */

	/* From the parser only. */
	N_NAME,	       /* text, in scope */
	N_MACRO,       /* $text */
	N_INDEX,       /* a[list] */
	N_MEMBER,      /* a->text or a.text */
	N_CALL,	       /* text(list) */
	N_AGGREGATION, /* text, with its @ */
	N_SIZEOF,      /* of a, or else of type_name */
	N_OFFSETOF,    /* of member text in type_name */
	N_KERNEL,      /* type_name->base`text, where the module may be "" */

	/* From the checker only. */
	N_VARIABLE, /* variable[list] */
	N_FIELD,    /* a, a string that is kept in variable once computed */
	N_LET, /* b, in which each N_TEMPORARY with the same `number` is what a was beforehand */
	N_TEMPORARY, /* see N_LET */
	N_FIRE,	     /* the member of struct dw_fire at offset `number` */
	N_CLOCK,     /* the time of this firing */
	N_HELPER,    /* the result of BPF helper `number`, which takes nothing or the N_HELPER a */
	N_ROUTINE,   /* text(list), in BPF C */
	N_OPERAND,   /* for a routine: `op` is an enum operand that is no value */
	N_LOAD,	   /* what is at kernel address a; with `number`, an array whose index is checked */
	N_PART,	   /* what is b bytes into the N_VARIABLE a, a structure or an array */
	N_BITS,	   /* `op` bits of the word a, from bit `number` up; signed if `op` is negative */
	N_ADDRESS, /* of the string a */
	N_ALLOCA,  /* a bytes of scratch, up to `number`: zeroes, or those at user address b */
	N_COPY,	   /* c bytes from b into the scratch at a, by BPF helper `op` */
	N_SPECULATION, /* does the enum speculation_step `op` to speculation a */
	N_TABLE,       /* table[a], or else b */
	N_ACTION,      /* sends `list` as action `number` */
	N_CLAUSE,      /* runs `list` as clause `number`, with a record of its own */
	N_UPDATE,      /* adds to aggregation `number`: `list` is the keys, then the values */
	N_BOUNDED,     /* a, which faults unless it is an index below `number` */
	N_COLUMN, /* in a rule: value `number` of its fact or row, or of its cause if `op` is set */
	N_RAISE,  /* calls a, and faults unless that gives 0 */
};

typedef VEC(struct node *) nodes;

struct node {
	enum node_kind kind;
	struct place place;
	unsigned depth; /* parsed, of the deepest branch; typed, the number of all nodes below */
	int op;
	bool postfix;
	bool is_parenthesized; /* parsed: a name alone in parentheses, so perhaps a cast */
	bool has_effect;       /* typed: computing it twice is not the same as computing it once */
	bool is_traced;	       /* typed: a string or table whose text the traced system chose */
	uint8_t fault;	       /* as in struct routine */
	uint8_t traits;	       /* of an N_ROUTINE: enum routine_trait */
	enum scope scope;
	uint64_t number;
	const char *text;
	struct node *a, *b, *c;
	nodes list;
	const struct type_name *type_name;
	const struct type *type;
	struct variable *variable;
	struct table *table;
	const struct decl *translator;
};

/* Whether any node of the tree satisfies `test`. The tree may be NULL. */
bool tree_has(const struct node *n, bool (*test)(const struct node *));

/* Visits each node, after those below it. */
void tree_walk(const struct node *n, void (*visit)(const struct node *, void *), void *context);

static inline unsigned tree_depth(const struct node *n)
{
	return n ? n->depth : 0;
}

static inline bool is_and(const struct node *n)
{
	return n->kind == N_BINARY && n->op == T_AND;
}

/* The operand that a subscript applies to, as x in x[i]; any other node as it is. */
static inline const struct node *without_index(const struct node *n)
{
	return n->kind == N_INDEX ? n->a : n;
}

enum decl_kind {
	DECL_CLAUSE,	 /* probes /test/ { body } */
	DECL_OPTION,	 /* #pragma D option name=words */
	DECL_GROUP,	 /* a declaration as in C. Its children are of the next five kinds. */
	DECL_VARIABLE,	 /* scope type name[parameters]; or a member, type name : value */
	DECL_EXTERN,	 /* extern type name */
	DECL_TYPEDEF,	 /* typedef type name; without a name, as in "struct tag;" */
	DECL_RECORD,	 /* "struct tag" or "union tag" { children } */
	DECL_ENUM,	 /* "enum tag" { children }, which are inlines */
	DECL_TRANSLATOR, /* translator type < parameters > { children }, each name = value */
	DECL_INLINE,  /* inline type name[parameters] = value; or = { entries, default: value }; */
	DECL_PROFILE, /* profile name; */
	DECL_FIELD,   /* field name on probes "words" = value; */
	DECL_PROCESS, /* process name on probes "words" = value; */
	DECL_EVENT,   /* event probes /test/; */
	DECL_DETAILS, /* details probes /test/ { body } */
	DECL_TABLE,   /* table "words" every number flags { children } */
	DECL_COLUMN,  /* column name "words" number flags = value; */
	DECL_NOTE,    /* note "words"; */
	DECL_REPORT,  /* report every number { children } */
	DECL_TOPIC,   /* topic name "words"; */
	DECL_FACT,    /* fact name of words = probes /test/ { children } */
	DECL_CONTEXT, /* context name = probes /test/ { children } */
	DECL_FINDING, /* finding name of words = probes /test/ { children } */
	DECL_SECTION, /* section name = probes /test/ { children } */
	DECL_STACKS,  /* stacks name = probes /test/ { children } */
	DECL_PART,    /* of a finding: name value; name /test/ "words"; name probes /test/; */

	/* These guide the composer, and mean nothing to the compiler. */
	DECL_QUESTION, /* question "words"; */
	DECL_HEADLINE, /* headline number name "words"; */
	DECL_EXAMPLE,  /* example "words"; */
	DECL_NAME,     /* name name "words" = probes /test/; */
	DECL_INCLUDE,  /* include "words"; */
	DECL_KNOB,     /* knob name = words bounds value; */
	DECL_TEST,     /* test /test/; */
	DECL_WHEN,     /* when probes { children }, where the probes are invocation names */
};

enum decl_flag {
	TABLE_AFRESH = 1,
	COLUMN_SORTED = 2,
	COLUMN_RISING = 4,
	COLUMN_EACH = 8,
	COLUMN_EXAMPLE = 16, /* a summary that is not added up over a finding's rows */
	COLUMN_PARTY = 32,   /* added to a fact that is recorded: see with_parties() */
	COLUMN_LET = 64,     /* worked out from the other columns of its row */
	INLINE_OF_ENUM = 1 << 15,
	INLINE_WEAK = 1 << 16,	 /* of the library: a script's variable of this name hides it */
	INLINE_CALLED = 1 << 17, /* its parameters are in parentheses, like a function's */
};

struct span {
	const char *start, *end;
};

/* One probe description, such as syscall::read:entry. */
struct description {
	struct place place;
	const char *text;
};

struct parameter {
	struct type_name type;
	const char *name; /* NULL in a variable's declaration */
};

struct entry {
	struct node *key, *value;
};

typedef VEC(struct decl *) decls;
typedef VEC(struct description) descriptions;

struct decl {
	enum decl_kind kind;
	struct place place;
	const char *name, *words;
	descriptions probes;
	struct node *test, *value;
	nodes body;
	bool is_table;
	uint64_t number; /* a table's nanoseconds between redraws; a column's least width */
	unsigned flags;
	enum scope scope;
	struct type_name type;
	VEC(struct parameter) parameters;
	VEC(struct entry) entries;
	decls children;
	struct span text, test_text, value_text;
};

/* A knob's `words` are its default and its unit, as in "100 ms". */
static inline const char *knob_unit(const struct decl *knob)
{
	return strchr(knob->words, ' ') + 1;
}

static inline bool decl_is_rule(const struct decl *d)
{
	return d->kind == DECL_FINDING || d->kind == DECL_CONTEXT || d->kind == DECL_SECTION ||
	       d->kind == DECL_STACKS;
}
