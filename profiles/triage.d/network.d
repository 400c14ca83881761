/*
 * Connections that fail or stall, and look-ups. `status` is that of a job which
 * has failed because of one.
 */

/* No chain ends in these, so `why` does without their hooks. */
fact socket_call = net:call::, net:socket::recovered {
	column execname = execname, pid = pid, time = timestamp;
	column kind = net_kind, cause = net_cause, reason = net_reason;
	column service = net_service, netns = netns, count = net_count;
	column is_fatal = net_is[NET_HAS_FAILED], status = 0;
	column is_datagram = net_is[NET_IS_DATAGRAM];
	column ipv6_port = ipversion == 6 ? rport : 0;
	column culprit = net_culprit, culprit_pid = net_culprit_pid;
}

/*
 * A failure counts while nothing has succeeded since: a client may go on to the
 * other IP version, or be waiting for its service to come up.
 */
inline int persists[int64_t count, int64_t first, int64_t last,
    int64_t recovered] = last > recovered && count >= 3 &&
	(last - (first > recovered ? first : recovered) >= 500 * MS ||
	(count >= 50 && !recovered));
inline int is_failure = kind != "recovered";
inline int64_t NEVER = 1LL << 62;

finding resolver_trouble of dns = fact:::lookup
    /ns >= 50 * MS || result == "unreachable"/ {
	each netns = netns, slowest = slowest;
	column execname = execname, pid = pid, name = name, note = note;
	column result = result, server = server, was_ignored = was_ignored;
	column resolver = resolver, resolver_pid = resolver_pid;
	column count = sum(count), lost = sum(ns), worst = max(ns);
	column status = max(status), failures = sum(is_fatal * count);
	needs status || failures >= 3 ||
		(worst >= 200 * MS && lost >= 500 * MS) ||
		(lost >= SECOND && lost >= watched / 2);
	harm (status ? FAILURE : 0) + lost + count;
	summary /was_ignored/ "DNS does not answer: ";
	summary /!was_ignored/ "Slow DNS: ";
	summary "{execname}[{pid}]";
	summary /others/ " and {others} more";
	summary " waited {lost:time} for {slowest}";
	summary /resolver_pid > 0 && slowest == server/
		", which is {resolver}[{resolver_pid}]";
	evidence /count > 1/ "{count} look-ups took up to {worst:time}, "
		"such as ";
	evidence "{name}: {result}";
	evidence /note != ""/ "; {note}";
	evidence /status/ "; then {execname} exited with status {status}";
	effect "{execname}[{pid}] waited {lost:time} for {slowest}";
	culprit resolver, resolver_pid /resolver_pid > 0 && slowest == server/;
	next /failures * 2 > count/ "dns-failure";
	next /failures * 2 <= count/ "dns-slow";
	explains unresolved /pid == cause.pid && cause.failures/;
	explains resolver_trouble /pid == cause.pid && name == cause.name/;
	explains stalled /pid == cause.pid/;
	explains call_fails /service == cause.slowest/;
	explains restart_loop, failed_job
		/cause.failures && execname == cause.execname/;
}

finding unresolved of dns = fact:::lookup /is_address || status/ {
	each netns = netns, name = name;
	column execname = execname, pid = pid, result = result, note = note;
	column server = server, status = max(status);
	column count = sum(is_fatal * count);
	column first = min(is_fatal ? time : NEVER);
	column last = max(is_fatal ? time : 0);
	column recovered = max(is_fatal ? 0 : time);
	needs (status && last > recovered) ||
		persists[count, first, last, recovered];
	harm (status ? FAILURE : 0) + (count ? last - first : 0) + count;
	summary "Name does not resolve: {execname}[{pid}] looked up {name}";
	summary /count > 1/ " {count} times";
	evidence "{result} from {server}";
	evidence /note != ""/ "; {note}";
	evidence /status/ "; then {execname} exited with status {status}";
	next "dns-failure";
	explains restart_loop, failed_job /execname == cause.execname/;
}

finding accept_queue of net = fact:::connection /kind == "queue-full"/ {
	each culprit_pid = culprit_pid, service = service;
	column execname = execname, pid = pid, culprit = culprit, port = port;
	column reason = reason, lost = sum(ns), status = max(status);
	column dropped = sum(is_client ? 0 : count);
	column clients = sum(is_client ? count : 0);
	needs clients || dropped >= 3;
	harm (status ? FAILURE : 0) + (clients ? lost : dropped * MS);
	summary "Accept queue full: {culprit}[{culprit_pid}] on {service}";
	evidence "{reason}";
	evidence /dropped/ "; {dropped} attempts were dropped";
	evidence /clients/ "; {execname}[{pid}] waited {lost:time} to connect";
	culprit culprit, culprit_pid /culprit_pid > 0/;
	chain culprit_pid;
	next "net-queue-full";
	explains tcp_loss /port == cause.port/;
	explains failed_job /cause.clients && execname == cause.execname/;
	explains stalled /(cause.clients && pid == cause.pid) ||
		link_pid == cause.culprit_pid/;
	explains stalled, stopped, blocked /pid == cause.culprit_pid/;
}

finding ports_used_up of net = fact:::connection /kind == "no-port"/ {
	each netns = netns, service = service;
	column execname = execname, pid = pid, reason = reason;
	column culprit = culprit, culprit_pid = culprit_pid;
	column count = sum(count), status = max(status);
	harm (status ? FAILURE : watched) + count;
	summary "No local port: {execname}[{pid}]";
	summary /others/ " and others";
	summary " could not reach {service}";
	summary /count > 1/ " {count} times";
	evidence "{reason}";
	culprit culprit, culprit_pid /culprit_pid > 0/;
	next "net-no-port";
	explains failed_call_exit, restart_loop, failed_job
		/execname == cause.execname/;
}

fact portless_binds = syscall:::return
    /errno == EADDRINUSE && binds_port && !in_address[2]/ {
	column execname = execname, pid = pid, count = count();
}

finding no_port_to_bind of net = fact:::portless_binds {
	each execname = execname;
	column pid = pid, count = sum(count);
	harm watched + count;
	summary "No local port: {execname}[{pid}] could not bind a socket";
	summary /count > 1/ " {count} times";
	evidence "no port of net.ipv4.ip_local_port_range is free";
	next "errno-EADDRINUSE -k {execname}";
}

/* A server's clients may vanish, and any link loses a packet now and then. */
finding no_answer of net = fact:::connection
    /cause == "path-mtu" || (kind == "no-answer" && (is_client || is_local))/ {
	each netns = netns, service = service;
	column execname = execname, pid = pid, reason = reason, cause = cause;
	column is_local = is_local, is_client = is_client, port = port;
	column peer = peer, count = sum(count), lost = sum(ns);
	column failures = sum(has_failed && (count || ns));
	column status = max(status);
	let is_link = index(cause, "link-") == 0;
	let is_crowded = cause == "full-queue";
	needs status || failures >= 3 || (is_link && lost >= 200 * MS) ||
		lost >= (is_local ? 900 * MS : 2 * SECOND * (count + !count));
	harm (status ? FAILURE : 0) + lost;
	summary /is_link/ "Link down: ";
	summary /cause == "path-mtu"/ "Large packets lost: ";
	summary /!is_link && cause != "path-mtu"/ "No answer: ";
	summary "{execname}[{pid}] waited {lost:time} for ";
	summary /!is_client/ "clients of ";
	summary "{service}";
	evidence "{reason}";
	evidence /count > 1/ "; {count} connections waited";
	evidence /status/ "; then {execname} exited with status {status}";
	effect "{execname}[{pid}] waited {lost:time} on {service}";
	next "net";
	explains no_answer /reason == cause.reason && cause.is_local ||
		port == cause.port && is_link && cause.is_link/;
	explains stalled /pid == cause.pid/;
	explains tcp_loss /port == cause.port || peer == cause.peer/;
	explains failed_call_exit, restart_loop, failed_job
		/cause.failures && execname == cause.execname/;
}

finding refused of net = fact:::connection
    /kind == "refused" || kind == "recovered"/ {
	each netns = netns, service = service;
	column execname = execname, pid = pid, reason = reason;
	column count = sum(is_failure * count), status = max(status);
	column first = min(is_failure ? time : NEVER);
	column last = max(is_failure ? time : 0);
	column recovered = max(is_failure ? 0 : time);
	needs (status && last > recovered) ||
		persists[count, first, last, recovered];
	harm (status ? FAILURE : 0) + (count ? last - first : 0) + count;
	summary "Connection refused: {execname}[{pid}] to {service}";
	summary /count > 1/ ", {count} times";
	evidence "{reason}";
	evidence /status/ "; then {execname} exited with status {status}";
	effect "{execname}[{pid}] was refused at {service} too";
	next "net-refused";
	explains refused /pid == cause.pid/;
	explains failed_call_exit, restart_loop, failed_job
		/execname == cause.execname/;
}

/*
 * Programs send datagrams on the off chance, and ask for optional daemons. On a
 * host without IPv6, a client may try each such address of a name in vain.
 */
finding call_fails of net = fact:::socket_call
    /!(kind == "refused" && cause == "unknown") && (!is_datagram || status ||
    cause == "firewall" || cause == "conntrack-full")/ {
	each netns = netns, port = ipv6_port, place = ipv6_port ? "" : service;
	column service = service;
	column execname = execname, pid = pid, reason = reason, kind = kind;
	column cause = cause, culprit = culprit, culprit_pid = culprit_pid;
	column count = sum(is_failure * count), status = max(status);
	column first = min(is_failure ? time : NEVER);
	column last = max(is_failure ? time : 0);
	column recovered = max(is_failure ? 0 : time);
	needs (status && last > recovered) ||
		(kind == "queue-full" && count >= 3) ||
		(persists[count, first, last, recovered] &&
		(cause != "no-socket" || count >= 10));
	harm (status ? FAILURE : 0) + (count ? last - first : 0) + count;
	summary /kind == "refused"/ "Connection refused: ";
	summary /kind == "failed"/ "Cannot reach: ";
	summary /kind == "queue-full"/ "Accept queue full: ";
	summary "{execname}[{pid}]";
	summary /service != ""/ " to {service}";
	summary /count > 1/ ", {count} times";
	evidence "{reason}";
	evidence /status/ "; then {execname} exited with status {status}";
	effect "{execname}[{pid}] did not reach {service}: {reason}";
	culprit culprit, culprit_pid /culprit_pid > 0/;
	chain culprit_pid;
	next "net-{kind}";
	explains call_fails /pid == cause.pid/;
	explains refused_exit /pid == cause.pid && cause.status/;
	explains failed_call_exit, restart_loop, failed_job
		/execname == cause.execname/;
}

/* A client tries again if it has used a connection that was closed as idle. */
finding reset of net = fact:::connection /kind == "reset" && has_failed &&
    is_client && (status || (was_waiting && cause != "late-data"))/ {
	each netns = netns, service = service;
	column execname = execname, pid = pid, reason = reason;
	column culprit = culprit, culprit_pid = culprit_pid;
	column count = sum(count), status = max(status);
	needs status || (count >= 3 && count >= watched / (10 * SECOND));
	harm (status ? FAILURE : 0) + count * 100 * MS;
	summary "Connection reset: {execname}[{pid}] to {service}";
	summary /count > 1/ ", {count} times";
	evidence "{reason}";
	evidence /status/ "; then {execname} exited with status {status}";
	effect "{execname}[{pid}] had its connection to {service} reset";
	culprit culprit, culprit_pid /culprit_pid > 0/;
	next "net-reset";
	explains failed_call_exit, restart_loop, failed_job
		/execname == cause.execname/;
}

/* One distant client of a server may be on a bad link. */
finding slow_round_trips of net = fact:::connection
    /(cause == "nagle" || cause == "slow-path") && was_waiting/ {
	each netns = netns, service = service, cause = cause;
	each is_client = is_client;
	column execname = execname, pid = pid, reason = reason, lost = sum(ns);
	column count = sum(count);
	needs lost >= 400 * MS && lost >= watched / 10;
	needs is_client || cause == "nagle" || count >= 3;
	harm lost;
	summary /cause == "nagle"/ "Delayed ACKs: ";
	summary /cause != "nagle"/ "Slow network: ";
	summary "{execname}[{pid}] lost about {lost:time} on {service}";
	evidence "{reason}";
	culprit execname, pid /cause == "nagle"/;
	next "net-stalled";
}

finding udp_lost of net = fact:::connection /kind == "udp-lost"/ {
	each netns = netns, service = service;
	column execname = execname, pid = pid, reason = reason;
	column count = sum(count);
	needs count >= 10 && count >= watched / SECOND;
	harm count < 1000 ? count * MS : SECOND + count;
	summary "UDP lost: {execname}[{pid}] lost {count} datagrams "
		"on {service}";
	evidence "{reason}";
	culprit execname, pid /pid > 0/;
	chain pid;
	next "net-udp-lost";
}

context link_change = fact:::connection /kind == "link-down"/ {
	each netns = netns, service = service;
	column reason = reason, last = max(time);
	harm last;
	summary "Link down: {reason}";
}
