/* function.h - D's functions. A new one is a row in a table, and mostly a routine in BPF C. */
#pragma once

#include "d/routine.h"
#include "d/type.h"

struct checker;

/* What a hook has recorded for a deferred function, whose text is made in user space. */
struct deferred_value {
	uint64_t number;
	const char *text;
	unsigned depth; /* that of its type; for FUNCTION_NAMES_USER_CODE, which frame */
};

#define MAX_PARAMETERS 3

enum formal_kind {
	TAKES_NOTHING,
	TAKES_INTEGER,
	TAKES_ADDRESS, /* an integer or a pointer */
	TAKES_STRING,
	TAKES_PARTY,
	TAKES_DEPTH,	/* of a stack */
	TAKES_CONSTANT, /* an integer */
};

/* A parameter of a function. A party that is left out is the actor. */
struct formal {
	enum formal_kind kind;
	bool is_optional;
	int64_t otherwise;
};

enum function_trait {
	FUNCTION_RECORDS = 1,	  /* an action that adds to its clause's record */
	FUNCTION_DESTRUCTIVE = 2, /* an action that needs -w */
	FUNCTION_CONTROLS = 4,	  /* any other action */
	FUNCTION_ACTION = 7,	  /* an action has no value, and is a statement of its own */
	FUNCTION_READS_USER = 8,  /* see READS_USER_MEMORY */
	FUNCTION_READS_PARENT = 16,
	FUNCTION_NUMERIC = 32,	       /* a deferred function whose text is a number in decimal */
	FUNCTION_NAMES_USER_CODE = 64, /* one that takes the id of a stack, for a frame of it */
	FUNCTION_IS_FRAME = 128,       /* one that is numeric, and stands for such a frame */
	FUNCTION_FOR_RULES = 256,      /* its routine is one of d/evaluate.c, and no hook has it */
};

/* A table of them ends with a zeroed row. */
struct function {
	const char *name;
	struct formal parameters[MAX_PARAMETERS];

	/* A type as D spells it. For a deferred function NULL, unless its routine returns a number
	 * that stands for the text. */
	const char *result;

	struct routine routine;
	uint32_t size; /* the most that the routine puts in its window; 0 for the longest string */

	/* Checks a call in place of the above. */
	struct node *(*check)(struct checker *c, const struct node *call);

	unsigned traits; /* enum function_trait */

	/* Makes a deferred function's text, from its one argument or, if it has a routine, from the
	 * bytes that the routine wrote and counted. */
	void (*render)(struct buf *out, const struct deferred_value *value);
	/* For a stack: the same as a column of a fact, in the form of fact/frames.h. */
	void (*render_frames)(struct buf *out, const struct deferred_value *value);
	bool asks_helper; /* `render` forks: see system/subprocess.h */
};

static inline bool type_is_stack(const struct type *t)
{
	return t->deferred && t->deferred->render_frames;
}

static inline bool type_is_numeric(const struct type *t)
{
	return t->deferred && t->deferred->traits & FUNCTION_NUMERIC;
}

static inline bool type_prints_as_text(const struct type *t)
{
	return t->kind == TY_STRING || (t->kind == TY_DEFERRED && !type_is_numeric(t));
}
