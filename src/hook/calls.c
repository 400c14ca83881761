#include "hook/calls.h"

const struct probe_value call_values[] = {
	{ "callname", "string", FROM_ROUTINE, 0, "dw_call_name" },
	{ "callclass", "uint64_t", FROM_ROUTINE, 0, "dw_call_class" },
	{ "callpath", "string", FROM_ROUTINE, 0, "dw_call_path" },
	{ "callpath2", "string", FROM_ROUTINE, 1, "dw_call_path" },
	{ "callhaspath", "int", FROM_ROUTINE, 0, "dw_call_has_path" },
	{ "callhaspath2", "int", FROM_ROUTINE, 1, "dw_call_has_path" },
	{ "callcompat", "int", FROM_ROUTINE, 0, "dw_call_is_compat" },
	{ "callarg0", "long", FROM_ROUTINE, 0, "dw_call_arg" },
	{ "callarg1", "long", FROM_ROUTINE, 1, "dw_call_arg" },
	{ "callarg2", "long", FROM_ROUTINE, 2, "dw_call_arg" },
	{ "callarg3", "long", FROM_ROUTINE, 3, "dw_call_arg" },
	{ "callarg4", "long", FROM_ROUTINE, 4, "dw_call_arg" },
	{ "callarg5", "long", FROM_ROUTINE, 5, "dw_call_arg" },
	{ 0 },
};

void calls_configure(struct hooks *h, bool sees_exec_return)
{
	hooks_configure(h, "dw_calls", calls_table(), sizeof(struct dw_calls));
	if (sees_exec_return)
		hooks_use(h, "dw_on_exec_rename", 0);
}
