/* Kernel memory that the kernel cannot take back. Filters do not apply. */

fact slab = slab:::sample /!slab_reclaimable/ {
	column cache = slab_name, change = slab_change, size = slab_size;
	column merged = slab_merged;
}

finding slab_growth of dtmalloc-top = fact:::slab {
	each cache = cache;
	column grown = sum(change), size = max(size), merged = merged;
	needs grown >= 16 << 20 && grown >= (watched / SECOND) << 18;
	harm grown;
	summary "Kernel memory: {cache}";
	summary /merged/ " or a cache merged with it";
	summary " grew by {grown:size}, to {size:size}";
	evidence "on the whole machine, and the kernel cannot reclaim it";
	next "dtmalloc-top";
}
