/* Threads that wait for each other. A standing wait is timed at each scan. */

inline int is_long = sleep_ns >= SECOND;
inline string holder_name = sleep_holder ? sleep_holder->execname : "";

fact cycle = scan:::waiting /is_long && sleep_holder && sleep_cycle != ""/ {
	column execname = execname, pid = pid, cycle = sleep_cycle;
	column call = sleep_call, object = sleep_object;
	column lock = hold_name[sleep_hold];
	column holder = holder_name, holder_pid = sleep_holder->pid;
	column is_own = sleep_holder->tid == tid, waited = max(sleep_ns);
}

finding deadlock of hang-now = fact:::cycle {
	each pid = pid;
	column execname = execname, cycle = cycle, call = call;
	column object = object, on_lock = lock != "child";
	column holder = holder, holder_pid = holder_pid;
	column lock = lock, is_own = is_own, waited = max(waited);
	needs waited >= SECOND;
	harm FAILURE / 2 + on_lock;
	summary /holder_pid != pid/ "Deadlock: {execname}[{pid}] and "
		"{holder}[{holder_pid}] wait for each other";
	summary /holder_pid == pid && !is_own/ "Deadlock: threads of "
		"{execname}[{pid}] wait for each other";
	summary /holder_pid == pid && is_own/ "Deadlock: {execname}[{pid}] "
		"waits for a {lock} that it holds itself";
	evidence "{waited:time} in {call}(2) on {object}; the cycle is {cycle}";
	culprit holder, holder_pid /holder_pid > 0/;
	next "hang-now -p {pid}";
	explains deadlock, blocked
		/holder_pid == cause.pid || pid == cause.pid/;
	explains stalled, standoff /link_pid == cause.pid/;
}
