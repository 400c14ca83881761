/*
 * Python's global interpreter lock. A thread that waits for it wakes every
 * 5 ms, so only fresh sleeps are looked at, and of those only a few by lot.
 */

inline int FEW_SLEEPERS = $light ? 1 : 4;

scan:::waiting /timestamp - scanned_at > 100 * MS/ {
	scan_gap = scanned_at ? timestamp - scanned_at : 0;
	scanned_at = timestamp;
	sleeper_odds = fresh_sleepers / (FEW_SLEEPERS + 1) + 1;
	fresh_sleepers = 0;
}
scan:::waiting /sleep_ns < 20 * MS && sleep_call == "futex" && runs_python()/ {
	fresh_sleepers++;
	this->is_drawn = scan_gap && rand() % sleeper_odds == 0;
}

fact python_sleeper = scan:::waiting /this->is_drawn/ {
	column execname = execname, pid = pid, frames = ustack();
	column ns = scan_gap / MS * MS * sleeper_odds;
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
