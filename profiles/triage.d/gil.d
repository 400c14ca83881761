/*
 * Python's global interpreter lock. A thread that waits for it times out every
 * 5 ms, and only then asks the holder to let go. One timeout in 100 ms is
 * looked at, and stands for all since the last.
 */

syscall:::return /errno == ETIMEDOUT && probefunc == "futex" && runs_python()/ {
	python_timeouts++;
	this->timeouts = timestamp - python_seen_at >= 100 * MS ?
	    python_timeouts : 0;
	python_timeouts -= this->timeouts;
	python_seen_at = this->timeouts ? timestamp : python_seen_at;
}

fact python_sleeper = syscall:::return /errno && this->timeouts/ {
	column execname = execname, pid = pid, frames = ustack();
	column ns = this->timeouts * 5 * MS;
}

finding gil_queue of cpu = fact:::gil_queue {
	each pid = pid;
	column execname = execname, path = path, holder = holder;
	column holder_tid = holder_tid, holder_path = holder_path;
	column waited = sum(waited), held = sum(held);
	needs waited >= SECOND && waited >= watched / 3;
	harm waited < watched ? waited : watched;
	summary "Queue for the GIL: threads of {execname}[{pid}] waited "
		"{waited:time}";
	summary /holder_path != ""/ ", behind {holder_path}";
	evidence /holder_tid/ "thread {holder}[{holder_tid}] held it most; ";
	evidence /!held/ "its holder was not seen running; ";
	evidence "the others waited mostly in {path}";
	effect /waited >= SECOND/ "its threads waited {waited:time} for the "
		"GIL";
	effect /waited >= SECOND && holder_path != ""/ ", behind {holder_path}";
	culprit execname, pid;
	next "cpu -k {execname}";
	explains gil_queue /execname == cause.execname/;
}
