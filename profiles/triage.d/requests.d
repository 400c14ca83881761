/* Requests that get no answer, and what is at the far end of them. */

/*
 * A server that has read a request and is idle, or sleeps, may be holding it on
 * purpose, unless its client is itself being waited for. A reader may be
 * waiting for its user, and one that runs, or has made room more than once, is
 * a stage of a pipeline.
 */
inline int is_working[string cause] = cause == "running" || cause == "cpu";
inline int is_held_up[string cause] = is_working[cause] || cause == "quota" ||
	cause == "disk" || cause == "stopped" || cause == "traced" ||
	cause == "frozen" || cause == "connect";
inline int is_output[string reason] =
	reason == "pipe-write" || reason == "send";

finding stalled of why = fact:::holdup /waited >= SECOND && links > 1 &&
    (reason == "lock-retry" || reason == "fuse" ||
    (reason == "reply" && (is_unread || has_lock || trail == "deadlock" ||
    (is_held_up[cause] && trail != "idle") ||
    (requests > 1 && (cause == "timer" || trail == "no-owner")))) ||
    (is_output[reason] && !is_working[cause] && cause != "disk" &&
    cause != "unknown" && trail != "remote" && !has_terminal &&
    (count <= 1 || has_lock || is_held_up[cause])))/ {
	each culprit_pid = culprit_pid;
	column pid = pid, execname = execname, reason = reason, doing = doing;
	column culprit = culprit, culprit_doing = culprit_doing;
	column link_pid = link_pid, waited = max(waited), ns = max(ns);
	harm ns;
	summary /reason == "reply" || reason == "fuse"/ "Stalled request: ";
	summary /is_output[reason]/ "Stalled output: ";
	summary /reason == "lock-retry"/ "Lock retried: ";
	summary "{execname}[{pid}] waited {waited:time}, held up by ";
	summary "{culprit}[{culprit_pid}]";
	evidence "{culprit}[{culprit_pid}] {culprit_doing}";
	evidence /others/ "; {others} more waited for it too";
	effect "{execname}[{pid}] {doing}, for {waited:time}";
	culprit culprit, culprit_pid;
	chain pid;
	next "why -p {pid}";
	explains blocked, stopped, stuck, slow_call, standoff
		/pid == cause.link_pid/;
	explains peer_not_reading /pid == cause.pid || pid == cause.link_pid/;
	explains failed_job /pid == cause.pid/;
	explains throttled, starved, never_ran /pid == cause.culprit_pid/;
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
