/* evaluate.h - works out a typed expression in user space, for the rules of a report.
 *
 * It gives the value that the generated code would: the checker has made every conversion explicit,
 * and the arithmetic is that of fold(). */
#pragma once

#include "d/type.h"

/* Text, or a number where the text is NULL. */
struct term_value {
	const char *text;
	int64_t number;
};

struct evaluation {
	const struct term_value *row, *cause; /* what N_COLUMN reads, without and with `op` */
	const struct node *fault; /* set at a division by zero, which voids the result */
	struct arena *texts;	  /* for those that functions make */
};

/* Whether evaluate() knows this node; those below it have to be asked too. */
bool can_evaluate(const struct node *n);

struct term_value evaluate(const struct node *n, struct evaluation *e);
