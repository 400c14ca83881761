/* Workloads for the ip, tcp, udp, udplite and sendrecv profiles. */
#include "work/net.h"

#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#define UDPLITE_SEND_CSCOV 10

static char bytes[4096];

void enter_own_network(void)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };

	must(unshare(CLONE_NEWNET));

	int fd = (int)must(socket(AF_INET, SOCK_DGRAM, 0));

	must(ioctl(fd, SIOCSIFFLAGS, &loopback));
	close(fd);
	tell_namespace("NETNS", "net");
}

union address address_of(const char *host, int port)
{
	union address a = { .six = { strchr(host, ':') ? AF_INET6 : AF_INET, htons(port) } };
	void *place = a.any.sa_family == AF_INET ? (void *)&a.four.sin_addr : &a.six.sin6_addr;

	must(inet_pton(a.any.sa_family, host, place) - 1);
	return a;
}

socklen_t address_size(const union address *a)
{
	return a->any.sa_family == AF_INET ? sizeof(a->four) : sizeof(a->six);
}

int bound_socket(const char *host, int port, int type, int protocol)
{
	union address a = address_of(host, port);
	int fd = (int)must(socket(a.any.sa_family, type, protocol));

	set_option(fd, SOL_SOCKET, SO_REUSEPORT, port != 0);
	must(bind(fd, &a.any, address_size(&a)));
	if (type == SOCK_STREAM)
		must(listen(fd, 16));
	return fd;
}

int connected_socket(const char *host, int port, int type)
{
	union address a = address_of(host, port);
	int fd = (int)must(socket(a.any.sa_family, type, 0));

	if (connect(fd, &a.any, address_size(&a)) < 0 && errno != ECONNREFUSED &&
	    errno != EINPROGRESS)
		must(-1);
	return fd;
}

int local_port(int fd)
{
	union address a = { 0 };

	must(getsockname(fd, &a.any, &(socklen_t){ sizeof(a) }));
	return ntohs(a.four.sin_port);
}

void set_option(int fd, int level, int name, int value)
{
	must(setsockopt(fd, level, name, &value, sizeof(value)));
}

pid_t fork_as(const char *name)
{
	pid_t pid = (pid_t)must(fork());

	if (!pid)
		tell(name, "%d", getpid());
	return pid;
}

void await_children(void)
{
	for (int status; wait(&status) > 0;)
		if (status)
			exit(1);
}

static void end_well(int number)
{
	_exit(0);
}

void end_well_at(int number)
{
	signal(number, end_well);
}

static void send_to(int fd, const char *host, int port, size_t size)
{
	union address a = address_of(host, port);

	must(sendto(fd, bytes, size, 0, &a.any, address_size(&a)));
}

/* One process listens on every address, another accepts, and a third connects: first to port 7100
 * for 1 byte one way and 100 the other, then to the closed port 7101. */
WORKLOAD(converse)
{
	enter_own_network();

	int listener = bound_socket("::", 7100, SOCK_STREAM, 0);

	if (!fork_as("WORKER")) {
		int fd = (int)must(accept(listener, NULL, NULL));

		must(write(fd, bytes, 1));
		while (must(read(fd, bytes, sizeof(bytes))))
			continue;
		exit(0);
	}
	if (!fork_as("CLIENT")) {
		int fd = connected_socket(args[0], 7100, SOCK_STREAM);

		tell("PORT", "%d", local_port(fd));
		must(read(fd, bytes, 1));
		must(write(fd, bytes, 100));
		must(shutdown(fd, SHUT_WR));
		must(read(fd, bytes, 1));
		close(connected_socket(args[0], 7101, SOCK_STREAM));
		exit(0);
	}
	await_children();
}

/* datagrams HOST PROTOCOL: 37 bytes to port 7102, 3000 back, and 5 more once it is closed. */
WORKLOAD(datagrams)
{
	int protocol = (int)number_arg(args[1]), ready[2];

	enter_own_network();
	must(pipe(ready));
	if (!fork_as("SERVER")) {
		int fd = bound_socket("::", 7102, SOCK_DGRAM, protocol);
		union address peer;
		socklen_t size = sizeof(peer);

		must(write(ready[1], "", 1));
		must(recvfrom(fd, bytes, sizeof(bytes), 0, &peer.any, &size));
		must(sendto(fd, bytes, 3000, 0, &peer.any, size));
		exit(0);
	}

	int fd = (int)must(socket(address_of(args[0], 0).any.sa_family, SOCK_DGRAM, protocol));

	if (protocol == IPPROTO_UDPLITE)
		set_option(fd, IPPROTO_UDPLITE, UDPLITE_SEND_CSCOV, 12);
	must(read(ready[0], bytes, 1));
	send_to(fd, args[0], 7102, 37);
	tell("PORT", "%d", local_port(fd));
	must(read(fd, bytes, sizeof(bytes)));
	await_children();
	send_to(fd, args[0], 7102, 5);
}

/* Its socket on port 7104 is older than 40,000 others. After SIGUSR1 it gets 7 bytes there. */
WORKLOAD(crowded)
{
	sigset_t go = block_signal(SIGUSR1);

	enter_own_network();

	int fd = bound_socket("127.0.0.1", 7104, SOCK_DGRAM, 0);

	for (int i = 0; i < 40; i++) {
		pid_t child = (pid_t)must(fork());

		if (!child) {
			for (int k = 0; k < 1000; k++)
				must(socket(AF_INET, SOCK_DGRAM, 0));
			pause();
		}
		await_state(child, 'S');
	}
	say_ready();
	must(sigwaitinfo(&go, NULL));
	send_to((int)must(socket(AF_INET, SOCK_DGRAM, 0)), "127.0.0.1", 7104, 7);
	tell("GOT", "%ld", must(read(fd, bytes, sizeof(bytes))));
	pause();
}

/* datagram HOST PORT SIZE, in the network namespace that it is started in. */
WORKLOAD(datagram)
{
	int fd = (int)must(socket(address_of(args[0], 0).any.sa_family, SOCK_DGRAM, 0));

	send_to(fd, args[0], (int)number_arg(args[1]), (size_t)number_arg(args[2]));
}

/* 10 bytes to port 7103, behind two extension headers of 8 bytes that hold only padding. */
WORKLOAD(extensions)
{
	static const char padding[] = { 0, 0, 1, 4, 0, 0, 0, 0 };

	enter_own_network();
	bound_socket("::1", 7103, SOCK_DGRAM, 0);

	int fd = bound_socket("::1", 0, SOCK_DGRAM, 0);

	must(setsockopt(fd, IPPROTO_IPV6, IPV6_HOPOPTS, padding, sizeof(padding)));
	must(setsockopt(fd, IPPROTO_IPV6, IPV6_DSTOPTS, padding, sizeof(padding)));
	tell("PORT", "%d", local_port(fd));
	send_to(fd, "::1", 7103, 10);
}

/* Each of the four calls with a peer, for IPv4 and IPv6, then without one, then in vain. */
WORKLOAD(messages)
{
	struct iovec parts[] = { { bytes, 10 }, { bytes, 0 }, { bytes, 23 } };
	union address peer;
	int pair[2];

	enter_own_network();
	for (const char *const *host = (const char *[]){ "127.0.0.1", "::1", NULL }; *host;
	     host++) {
		int from = bound_socket(*host, 7104, SOCK_DGRAM, 0);
		int to = bound_socket(*host, 7105, SOCK_DGRAM, 0);
		struct msghdr m = { &peer, sizeof(peer), parts, 3 };

		send_to(from, *host, 7105, 48);
		peer = address_of("192.0.2.1", 1);
		must(recvfrom(to, bytes, sizeof(bytes), 0, &peer.any,
			      &(socklen_t){ sizeof(peer) }));
		peer = address_of(*host, 7105);
		must(sendmsg(from, &m, MSG_NOSIGNAL));
		must(recvmsg(to, &m, 0));
	}
	must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	must(send(pair[0], bytes, 1, 0));
	must(recvfrom(pair[1], bytes, 9, 0, &peer.any, &(socklen_t){ sizeof(peer) }));
	recvfrom(pair[1], bytes, 9, MSG_DONTWAIT, &peer.any, &(socklen_t){ sizeof(peer) });
}

/* Tries an IPv6 address with each pattern of zeros, on a network that has no way out. Writes them
 * to the file "addresses". */
WORKLOAD(addresses)
{
	FILE *list = fopen("addresses", "w");
	char text[INET6_ADDRSTRLEN];

	must(unshare(CLONE_NEWNET));

	int fd = (int)must(socket(AF_INET6, SOCK_DGRAM, 0));

	for (int pattern = 0; pattern <= 256; pattern++) {
		union address a = address_of(pattern == 256 ? "::ffff:255.254.253.252" : "::", 9);

		/* The C library has a form of its own for the obsolete ::A.B.C.D. */
		if (pattern == 64 || pattern == 192)
			continue;
		for (int i = 0; i < 8; i++)
			if (pattern >> i & 1)
				a.six.sin6_addr.s6_addr16[i] = htons(0xfedc >> 2 * i);
		fprintf(list, "%s\n", inet_ntop(AF_INET6, &a.six.sin6_addr, text, sizeof(text)));
		(void)sendto(fd, bytes, 1, 0, &a.any, sizeof(a.six));
	}
	fclose(list);
}
