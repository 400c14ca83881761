/* taint.h - whether a value can come from the traced system, or only from the script itself. */
#pragma once

#include "base/arena.h"

/* Of a variable, an aggregation's key or a printed value. It is final only once the whole program
 * has been checked, since any later clause may assign to a variable that it is made from. */
struct taint {
	bool is_traced;
	VEC(struct taint *) copies; /* those that are made from this one */
};
