/* Servers and clients that behave well or badly, for the net profile and its findings. */
#include "work/net.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/un.h>

#define REQUEST 8
#define REPLY 64
#define LARGE 100000

static char bytes[LARGE];

union place {
	union address inet;
	struct sockaddr_un local;
};

/* A host that starts with / or @ is a Unix socket's name. */
static socklen_t place_of(const char *host, const char *port, union place *p)
{
	if (*host != '/' && *host != '@') {
		p->inet = address_of(host, (int)number_arg(port));
		return address_size(&p->inet);
	}
	p->local = (struct sockaddr_un){ AF_UNIX };
	snprintf(p->local.sun_path, sizeof(p->local.sun_path), "%s", host);
	if (*host == '@')
		p->local.sun_path[0] = '\0';
	return offsetof(struct sockaddr_un, sun_path) + strlen(host);
}

static bool is(const char *manner, const char *word)
{
	return !strcmp(manner, word);
}

static void answer(int fd, const char *manner)
{
	if (is(manner, "deaf"))
		pause();
	if (is(manner, "unread") || is(manner, "die")) {
		poll(&(struct pollfd){ fd, POLLIN }, 1, -1);
		if (is(manner, "die"))
			raise(SIGKILL);
		return;
	}
	if (is(manner, "nodelay"))
		set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	while (read(fd, bytes, sizeof(bytes)) > 0) {
		if (is(manner, "abort")) {
			setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1 },
				   sizeof(struct linger));
			return;
		}
		if (is(manner, "halves") || is(manner, "nodelay")) {
			send(fd, bytes, REPLY / 2, MSG_NOSIGNAL);
			send(fd, bytes, REPLY / 2, MSG_NOSIGNAL);
		} else if (!is(manner, "sink")) {
			send(fd, bytes, REPLY, MSG_NOSIGNAL);
		}
	}
}

/* work serve NAME HOST PORT MANNER: goes into the background as ${NAME}, once it listens.
 *
 * It answers each request at once ("well"), or in two writes ("halves", "nodelay"); only reads
 * ("sink"); never accepts ("stuck") or reads ("deaf", and "udp" for datagrams); or ends each
 * connection badly ("abort", "unread", "die"). */
WORKLOAD(serve)
{
	const char *manner = args[3];
	union place p;
	socklen_t size = place_of(args[1], args[2], &p);
	int fd = (int)must(
		socket(p.inet.any.sa_family, is(manner, "udp") ? SOCK_DGRAM : SOCK_STREAM, 0));
	int ready[2];

	must(pipe(ready));
	if (must(fork())) {
		close(ready[1]);
		exit(read(ready[0], bytes, 1) != 1);
	}
	end_well_at(SIGTERM);
	prctl(PR_SET_NAME, "server");
	tell(args[0], "%d", getpid());
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	must(bind(fd, &p.inet.any, size));
	if (!is(manner, "udp"))
		must(listen(fd, is(manner, "stuck") ? 1 : 128));
	must(write(ready[1], "", 1));
	while (is(manner, "stuck") || is(manner, "udp"))
		pause();
	for (;;) {
		int peer = (int)must(accept(fd, NULL, NULL));

		answer(peer, manner);
		close(peer);
	}
}

static int dial(const union place *p, socklen_t size, int type)
{
	int fd = (int)must(socket(p->inet.any.sa_family, type, 0));

	if (connect(fd, &p->inet.any, size) == 0 || errno == EINPROGRESS)
		return fd;
	close(fd);
	return -1;
}

static bool ask(int fd, size_t size)
{
	return send(fd, bytes, size, MSG_NOSIGNAL) > 0 &&
	       recv(fd, bytes, REPLY, MSG_WAITALL) == REPLY;
}

/* work call NAME HOST PORT MANNER [COUNT]: is ${NAME}, and exits with 1 if anything fails.
 *
 * It makes COUNT connections with a request each ("ask", or "large" for a large one), keeps that
 * many open ("hold"), makes requests over one for ever ("chat"), writes for ever ("pour"), or sends
 * COUNT datagrams ("udp"). */
WORKLOAD(call)
{
	const char *manner = args[3];
	long count = args[4] ? number_arg(args[4]) : 1, failures = 0;
	union place p;
	socklen_t size = place_of(args[1], args[2], &p);
	int datagrams =
		is(manner, "udp") ? (int)must(socket(p.inet.any.sa_family, SOCK_DGRAM, 0)) : -1;

	prctl(PR_SET_NAME, "client");
	tell(args[0], "%d", getpid());
	for (long i = 0; i < count && datagrams >= 0; i++)
		failures += sendto(datagrams, bytes, REPLY, 0, &p.inet.any, size) < 0;
	for (long i = 0; i < count && datagrams < 0; i++) {
		int fd = dial(&p, size, SOCK_STREAM | (is(manner, "hold") ? SOCK_NONBLOCK : 0));

		failures += fd < 0;
		if (fd < 0 || is(manner, "hold"))
			continue;
		while (is(manner, "pour") && send(fd, bytes, sizeof(bytes), MSG_NOSIGNAL) > 0)
			continue;
		while (is(manner, "chat") && ask(fd, REQUEST))
			sleep_ms(1);
		failures += !ask(fd, is(manner, "large") ? LARGE : REQUEST);
		close(fd);
	}
	while (is(manner, "hold") && !failures)
		pause();
	exit(failures > 0);
}

/* binds NAME PORT COUNT: binds so many sockets to the port, and tells how many could not be. */
WORKLOAD(binds)
{
	union place p;
	socklen_t size = place_of("127.0.0.1", args[1], &p);
	long failures = 0;

	for (long i = number_arg(args[2]); i > 0; i--)
		failures += bind((int)must(socket(AF_INET, SOCK_STREAM, 0)), &p.inet.any, size) < 0;
	tell(args[0], "%ld", failures);
}
