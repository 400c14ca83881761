/* Calls that find no room, and exits that a miss or a refusal led to. */

/* Some calls say ENOSPC where the hardware lacks a feature. */
fact no_room = syscall:::return /errno && (errno == EMFILE || errno == ENFILE ||
    errno == EDQUOT || (errno == EAGAIN && callclass & CALL_FORKS) ||
    (errno == ENOSPC &&
    !(callclass & (CALL_MAKES_NAMESPACE | CALL_OWN_ENOSPC))))/ {
	column execname = execname, pid = pid, call = probefunc;
	column errno = errno, error = strerror[errno], count = count();
}

/* A file that there was no room for is missing afterwards. */
finding exhausted of priv = fact:::no_room {
	each execname = execname, errno = errno;
	column pid = pid, call = call, error = error, count = sum(count);
	harm watched + count;
	summary "Out of room: {execname}[{pid}] in {call}(2): ";
	summary /errno != EAGAIN/ "{error}";
	summary /errno == EAGAIN/ "at a limit on processes";
	evidence "{count} x during the watch";
	next "errno-{errno} -k {execname}";
	explains missing_exit /pid == cause.pid/;
}

finding refused_exit of priv =
    fact:::failure /cause == "refused" && outcome != "expected"/ {
	each execname = execname;
	column pid = pid, call = call, object = object;
	column errno = errno, error = error;
	column status = status, uid = uid, count = sum(count);
	column in_exec = in_exec, denied = errno == EACCES || errno == EPERM;
	harm FAILURE + count;
	summary "Refused: {execname}[{pid}] in {call}(2)";
	summary /object != ""/ " on {object}";
	evidence "{error}";
	evidence /denied/ " for uid {uid}";
	evidence ", just before it exited with status {status}";
	evidence /count > 1/ "; {count} of this name failed so";
	next /denied && !in_exec/ "priv -k {execname}";
	next /denied && in_exec/ "priv,errno-{errno} -k {execname}";
	next /!denied/ "errno-{errno} -k {execname}";
	explains container_failed /pid == cause.pid/;
	explains refusal_storm /execname == cause.execname/;
}

finding missing_exit of namei-enoent =
    fact:::failure /cause == "missing" && outcome != "expected"/ {
	each execname = execname;
	column pid = pid, path = object, status = status, count = sum(count);
	harm FAILURE + count;
	summary "Missing file: {execname}[{pid}] did not find {path}";
	evidence "just before it exited with status {status}";
	evidence /count > 1/ "; {count} of this name failed so";
	next "namei-enoent -k {execname}";
	explains container_failed, miss_storm /pid == cause.pid/;
}
