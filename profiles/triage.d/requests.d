/* Requests that get no answer, and what is at the far end of them. */

/*
 * A server that has read a request and is idle, or sleeps, may be holding it on
 * purpose, unless its client is itself being waited for, or it has been quick
 * before. So may another host, unless a server blocks on that. A reader may be
 * waiting for its user, and one that has made room more than once, or lately
 * and is at work, is a stage of a pipeline.
 */
inline int is_working[string cause] = cause == "running" || cause == "cpu";
inline int is_held_up[string cause] = is_working[cause] || cause == "quota" ||
	cause == "disk" || cause == "stopped" || cause == "traced" ||
	cause == "frozen" || cause == "connect";
inline int is_output[string reason] =
	reason == "pipe-write" || reason == "send";

/* Unread requests need not wait so long each, if that keeps happening. */
finding stalled of why = fact:::holdup
    /waited >= (is_unread && reason == "reply" ? 500 * MS : SECOND) &&
    links > 1 &&
    (reason == "lock-retry" || reason == "fuse" ||
    (reason == "reply" && (is_unread || has_lock || trail == "deadlock" ||
    (is_held_up[cause] && trail != "idle") ||
    (requests > 1 && (cause == "timer" || trail == "no-owner")) ||
    (cause == "timer" && usual && usual <= waited / 10) ||
    (cause == "reply" && trail == "remote" && blocked > 1))) ||
    (is_output[reason] && is_working[cause] && count <= 1 &&
    waited >= 3 * SECOND) ||
    (is_output[reason] && !is_working[cause] && cause != "disk" &&
    cause != "unknown" && trail != "remote" && !has_terminal &&
    (count <= 1 || has_lock || is_held_up[cause])))/ {
	each culprit_pid = culprit_pid;
	column pid = pid, execname = execname, reason = reason, doing = doing;
	column culprit = culprit, culprit_doing = culprit_doing;
	column link_pid = link_pid, waited = max(waited), ns = max(ns);
	column is_cycle = trail == "deadlock";
	/* Unlike a futex, such a lock is held in another process. */
	column only_waits = trail == "no-owner" &&
	    (cause == "semaphore" || (cause == "events" && has_lock));
	column only_asks = trail == "remote" && cause == "reply";
	column total = sum(link_pid == pid ? ns : 0);
	column first = min(time), last = max(time);
	needs waited >= SECOND || ns >= 2 * SECOND ||
		(total >= 2 * SECOND && last - first >= SECOND);
	harm waited >= SECOND ? ns : total < watched ? total : watched;
	summary /reason == "reply" || reason == "fuse"/ "Stalled request: ";
	summary /is_output[reason]/ "Stalled output: ";
	summary /reason == "lock-retry"/ "Lock retried: ";
	summary "{execname}[{pid}]";
	summary /waited < SECOND && others/ " and others";
	summary /waited >= SECOND/ " waited {waited:time}";
	summary /waited < SECOND/ " waited {total:time} in all, up to "
		"{waited:time} at a time";
	summary /reason == "pipe-write"/ " on a full pipe";
	summary /only_waits/ ", behind a lock whose holder is unknown";
	summary /only_asks/ ", as {culprit}[{culprit_pid}] got no reply itself";
	summary /!only_waits && !only_asks/
		", held up by {culprit}[{culprit_pid}]";
	evidence "{culprit}[{culprit_pid}] {culprit_doing}";
	evidence /is_cycle/ ", which closes a cycle: a deadlock";
	evidence /others/ "; {others} more waited for it too";
	effect "{execname}[{pid}] {doing}, for {waited:time}";
	culprit culprit, culprit_pid /!only_waits && !only_asks/;
	chain pid;
	next "why -p {pid}";
	explains blocked, stopped, stuck, slow_call, standoff
		/pid == cause.link_pid/;
	explains peer_not_reading /pid == cause.pid || pid == cause.link_pid/;
	explains unanswered /link_pid == cause.link_pid/;
	explains failed_job /pid == cause.pid/;
	explains throttled, starved, never_ran /pid == cause.culprit_pid/;
}

context unanswered = fact:::holdup /reason == "reply" && waited >= 2 * SECOND &&
    blocked && (cause == "timer" || trail == "remote")/ {
	each pid = pid;
	column execname = execname, doing = doing, link_pid = link_pid;
	column culprit = culprit, culprit_pid = culprit_pid;
	column culprit_doing = culprit_doing, waited = max(waited);
	harm waited;
	summary "Unanswered for {waited:time}, perhaps a long poll: ";
	summary "{execname}[{pid}] {doing}";
	summary /culprit_pid != pid/
		"; {culprit}[{culprit_pid}] {culprit_doing}";
}

/* Only its frames tell a lock without an owner from an idle worker's wait. */
finding standoff of why = fact:::holdup
    /reason == "futex" && trail == "no-owner" && waited >= 2 * SECOND/ {
	each pid = pid;
	column execname = execname, link_pid = link_pid, stuck = stuck;
	column doing = culprit_doing;
	column waited = max(waited), ns = max(ns);
	harm ns;
	summary "Stuck on a lock: ";
	summary /!stuck/ "a thread of ";
	summary /stuck/ "threads of ";
	summary "{execname}[{pid}] waited {waited:time}";
	evidence "one {doing}; the kernel knows no owner";
	evidence /stuck/ ", and they may be waiting for each other";
	chain pid;
	next "why -p {pid}";
}
