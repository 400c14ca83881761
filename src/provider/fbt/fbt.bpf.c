/* fbt: the entry and return of the kernel's functions. */
#include "hook/cloned.bpf.h"

DW_PROVIDER();
