/* fbt: the entry and return of the kernel's functions. */
#include "provider/copied.bpf.h"

DW_PROVIDER();
