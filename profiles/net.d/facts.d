/*
 * What the network's rules and the ends of chains are made from. dwatch adds a
 * copy with a `status` if the process then ends its job with a failure.
 */

inline int net_waits = net_ns > 0 && (net_count || probename == "ongoing");
inline int net_is[int flag] = (net_flags & flag) != 0;
inline string net_culprit = net_is[NET_PEER_CAUSES] ? net_peer_name :
	net_is[NET_ACTOR_CAUSES] ? execname : "";
inline int net_culprit_pid = net_is[NET_PEER_CAUSES] ? net_peer_pid :
	net_is[NET_ACTOR_CAUSES] ? pid : 0;

inline string net_outcome =
	strjoin(net_kind_string[net_kind], strjoin(": ", net_reason));

/* A client that gives up at once has found a quicker way. */
fact connection = net:socket:: {
	column execname = execname, pid = pid, time = timestamp;
	column kind = net_kind, cause = net_cause, reason = net_reason;
	column service = net_service, netns = netns, peer = bracketed_raddr;
	column port = net_is[NET_IS_CLIENT] ? rport : lport;
	column count = net_count, ns = net_waits ? net_ns : 0, status = 0;
	column is_fatal = net_is[NET_HAS_FAILED] &&
	    (errno || net_ns >= 900000000 || probename == "ongoing");
	column has_failed = net_is[NET_HAS_FAILED];
	column is_client = net_is[NET_IS_CLIENT];
	column is_local = net_is[NET_IS_LOCAL];
	column was_waiting = net_is[NET_WAS_WAITING];
	column culprit = net_culprit, culprit_pid = net_culprit_pid;
	column chain_end = net_waits ? net_outcome : "";
	column chain_object =
	    net_kind == "queue-full" ? strjoin(":", lltostr(rport)) :
	    net_service;
}

inline int dns_is[int flag] = (dns_flags & flag) != 0;
inline int dns_is_slow = dns_ns >= 50000000;
inline string dns_outcome = strjoin(dns_name, strjoin(": ",
	strjoin(dns_result, dns_note == "" ? "" : strjoin("; ", dns_note))));

/* A stub's own look-up is told in its client's. */
fact lookup = dns:::lookup /!dns_is[DNS_IS_HOP] &&
    (dns_is_slow || dns_is[DNS_HAS_FAILED | DNS_HAD_FAILED])/ {
	column execname = execname, pid = pid, time = timestamp, status = 0;
	column name = dns_name, result = dns_result, note = dns_note;
	column server = dns_server, slowest = dns_slowest, netns = netns;
	column count = 1, ns = dns_ns, is_fatal = dns_is[DNS_HAS_FAILED];
	column is_address = dns_is[DNS_IS_ADDRESS];
	column was_ignored = dns_is[DNS_WAS_IGNORED];
	column resolver = dns_resolver_name, resolver_pid = dns_resolver_pid;
	column chain_end = dns_is_slow ?
	    strjoin("the look-up of ", dns_outcome) : "";
	column chain_object = ":53";
}
