/* fbt: the entry and return of the kernel's functions. */
#include "hook/copied.bpf.h"

DW_PROVIDER();
