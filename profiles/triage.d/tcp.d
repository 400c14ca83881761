/* TCP. A timeout stalls for 200 ms or more, and 1 s in a handshake. */

inline string resent = resend_string[resend];
inline int is_timeout = probename == "tcps_rexmttimeo";
inline int64_t stall = is_timeout ?
	(rtt < 0 || tcpstate != TCPS_ESTABLISHED ? SECOND : 200 * MS + rtt) :
	probename == "tcps_sndrexmitpack" && rtt > 0 ? rtt : 0;

fact resends = mib:tcp:count:
    /resent != "loss probe" && resent != "keepalive" && resent != "path MTU"/ {
	column execname = execname, pid = pid;
	column peer = bracketed_raddr, port = lport < rport ? lport : rport;
	column resends = sum(probename == "tcps_sndrexmitpack" ? arg0 : 0);
	column needless = sum(probename == "tcps_sndrexmitbad" ? arg0 : 0);
	column timeouts = sum(is_timeout ? arg0 : 0), lost = sum(stall);
	column drops = sum(probename == "tcps_timeoutdrop");
	column sent = sum(segments);
}

finding tcp_loss of tcp-retransmit = fact:::resends {
	each pid = pid, peer = peer;
	column execname = execname, port = port;
	column resends = sum(resends), needless = sum(needless);
	column timeouts = sum(timeouts), lost = sum(lost), drops = sum(drops);
	column sent = sum(sent);
	needs drops ||
		(timeouts >= 2 && lost >= watched / 20 &&
		timeouts >= sent / 1000) ||
		(resends - needless >= 50 && resends - needless >= sent / 100 &&
		resends - needless >= 10 * watched / SECOND);
	harm lost + drops * watched + (pid > 0);
	summary "TCP loss: {execname}[{pid}] resent {resends} packets to "
		"{peer}, port {port}";
	evidence "{timeouts} timeouts; about {lost:time} lost";
	evidence /drops/ "; {drops} connections given up";
	evidence /others/ "; {others} more resent too";
	next "tcp-retransmit";
	explains tcp_loss /port == cause.port || peer == cause.peer/;
}

/* A server's distant client may have paused its download. */
finding peer_not_reading of net = fact:::connection
    /cause == "zero-window" && (is_client || is_local)/ {
	each netns = netns, service = service, pid = pid;
	column execname = execname, reason = reason;
	column culprit = culprit, culprit_pid = culprit_pid;
	column count = sum(count), lost = sum(ns);
	needs lost >= 2 * SECOND * (count ? count : 1);
	harm lost;
	summary "Peer does not read: {execname}[{pid}] waited {lost:time} "
		"to send on {service}";
	evidence "{reason}";
	effect "{execname}[{pid}] waited {lost:time} to send on {service}";
	culprit culprit, culprit_pid /culprit_pid > 0/;
	chain culprit_pid;
	next "net-stalled";
}
