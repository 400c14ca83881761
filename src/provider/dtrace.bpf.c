/* The dtrace and profile providers have no hooks: user space fires their probes. */
#include "bpf/provider.h"

DW_PROVIDER();
