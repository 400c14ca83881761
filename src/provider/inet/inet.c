/* The ip, tcp, udp and udplite providers. */
#include "provider/inet/inet.h"

#include "catalog/catalog.h"
#include "track/socket/socket.h"

#include <unistd.h>

#define AT_SEND SITE(0)
#define AT_RECEIVE SITE(1)
#define AT_REFUSAL SITE(2)
#define AT_SYN SITE(3)
#define AT_STATE SITE(4)

static const struct probe_value common[] = {
	{ "inbound", "int", FROM_PAYLOAD(flow, is_inbound) },
	{ "ifname", "string", FROM_PAYLOAD_STRING(inet, device) },
	{ "args[2]->ip_ver", "int", FROM_ROUTINE, FLOW_VERSION, "flow_number" },
	{ "args[2]->ip_plength", "int", FROM_PAYLOAD(inet, ip_length) },
	{ "args[2]->ip_saddr", "string", FROM_ROUTINE, FLOW_SOURCE, "flow_address" },
	{ "args[2]->ip_daddr", "string", FROM_ROUTINE, FLOW_DESTINATION, "flow_address" },
	{ .more = flow_values },
};

static const struct probe_value ip[] = {
	{ "args[3]->if_name", "string", FROM_PAYLOAD_STRING(inet, device) },
	{ .more = common },
};

static const struct probe_value tcp[] = {
	{ "args[3]->tcps_laddr", "string", FROM_ROUTINE, FLOW_LOCAL, "flow_address" },
	{ "args[3]->tcps_raddr", "string", FROM_ROUTINE, FLOW_REMOTE, "flow_address" },
	{ "args[3]->tcps_lport", "int", FROM_ROUTINE, FLOW_LOCAL, "flow_number" },
	{ "args[3]->tcps_rport", "int", FROM_ROUTINE, FLOW_REMOTE, "flow_number" },
	{ "args[4]->tcp_sport", "int", FROM_ROUTINE, FLOW_SOURCE, "flow_number" },
	{ "args[4]->tcp_dport", "int", FROM_ROUTINE, FLOW_DESTINATION, "flow_number" },
	{ .more = common },
};

static const struct probe_value segment[] = {
	{ "args[4]->tcp_flags", "int", FROM_PAYLOAD(inet, tcp_flags) },
	{ "args[4]->tcp_seq", "uint32_t", FROM_PAYLOAD(inet, seq) },
	{ "args[4]->tcp_ack", "uint32_t", FROM_PAYLOAD(inet, ack) },
	{ .more = tcp },
};

static const struct probe_value change[] = {
	{ "tcpstate", "int", FROM_PAYLOAD(flow, state) },
	{ "args[3]->tcps_state", "int", FROM_PAYLOAD(flow, state) },
	{ "args[5]->tcps_state", "int", FROM_PAYLOAD(inet, from_state) },
	{ .more = tcp },
};

static const struct probe_value udp[] = {
	{ "args[4]->udp_sport", "int", FROM_ROUTINE, FLOW_SOURCE, "flow_number" },
	{ "args[4]->udp_dport", "int", FROM_ROUTINE, FLOW_DESTINATION, "flow_number" },
	{ "args[4]->udp_length", "int", FROM_PAYLOAD(flow, amount) },
	{ .more = common },
};

static const struct probe_value udplite[] = {
	{ "args[4]->udplite_sport", "int", FROM_ROUTINE, FLOW_SOURCE, "flow_number" },
	{ "args[4]->udplite_dport", "int", FROM_ROUTINE, FLOW_DESTINATION, "flow_number" },
	{ "args[4]->udplite_coverage", "int", FROM_PAYLOAD(flow, amount) },
	{ .more = common },
};

static const struct probe inet_probes[] = {
	{ "ip", "", "", "send", INET_IP_SEND, ip, AT_SEND },
	{ "ip", "", "", "receive", INET_IP_RECEIVE, ip, AT_RECEIVE },
	{ "tcp", "", "", "send", INET_TCP_SEND, segment, AT_SEND },
	{ "tcp", "", "", "receive", INET_TCP_RECEIVE, segment, AT_RECEIVE },
	{ "tcp", "", "", "accept-established", INET_ACCEPT_ESTABLISHED, change, AT_STATE },
	{ "tcp", "", "", "accept-refused", INET_ACCEPT_REFUSED, change, AT_REFUSAL },
	{ "tcp", "", "", "connect-established", INET_CONNECT_ESTABLISHED, change, AT_STATE },
	{ "tcp", "", "", "connect-refused", INET_CONNECT_REFUSED, change, AT_STATE },
	{ "tcp", "", "", "connect-request", INET_CONNECT_REQUEST, change, AT_SYN | AT_STATE },
	{ "tcp", "", "", "state-change", INET_STATE_CHANGE, change, AT_SYN | AT_STATE },
	{ "udp", "", "", "send", INET_UDP_SEND, udp, AT_SEND },
	{ "udp", "", "", "receive", INET_UDP_RECEIVE, udp, AT_RECEIVE },
};

static const struct probe udplite_probes[] = {
	{ "udplite", "", "", "send", INET_UDPLITE_SEND, udplite, AT_SEND },
	{ "udplite", "", "", "receive", INET_UDPLITE_RECEIVE, udplite, AT_RECEIVE },
};

static int list(struct listing *l, struct diag *d)
{
	if (!pattern_allows(l->pattern.provider, "udplite"))
		return 0;
	if (access("/proc/self/net/udplite", F_OK) == 0) {
		for (size_t i = 0; i < ARRAY_SIZE(udplite_probes); i++)
			listing_offer(l, &udplite_probes[i]);
	} else if (streq(l->pattern.provider, "udplite")) {
		return diag_unsupported(d, "this kernel has no UDP-Lite, which Linux has dropped; "
					   "-X ip -t 'ipproto == IPPROTO_UDPLITE' shows such "
					   "packets if any arrive");
	}
	return 0;
}

static void ask(struct hooks *h)
{
	bool sees_packets = hooks_wants_site(h, AT_SEND | AT_RECEIVE);

	socket_track(h, (sees_packets || hooks_wants_site(h, AT_REFUSAL) ? SOCKET_PACKETS : 0) |
				(sees_packets || hooks_enabled(h, INET_STATE_CHANGE) ? SOCKET_CALLS
										     : 0));
}

/* The order matters where hooks share a tracepoint: a request is reported before its packet. */
static int choose(struct hooks *h, struct diag *d)
{
	bool sees_packets = hooks_wants_site(h, AT_SEND | AT_RECEIVE);

	if (sees_packets || hooks_wants_site(h, AT_SYN | AT_REFUSAL))
		hooks_use(h, "on_syn", AT_SYN);
	if (hooks_wants_site(h, AT_SYN))
		hooks_use(h, "on_retransmit", AT_SYN);
	if (hooks_wants_site(h, AT_REFUSAL))
		hooks_use(h, "on_refusal", AT_REFUSAL);
	if (hooks_wants_site(h, AT_RECEIVE))
		hooks_use(h, "on_receive", AT_RECEIVE);
	if (sees_packets)
		hooks_use(h, "on_send", AT_SEND);
	hooks_use(h, "on_state", AT_STATE);
	return socket_configure(h, d);
}

const struct provider provider_inet = {
	.name = "inet",
	.probes = inet_probes,
	.probe_count = ARRAY_SIZE(inet_probes),
	.list = list,
	.ask = ask,
	.choose = choose,
};
