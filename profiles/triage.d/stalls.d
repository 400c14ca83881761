/*
 * Threads that are held up for memory, or by a limit on their I/O. The times
 * come from samples, so a finding needs several.
 */

inline int is_stalled[int64_t total, int64_t samples, int64_t share] =
	samples >= 8 && total >= 500 * MS && total >= share;

finding thrashing of memory =
    fact:::stall /cause == "refault" || cause == "swap"/ {
	each cgroup = cgroup;
	column pid = pid, execname = execname, limit = limit, size = size;
	column swaps = cause == "swap", paged_in = avg(paged_in);
	column filler = filler, filler_pid = filler_pid;
	column total = sum(ns), samples = sum(samples);
	example filler_size = max(filler_size);
	needs is_stalled[total, samples, watched / 5];
	harm total;
	summary "Thrashing: {execname}[{pid}]";
	summary /others/ " and {others} more";
	summary " waited {total:time} for evicted pages";
	evidence "the working set does not fit in {limit} ({size:size}): "
		"{paged_in:size}/s come back from ";
	evidence /swaps/ "swap";
	evidence /!swaps/ "files";
	evidence /filler_pid > 0/ "; {filler}[{filler_pid}] has "
		"{filler_size:size}";
	effect "{execname}[{pid}] had waited {total:time} for evicted pages";
	culprit filler, filler_pid /filler_pid > 0/;
	next "memory";
	explains memory_stall /cgroup == cause.cgroup/;
	explains io_limit, slow_disk, read_flood, slow_call, stuck
		/pid == cause.pid/;
	explains lock_wait, blocked /holder_pid == cause.pid/;
	explains stalled /culprit_pid == cause.pid/;
}

/*
 * Whoever streams through files in a full cgroup reclaims all the time, at
 * little cost. It is trouble only if there is little left to reclaim.
 */
inline int is_shortage = cause == "high" || cause == "compaction" ||
	(cause == "reclaim" && room < size / 4);
inline string lost_how[string cause] = cause == "high" ? "to throttling" :
	cause == "reclaim" ? "in direct reclaim" : "in compaction";

finding memory_stall of memory = fact:::stall /is_shortage/ {
	each cgroup = cgroup, kind = cause;
	column pid = pid, execname = execname, limit = limit, size = size;
	column how = lost_how[cause], filler = filler, filler_pid = filler_pid;
	column total = sum(ns), samples = sum(samples);
	example filler_size = max(filler_size);
	needs is_stalled[total, samples, watched / 5];
	harm total;
	summary "Short of memory: {execname}[{pid}]";
	summary /others/ " and {others} more";
	summary " lost {total:time} {how}";
	evidence /kind == "compaction"/ "free memory is too fragmented for "
		"huge pages or large buffers";
	evidence /kind != "compaction"/ "at {limit} ({size:size})";
	evidence /filler_pid > 0/ "; {filler}[{filler_pid}] has "
		"{filler_size:size}";
	effect "{execname}[{pid}] had waited {total:time} for memory";
	culprit filler, filler_pid /filler_pid > 0/;
	next "memory";
	explains slow_call, stuck /pid == cause.pid/;
	explains lock_wait, blocked /holder_pid == cause.pid/;
	explains stalled /culprit_pid == cause.pid/;
	explains leak, cgroup_growth
		/limit == cause.limit && pid == cause.filler_pid/;
}

finding io_limit of io-slow = fact:::stall /cause == "io-limit"/ {
	each cgroup = cgroup, disk = disk;
	column pid = pid, execname = execname, limit = limit;
	column total = sum(ns), samples = sum(samples);
	needs is_stalled[total, samples, watched / 10];
	harm total;
	summary "I/O limit: {execname}[{pid}]";
	summary /others/ " and {others} more";
	summary " waited {total:time} for the limit of ";
	summary /cgroup != ""/ "cgroup {cgroup}";
	summary /cgroup == ""/ "a cgroup";
	summary " on {disk}";
	evidence "the requests were held back before they reached the disk";
	evidence /limit != ""/ ", by {limit}";
	effect "its reads were held back by the I/O limit of cgroup {cgroup}";
	next "slow --min 50ms -k {execname}";
	explains slow_call, stuck /pid == cause.pid/;
	explains lock_wait, blocked /holder_pid == cause.pid/;
	explains stalled /culprit_pid == cause.pid/;
}
