/* Containers that cannot be made, or whose init fails. */

fact no_namespace = syscall:::return
    /errno && callclass & CALL_MAKES_NAMESPACE/ {
	column execname = execname, pid = pid, call = probefunc;
	column errno = errno, count = count();
}

fact container_end = jail:::remove /jail_action == "end" && jail_status/ {
	column execname = execname, pid = pid, status = jail_status >> 8;
	column container = container(jail_cgroup);
}

finding container_refused of jail = fact:::no_namespace
    /errno == ENOSPC || errno == EUSERS/ {
	each execname = execname;
	column pid = pid, call = call, count = sum(count);
	harm FAILURE + count;
	summary "Container not made: {execname}[{pid}] met the limit on "
		"namespaces";
	evidence "{count} x {call}(2) failed; see /proc/sys/user";
	next "jail -k {execname}";
	explains failed_call_exit, failed_job /pid == cause.pid/;
}

/* 130 and 143 are how a shell passes on a request to stop. */
finding container_failed of jail = fact:::container_end {
	each execname = execname, status = status;
	column pid = pid, container = container, count = count();
	needs status && status != 130 && status != 143;
	harm FAILURE + count;
	summary "Container failed: its init {execname}[{pid}] exited with "
		"status {status}";
	evidence "in {container}";
	evidence /count > 1/ "; {count} of this name failed";
	effect "it was the init of a container, in {container}";
	next "jail";
	explains failed_call_exit, restart_loop, failed_job /pid == cause.pid/;
}
