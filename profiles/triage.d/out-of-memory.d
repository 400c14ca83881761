/* The OOM killer chooses the largest process, which need not be the cause. */

finding oom_kill of proc-signal-fatal = fact:::oom {
	each execname = execname, limit = limit;
	column pid = pid, cgroup = cgroup, count = count();
	column filler = filler, filler_pid = filler_pid;
	harm DEATH + count;
	summary "Killed: {execname}[{pid}] by SIGKILL";
	evidence "by the OOM killer, ";
	evidence /cgroup != ""/ "at {limit}";
	evidence /cgroup == ""/ "as the machine is out of memory";
	evidence /count > 1/ "; {count} of this name died so";
	culprit filler, filler_pid /filler_pid > 0/;
	next "memory";
	explains oom_filler, killed, container_failed /pid == cause.pid/;
	explains thrashing, memory_stall /cgroup == cause.cgroup/;
	explains leak, cgroup_growth /limit == cause.limit &&
		(pid == cause.pid || pid == cause.filler_pid)/;
}

/* This is only ever a line under the finding above. */
finding oom_filler of proc-signal-fatal = fact:::oom {
	each pid = pid;
	column size = size, tmpfs = tmpfs, file = file, more = fillers - 1;
	column filler = filler, filler_pid = filler_pid, filled = filler_size;
	needs 0;
	harm filled + tmpfs;
	summary "Out of memory";
	effect /tmpfs/ "files in tmpfs held {tmpfs:size}";
	effect /filled/ "{filler}[{filler_pid}]";
	effect /filled && more/ " and {more} more of that name";
	effect /filled/ " had filled {filled:size}";
	effect /!filled && !tmpfs/ "no one process had much";
	effect " of its {size:size}";
	effect /file != ""/ ", and {filler}[{filler_pid}] was writing {file}";
	next "memory";
}
