/* Kernel memory that the kernel cannot take back. Filters do not apply. */

finding slab_growth of dtmalloc-top = fact:::slab {
	each cache = cache;
	column grown = sum(change), size = max(size), merged = merged;
	column allocator = allocator, allocator_pid = allocator_pid;
	needs grown >= 16 << 20 && grown >= (watched / SECOND) << 18;
	/* The first sample of a growth cannot name anyone yet. */
	harm grown + (allocator_pid ? 100 * MS : 0);
	summary "Kernel memory: {cache}";
	summary /merged/ " or a cache merged with it";
	summary " grew by {grown:size}, to {size:size}";
	evidence "on the whole machine, and the kernel cannot reclaim it";
	evidence /allocator_pid/
		"; {allocator}[{allocator_pid}] allocates most of it";
	culprit allocator, allocator_pid /allocator_pid/;
	next "dtmalloc-top";
}
