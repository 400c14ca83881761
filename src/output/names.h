/* names.h - what user space looks up to make a record readable, and remembers. */
#pragma once

#include "base/buf.h"
#include "base/hash.h"
#include "bpf/abi.h"
#include "output/containers.h"

/* Start with a zeroed one, and set the first three. */
struct names {
	bool (*kept_args)(void *context, const struct dw_image *image, struct dw_args *out);
	void *context;
	uint32_t max_args;
	struct hash known; /* command lines, by struct dw_image */
	struct containers containers;
};

/* The command line, not escaped; or "[name]". Valid until the next call. */
const char *names_args(struct names *n, const struct dw_who *who);
void names_free(struct names *n);
