/* variable.h - what the checker learns of variables and tables, for the generator. */
#pragma once

#include "d/taint.h"
#include "d/type.h"

struct variable {
	const char *name;
	enum scope scope;
	const struct type *type;       /* NULL until an assignment has shown it */
	VEC(const struct type *) keys; /* each NULL until a use has shown it */
	bool is_counted;	       /* somewhere it is cleared or updated */
	bool is_addressed;	       /* a pointer may lead into it */
	bool is_declared;
	bool stays_unsigned; /* its first assignment has made it an unsigned long */
	struct taint taint;
	const struct class *last_class; /* of a this-> variable: the last to list it as a local */
	bool is_scratch; /* room in the frame for a field's value, which needs no clearing */
	bool is_atomic;	 /* it is updated as a 64-bit word, so it is narrowed when it is read */
	bool lacks_task_storage; /* a self-> variable, used at a probe that has no task */

	/* Set by the generator. */
	size_t map;
	int64_t offset;
	const struct class *placed_for; /* of a this-> variable: the class that `offset` is for */
	unsigned reads;			/* of a field: it is kept only for a second one */
};

/* Strings for a run of numbers. */
struct table {
	int64_t first;
	size_t count;
	const char **texts; /* NULL or empty where there is none */
	size_t offset;
};
