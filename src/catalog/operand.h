/* operand.h - turns what the user typed for a probe into a description, by FreeBSD's rules. */
#pragma once

#include "catalog/catalog.h"

/* A word with a colon is a description already. A bare one goes into `part`, or into the part in
 * which most probes have it. A function with only an entry and a return gets `edge` for its name.
 * Returns NULL with a message if nothing matches. */
const char *operand_resolve(struct catalog *c, const char *word, enum probe_part part,
			    const char *edge, struct diag *d);
