/* fold.h - arithmetic on constants. It must agree with the generated code, also where C leaves the
 * result open: a shift takes its count modulo the width, and an overflow wraps. */
#pragma once

#include "d/type.h"

/* The value of `a op b`, both of type `t`, before type_wrap(). False for a division by zero. */
bool fold(int op, const struct type *t, uint64_t a, uint64_t b, uint64_t *result);

bool is_comparison(int op);
