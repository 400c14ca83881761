/* What is notable but harms nobody, so that "No findings" is not all. */

fact cpu_time = scan:::ran {
	column execname = execname, pid = pid, used = sum(ran_ns);
}

/* Any sleep in a call that ended during the watch, idle or not. */
fact long_sleep = sched:::wakeup /sleep_ns >= 100 * MS && sleep_call != ""/ {
	column execname = subject->execname, pid = subject->pid;
	column call = sleep_call, waited = max(sleep_ns);
}

/* A report has room for the first three that apply. */

context silent_failure = fact:::failure
    /cause == "unknown" && outcome != "expected" && !has_spoken/ {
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

context busiest = fact:::cpu_time {
	each pid = pid;
	column execname = execname, used = sum(used);
	harm used;
	summary "Busiest process: {execname}[{pid}] used {used:time} of CPU";
}

context longest_wait = fact:::long_sleep {
	each pid = pid, call = call;
	column execname = execname, waited = max(waited);
	harm waited;
	summary "Longest wait: {execname}[{pid}] slept {waited:time} in "
		"{call}(2)";
}
