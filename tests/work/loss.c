/* Workloads that lose TCP's packets, by a filter on the socket that should receive them. */
#include "work/net.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <signal.h>

#define MARKED 777 /* bytes of payload; only a packet that is as long is lost in the middle */
#define STATE_CLOSED 7

#define await(condition)                                                                           \
	while (!(condition))                                                                       \
	sleep_ms(2)

static const char *host;
static char bytes[MARKED];

struct connection {
	int client, server;
};

static void drop_from_size(int fd, unsigned size)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, size, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_RET | BPF_K, ~0U),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };

	must(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)));
}

static void drop_all(int fd)
{
	drop_from_size(fd, 0);
}

static void drop_none(int fd)
{
	set_option(fd, SOL_SOCKET, SO_DETACH_FILTER, 0);
}

static unsigned dropped(int fd)
{
	unsigned counts[SK_MEMINFO_VARS];

	must(getsockopt(fd, SOL_SOCKET, SO_MEMINFO, counts, &(socklen_t){ sizeof(counts) }));
	return counts[SK_MEMINFO_DROPS];
}

static struct tcp_info info(int fd)
{
	struct tcp_info i;

	must(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &i, &(socklen_t){ sizeof(i) }));
	return i;
}

static struct connection connect_on(int port)
{
	int listener = bound_socket(host, port, SOCK_STREAM, 0);
	struct connection c = { connected_socket(host, port, SOCK_STREAM),
				(int)must(accept(listener, NULL, NULL)) };

	close(listener);
	set_option(c.server, IPPROTO_TCP, TCP_NODELAY, 1);
	return c;
}

static void lose_syn(int port)
{
	int listener = bound_socket(host, port, SOCK_STREAM, 0);

	drop_all(listener);
	connected_socket(host, port, SOCK_STREAM | SOCK_NONBLOCK);
	await(dropped(listener));
	drop_none(listener);
	must(accept(listener, NULL, NULL));
}

static void lose_syn_ack(int port)
{
	union address a = address_of(host, port);
	int listener = bound_socket(host, port, SOCK_STREAM, 0);
	int fd = (int)must(socket(a.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0));

	drop_all(fd);
	must(connect(fd, &a.any, address_size(&a)) < 0 && errno == EINPROGRESS ? 0 : -1);
	await(dropped(fd));
	drop_none(fd);
	must(accept(listener, NULL, NULL));
}

/* Recovery must have begun before any timer ran out; on a busy machine that can take a few tries.
 */
static void lose_middle(int port)
{
	for (int was_fast = 0; !was_fast;) {
		struct connection c = connect_on(port);

		drop_from_size(c.client, MARKED);
		must(write(c.server, bytes, MARKED));
		for (int i = 0; i < 5; i++)
			must(write(c.server, bytes, 10));
		await(info(c.server).tcpi_total_retrans);
		was_fast = info(c.server).tcpi_ca_state == TCP_CA_Recovery;
		drop_none(c.client);
		await(!info(c.server).tcpi_unacked);
	}
}

/* The process that accepted leaves the connection to a child. */
static void lose_last(int port)
{
	struct connection c = connect_on(port);

	if (fork_as("HEIR")) {
		close(c.server);
		await_children();
		return;
	}
	await_state(getppid(), 'S');
	drop_all(c.client);
	must(write(c.server, bytes, 10));
	await(info(c.server).tcpi_retransmits);
	drop_none(c.client);
	await(!info(c.server).tcpi_unacked);
}

static void resend_needlessly(struct connection c)
{
	unsigned resent = info(c.server).tcpi_total_retrans;
	unsigned needless = info(c.server).tcpi_dsack_dups;

	drop_all(c.server);
	must(write(c.server, bytes, 10));
	await(info(c.server).tcpi_total_retrans > resent);
	drop_none(c.server);
	await(info(c.server).tcpi_dsack_dups > needless);
}

static void lose_ack(int port)
{
	resend_needlessly(connect_on(port));
}

static void lose_all(int port)
{
	struct connection c = connect_on(port);

	set_option(c.server, IPPROTO_TCP, TCP_USER_TIMEOUT, 900);
	drop_all(c.client);
	must(write(c.server, bytes, 10));
	must(read(c.server, bytes, 1) < 0 && errno == ETIMEDOUT ? 0 : -1);
	drop_none(c.client);
}

/* The sender has closed its socket, and is gone. */
static void lose_after_exit(int port)
{
	int listener = bound_socket(host, port, SOCK_STREAM, 0);

	if (!fork_as("GONE")) {
		int fd = connected_socket(host, port, SOCK_STREAM);

		must(read(fd, bytes, 1));
		must(write(fd, bytes, MARKED));
		exit(0);
	}

	int fd = (int)must(accept(listener, NULL, NULL));

	drop_from_size(fd, MARKED);
	must(write(fd, bytes, 1));
	await_children();

	unsigned before = dropped(fd);

	await(dropped(fd) > before);
	drop_none(fd);
	while (must(read(fd, bytes, sizeof(bytes))))
		continue;
}

/* losses HOST COMMAND...: each kind of loss, on ports from 7001 and in a process of its own. The
 * command then runs in the same network namespace. */
WORKLOAD(losses)
{
	static const struct {
		const char *name;
		void (*lose)(int port);
	} kinds[] = {
		{ "SYN", lose_syn },	     { "SYN_ACK", lose_syn_ack }, { "MIDDLE", lose_middle },
		{ "LAST", lose_last },	     { "ACK", lose_ack },	  { "ALL", lose_all },
		{ "PEER", lose_after_exit },
	};

	host = args[0];
	enter_own_network();
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		if (!fork_as(kinds[i].name)) {
			kinds[i].lose(7001 + (int)i);
			exit(0);
		}
	}
	await_children();
	must(execvp(args[1], args + 1));
}

/* A connection with resends in its past. After SIGUSR1 it has ${RESENT} more, and stays open. */
WORKLOAD(lossy_before)
{
	sigset_t go = block_signal(SIGUSR1);

	host = "127.0.0.1";
	enter_own_network();

	struct connection c = connect_on(7010);

	resend_needlessly(c);

	unsigned before = info(c.server).tcpi_total_retrans;

	say_ready();
	must(sigwaitinfo(&go, NULL));
	resend_needlessly(c);
	tell("RESENT", "%u", info(c.server).tcpi_total_retrans - before);
	pause();
}

/* pour MEGABYTES: over loopback, in the network namespace that it is started in. */
WORKLOAD(pour)
{
	static char block[1 << 16];

	host = "127.0.0.1";

	struct connection c = connect_on(7020);

	if (!fork_as("READER")) {
		close(c.server);
		while (must(read(c.client, block, sizeof(block))))
			continue;
		exit(0);
	}
	close(c.client);
	for (long i = 0; i < number_arg(args[0]) * 16; i++)
		must(write(c.server, block, sizeof(block)));
	must(shutdown(c.server, SHUT_WR));
	await(info(c.server).tcpi_state == STATE_CLOSED);
	await_children();
}

/* A connection whose keepalive probes go unanswered, and then one that is reset. */
WORKLOAD(silence)
{
	host = "127.0.0.1";
	enter_own_network();

	struct connection c = connect_on(7021);

	drop_all(c.client);
	set_option(c.server, IPPROTO_TCP, TCP_KEEPIDLE, 1);
	set_option(c.server, IPPROTO_TCP, TCP_KEEPINTVL, 1);
	set_option(c.server, IPPROTO_TCP, TCP_KEEPCNT, 1);
	set_option(c.server, SOL_SOCKET, SO_KEEPALIVE, 1);
	must(read(c.server, bytes, 1) < 0 && errno == ETIMEDOUT ? 0 : -1);
	drop_none(c.client);
	c = connect_on(7022);
	must(setsockopt(c.client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			sizeof(struct linger)));
	close(c.client);
	must(read(c.server, bytes, 1) < 0 && errno == ECONNRESET ? 0 : -1);
}
