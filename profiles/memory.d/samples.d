/* What memory is used for. The counts are those since the sample before. */

fact machine_sample = usage:::machine {
	column limit = memory_limit, used = memory_used, held = memory_held;
	column heap = memory_heap, cache = memory_cache, shared = memory_shared;
	column kernel = memory_kernel, tables = memory_tables;
	column swapped = memory_swapped, swap_room = memory_swap_room;
	column refaulted = memory_refaulted, swapped_in = memory_swapped_in;
	column swapped_out = memory_swapped_out, stalled = memory_stalled_ns;
	column shortages = memory_shortages, compactions = memory_compactions;
}

fact cgroup_sample = usage:::cgroup {
	column cgroup = memory_cgroup, limit = memory_limit, high = memory_high;
	column used = memory_used, held = memory_held, heap = memory_heap;
	column cache = memory_cache, shared = memory_shared;
	column kernel = memory_kernel, tables = memory_tables;
	column swapped = memory_swapped, swapped_in = memory_swapped_in;
	column refaulted = memory_refaulted, shortages = memory_shortages;
	column stalled = memory_stalled_ns;
}
