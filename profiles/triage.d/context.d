/* What is notable but harms nobody, so that "No findings" is not all. */

/* Any sleep in a call that ended during the watch, idle or not. */
fact long_sleep = sched:::wakeup
    /sleep_ns >= 100 * MS && sleep_call != "" && is_chosen(subject)/ {
	column execname = subject->execname, pid = subject->pid;
	column call = sleep_call, waited = max(sleep_ns);
}

/* A report has room for the first three that apply. */

context silent_failure = fact:::failure
    /cause == "unknown" && outcome != "expected" && !may_have_spoken/ {
	each execname = execname, status = status;
	column pid = pid, count = sum(count);
	harm count;
	summary "Failed job: {execname}[{pid}] exited with status {status}";
	summary /count > 1/ " ({count} x)";
}

context expected = fact:::failure
    /outcome == "expected" && cause != "unknown" && cause != "signal"/ {
	each execname = execname, object = object;
	column pid = pid, cause = cause, call = call;
	column caller = caller, caller_pid = caller_pid, count = sum(count);
	harm count;
	summary "Shrugged off by {caller}[{caller_pid}]: {execname}[{pid}] ";
	summary /cause == "missing"/ "failed for lack of {object}";
	summary /cause == "refused"/ "failed, as it may not call {call}(2)";
	summary /cause == "error"/ "failed in {call}(2)";
	summary /cause != "missing" && object != ""/ " on {object}";
	summary /count > 1/ " ({count} x)";
}

context brief_stall = fact:::stall /is_shortage/ {
	each cgroup = cgroup, kind = cause;
	column pid = pid, execname = execname, how = lost_how[cause];
	column total = sum(ns), samples = sum(samples);
	needs samples >= 3 && total >= watched / 20 &&
		!is_stalled[total, samples, watched / 5];
	harm total;
	summary "Briefly short of memory: {execname}[{pid}]";
	summary /others/ " and {others} more";
	summary " lost {total:time} {how}";
}

context busiest = fact:::cpu_thread {
	each pid = pid, execname = execname;
	column used = sum(used), sleeps = max(sleeps);
	column count = sum(is_brief ? count : 0);
	harm used;
	summary /count <= 1/ "Busiest process: {execname}";
	summary /count <= 1 && pid/ "[{pid}]";
	summary /count > 1/ "Busiest processes: {count} short-lived {execname}";
	summary " used {used:time} of CPU";
	summary /sleeps >= 1000 && sleeps >= watched / MS/
		", between {sleeps} short waits";
}

context longest_wait = fact:::long_sleep {
	each pid = pid, call = call;
	column execname = execname, waited = max(waited);
	harm waited;
	summary "Longest wait: {execname}[{pid}] slept {waited:time} in "
		"{call}(2)";
}
