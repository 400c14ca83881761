/* The slab provider has no hooks: user space fires its probe. */
#include "bpf/provider.h"

DW_PROVIDER();
