/* interrupt.h - the C half of bpf/interrupt.h. */
#pragma once

#include "load/provider.h"

/* Call it from `choose`. Returns -1, with a message, on a kernel where the hooks could not tell. */
int interrupt_configure(struct hooks *h, struct diag *d);
