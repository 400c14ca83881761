/* function.h - D's functions. A new one is a row in a table, and mostly a routine in BPF C. */
#pragma once

#include "d/type.h"

struct checker;

/* What a hook has recorded for a deferred function, whose text is made in user space. */
struct deferred_value {
	uint64_t number;
	const char *text;
	unsigned depth; /* that of its type; for FUNCTION_NAMES_USER_CODE, which frame */
};

#define MAX_PARAMETERS 4

enum function_trait {
	FUNCTION_RECORDS = 1,	  /* an action that adds to its clause's record */
	FUNCTION_DESTRUCTIVE = 2, /* an action that needs -w */
	FUNCTION_CONTROLS = 4,	  /* any other action */
	FUNCTION_ACTION = 7,	  /* an action has no value, and is a statement of its own */
	FUNCTION_READS_USER = 8,  /* see READS_USER_MEMORY */
	FUNCTION_READS_PARENT = 16,
	FUNCTION_NUMERIC = 32,	       /* a deferred function whose text is a number in decimal */
	FUNCTION_NAMES_USER_CODE = 64, /* one that takes the id of a stack, for a frame of it */
};

/* A table of them ends with a zeroed row. */
struct function {
	const char *name;

	/* A letter for each parameter: s string, i integer or address, p party, d a stack's depth.
	 * Those after a bar may be left out, and get their default; a party's is the actor. */
	const char *parameters;

	/* A type as D spells it. For a deferred function NULL, unless its routine returns a number
	 * that stands for the text. */
	const char *result;

	/* The routine, and a letter for each of its arguments: a digit for that parameter, o for
	 * where a string or bytes go, f for the struct dw_fire, c for the hook's context, t for
	 * the task that it gave, k for the address of program.code_bounds. A digit beyond the
	 * parameters stands for its default. */
	const char *routine, *operands;

	int64_t defaults[MAX_PARAMETERS];
	uint32_t size; /* the most that the routine puts at o; 0 for the longest string */

	/* What a result below 0 means, if anything. DW_FAULT_ADDRESS blames the first value that
	 * the routine is given, and DW_FAULT_RANGE the last. */
	uint8_t fault;

	bool is_for_rules; /* its routine is one of d/evaluate.c, and no hook has it */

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
