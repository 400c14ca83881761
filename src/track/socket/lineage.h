/* lineage.h - a process with its nearest ancestors, for an event that user space fires later. */
#pragma once

#include "bpf/abi.h"

#define LINEAGE_LENGTH 12

/* As DW_USER_ANCESTRY has it. The ancestors are filled in only under -R. */
struct lineage {
	struct dw_who_node node[LINEAGE_LENGTH];
};
