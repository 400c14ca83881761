/* signature.h - probes made from the kernel's type information, for sdt and fbt. */
#pragma once

#include "catalog/catalog.h"

/* A named type: a function, or the typedef of a tracepoint. It is the `detail` of its probes. */
struct signature {
	struct kernel_module *module; /* NULL for the kernel itself */
	const struct btf *btf;
	const char *module_name, *name;
	uint32_t id;
	unsigned words; /* that the arguments take in a hook's context */
};

/* Calls `offer` with each type of a kind whose name has the prefix, which is taken off. It leaves
 * out the modules that the pattern does. */
int signature_each(struct listing *l, unsigned kind, const char *prefix,
		   void (*offer)(struct listing *l, const struct signature *s), struct diag *d);

/* The kernel attaches to no such function. */
bool signature_is_variadic(const struct signature *s);

/* Fills in the values, types and detail of what listing_offer() has returned, if anything. */
void signature_complete(struct listing *l, const struct signature *s, struct probe *p);

/* For `choose`: a clone of the hook for each probe. */
int signature_use_all(struct hooks *h, struct diag *d);
