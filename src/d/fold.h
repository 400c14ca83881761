/* fold.h - arithmetic on constants. It must agree with the generated code, also where C leaves the
 * result open: a shift takes its count modulo 64, and an overflow of 64 bits wraps. */
#pragma once

#include "d/type.h"

/* The value of `a op b` in 64 bits. Of `t`, the type of both operands, only the signedness counts.
 * Returns false for a division by zero. */
bool fold(int op, const struct type *t, uint64_t a, uint64_t b, uint64_t *result);

bool is_comparison(int op);
