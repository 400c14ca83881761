/* Address families, protocols and TCP's states: FreeBSD's names, Linux's numbers. */

inline int AF_UNSPEC = 0;
inline int AF_UNIX = 1;
inline int AF_INET = 2;
inline int AF_INET6 = 10;
inline int AF_NETLINK = 16;
inline int AF_PACKET = 17;
inline string address_family_string[int family] = {
	AF_UNSPEC: "AF_UNSPEC",
	AF_UNIX: "AF_UNIX",
	AF_INET: "AF_INET",
	AF_INET6: "AF_INET6",
	AF_NETLINK: "AF_NETLINK",
	AF_PACKET: "AF_PACKET",
	default: strjoin("AF_", lltostr(family)),
};

inline int IPPROTO_ICMP = 1;
inline int IPPROTO_TCP = 6;
inline int IPPROTO_UDP = 17;
inline int IPPROTO_ICMPV6 = 58;
inline int IPPROTO_UDPLITE = 136;

inline int TH_FIN = 0x01;
inline int TH_SYN = 0x02;
inline int TH_RST = 0x04;
inline int TH_PUSH = 0x08;
inline int TH_ACK = 0x10;
inline int TH_URG = 0x20;

inline int TCPS_ESTABLISHED = 1;
inline int TCPS_SYN_SENT = 2;
inline int TCPS_SYN_RECEIVED = 3;
inline int TCPS_FIN_WAIT_1 = 4;
inline int TCPS_FIN_WAIT_2 = 5;
inline int TCPS_TIME_WAIT = 6;
inline int TCPS_CLOSED = 7;
inline int TCPS_CLOSE_WAIT = 8;
inline int TCPS_LAST_ACK = 9;
inline int TCPS_LISTEN = 10;
inline int TCPS_CLOSING = 11;
inline string tcp_state_string[int state] = {
	TCPS_ESTABLISHED: "ESTABLISHED",
	TCPS_SYN_SENT: "SYN_SENT",
	TCPS_SYN_RECEIVED: "SYN_RCVD",
	TCPS_FIN_WAIT_1: "FIN_WAIT_1",
	TCPS_FIN_WAIT_2: "FIN_WAIT_2",
	TCPS_TIME_WAIT: "TIME_WAIT",
	TCPS_CLOSED: "CLOSED",
	TCPS_CLOSE_WAIT: "CLOSE_WAIT",
	TCPS_LAST_ACK: "LAST_ACK",
	TCPS_LISTEN: "LISTEN",
	TCPS_CLOSING: "CLOSING",
	default: strjoin("UNKNOWN(", strjoin(lltostr(state), ")")),
};

/* The values of `resend` at the mib probes. */
inline string resend_string[int resend] = {
	1: "SYN", 2: "SYN-ACK", 3: "fast", 4: "loss probe", 5: "timeout",
	6: "path MTU", 7: "not sent", 8: "keepalive", 9: "zero window",
	default: "",
};

/* At a network probe: the addresses as they are written before a port. */
inline string bracketed_laddr =
	ipversion == 6 ? strjoin("[", strjoin(laddr, "]")) : laddr;
inline string bracketed_raddr =
	ipversion == 6 ? strjoin("[", strjoin(raddr, "]")) : raddr;

/* At the probes of the net and dns providers. */

/* The bits of net_flags. */
inline int NET_HAS_FAILED = 1;
inline int NET_IS_CLIENT = 2;
inline int NET_WAS_WAITING = 4;
inline int NET_PEER_CAUSES = 8;
inline int NET_ACTOR_CAUSES = 16;
inline int NET_IS_LOCAL = 32;
inline int NET_HAS_PEER = 64;
inline int NET_IS_DATAGRAM = 128;
inline int NET_IS_OPENING = 256;

inline string net_peer_name = net_flags & NET_HAS_PEER ? subject->execname : "";
inline int net_peer_pid = net_flags & NET_HAS_PEER ? subject->pid : 0;

inline string net_kind_string[string kind] = {
	"no-answer": "no answer",
	"failed": "failed at once",
	"queue-full": "accept queue full",
	"no-port": "no local port",
	"link-down": "link down",
	"udp-lost": "UDP lost",
	default: kind,
};

/* The bits of dns_flags. */
inline int DNS_HAS_FAILED = 1;
inline int DNS_IS_ADDRESS = 2;
inline int DNS_IS_HOP = 4;
inline int DNS_HAS_RESOLVER = 8;
inline int DNS_HAD_FAILED = 16;
inline int DNS_WAS_IGNORED = 32;

inline string dns_resolver_name =
	dns_flags & DNS_HAS_RESOLVER ? subject->execname : "";
inline int dns_resolver_pid = dns_flags & DNS_HAS_RESOLVER ? subject->pid : 0;
