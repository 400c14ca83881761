/* Waits for a CPU. */

inline int is_for_quota = queue_throttled_ns * 2 > queue_ns;
inline string runner_name = queue_runner->pid < 0 ?
	"another pid namespace" : queue_runner->execname;

fact queue_waits of sched-latency =
    sched:::on-cpu /queue_ns >= 10 * MS &&
    (is_for_quota || queue_ns >= 20 * MS)/ {
	column execname = execname, pid = pid;
	column by_quota = is_for_quota, cgroup = queue_cgroup;
	column runner = !is_for_quota && queue_runner_ns > queue_idle_ns ?
		runner_name : "";
	column count = count(), total = sum(queue_ns), worst = max(queue_ns);
	column idle = sum(queue_idle_ns), runner_pid = max(queue_runner->pid);
	measure queue_ns;
}

/* A wait that has not ended. */
fact queued = scan:::runnable /queue_ns >= SECOND/ {
	column execname = execname, pid = pid, cpu = queue_cpu;
	column runner = queue_runner ? runner_name : "";
	column runner_pid = queue_runner->pid, waited = max(queue_ns);
}

finding throttled of sched-latency = fact:::queue_waits /by_quota/ {
	each cgroup = cgroup;
	column pid = pid, execname = execname;
	column count = sum(count), total = sum(total), worst = max(worst);
	needs total >= 250 * MS && total >= watched / 10;
	harm total;
	summary "CPU limit: {execname}[{pid}]";
	summary /others/ " and {others} more";
	summary " waited {total:time}";
	summary /total > watched && total > worst/ " over all threads";
	summary " for the quota of ";
	summary /cgroup != ""/ "cgroup {cgroup}";
	summary /cgroup == ""/ "a cgroup";
	evidence /count == 1/ "in one wait";
	evidence /count != 1/ "{count} waits of up to {worst:time}";
	next "sched-latency -k {execname}";
	explains starved /total <= cause.total &&
		(pid == cause.pid || (cgroup != "" && cgroup == cause.cgroup))/;
	explains lock_wait, blocked /holder_pid == cause.pid/;
	explains never_ran /pid == cause.pid && waited <= cause.total/;
	explains stuck /child_pid == cause.pid/;
	explains spinning /pid == cause.pid/;
	explains gil_queue /pid == cause.pid && waited <= 2 * cause.total/;
}

/* Among equals, a wait is shared work more than starvation. */
finding starved of sched-latency = fact:::queue_waits /!by_quota/ {
	each pid = pid;
	column execname = execname, count = sum(count), total = sum(total);
	column runner = runner, cgroup = cgroup, worst = max(worst);
	column shared = sum(runner == execname ? total : 0), idle = sum(idle);
	example runner_pid = max(runner_pid);
	needs total >= 500 * MS && total >= watched / 4;
	harm total - shared * 3 / 4;
	summary "Starved of CPU: {execname}[{pid}] waited {total:time}";
	summary /total > watched && total > worst/ " over all threads";
	summary " to run";
	summary /runner != ""/ ", mostly behind {runner}";
	summary /runner != "" && runner_pid > 0/ "[{runner_pid}]";
	summary /runner == "" && idle * 2 > total/
		" on an idle CPU; suspect the hypervisor";
	evidence /count == 1/ "in one wait";
	evidence /count != 1/ "{count} waits of up to {worst:time}";
	evidence /others/ "; {others} more waited too";
	culprit runner, runner_pid /runner != "" && runner_pid > 0/;
	next "sched-latency -k {execname}";
	explains starved /runner == cause.runner || execname == cause.runner/;
	explains never_ran /pid == cause.pid && waited <= cause.total/;
	explains lock_wait /holder_pid == cause.pid && total <= cause.total/;
	explains spinning /pid == cause.runner_pid/;
}

/* Behind a real-time thread a wait may never end, so that ranks higher. */
finding never_ran of sched-latency = fact:::queued {
	each pid = pid;
	column execname = execname, cpu = cpu, waited = max(waited);
	column runner = runner, runner_pid = runner_pid;
	needs waited >= watched / 4;
	harm (waited < watched ? waited : watched) / (runner != "" ? 1 : 2);
	summary "Starved of CPU: {execname}[{pid}] could not run for ";
	summary "{waited:time}";
	summary /runner != ""/ ", behind {runner}";
	summary /runner_pid > 0/ "[{runner_pid}]";
	evidence "it waited for CPU {cpu}";
	evidence /runner != ""/ ", which a real-time thread kept";
	evidence /others/ "; {others} more waited too";
	culprit runner, runner_pid /runner_pid > 0/;
	next "sched-latency -k {execname}";
	explains never_ran /runner != "" && runner_pid == cause.runner_pid/;
	explains spinning /pid == cause.runner_pid/;
}
