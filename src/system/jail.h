/* jail.h - turns what was given to -j into something that the kernel can test. */
#pragma once

#include "base/diag.h"
#include "bpf/abi.h"

/* For a namespace, `held` gets a descriptor to keep open, or the number could pass to another. */
int jail_find(const char *name, struct dw_jail *out, int *held, struct diag *d);
