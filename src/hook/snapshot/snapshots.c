#include "hook/snapshot/snapshots.h"

#include "reason/table.h"

void snapshots_configure(struct hooks *h, bool sees_writes)
{
	struct dw_snapshot_settings settings = { 0 };

	if (!hooks_reads(h, "callfailure"))
		return;
	reasons_describe(&settings);
	hooks_configure(h, "dw_snapshot_settings", &settings, sizeof(settings));
	if (sees_writes)
		hooks_use(h, "dw_on_pipe_reader", 0);
}
