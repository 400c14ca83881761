/* BEGIN, END, ERROR and tick-N have no hooks: user space fires them. */
#include "bpf/provider.h"

DW_PROVIDER();
