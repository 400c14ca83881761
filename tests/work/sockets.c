/* Workloads for the socket tracker: very many sockets, and sockets that change hands. */
#include "work/net.h"

#include <linux/filter.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

#define WORKERS 10

static void pass(const int *pipe_ends)
{
	must(write(pipe_ends[1], "", 1));
}

static void await(const int *pipe_ends)
{
	must(read(pipe_ends[0], &(char){ 0 }, 1));
}

static int connect_from(const char *host, int port, int type, int to)
{
	union address from = address_of(host, port), peer = address_of("127.0.0.1", to);
	int fd = (int)must(socket(AF_INET, type, 0));

	must(bind(fd, &from.any, address_size(&from)));
	must(connect(fd, &peer.any, address_size(&peer)));
	return fd;
}

/* So that no connection is left in TIME_WAIT. */
static void abort_at_close(int fd)
{
	must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			sizeof(struct linger)));
}

/* Sends 5 bytes, which the receiver drops until they have been sent a second time. */
static void send_with_loss(int from, int to)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct tcp_info info = { 0 };
	char got[5];

	must(setsockopt(to, SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){ 1, &drop },
			sizeof(struct sock_fprog)));
	must(write(from, "hello", 5));
	for (; !info.tcpi_total_retrans; sleep_ms(20))
		must(getsockopt(from, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }));
	set_option(to, SOL_SOCKET, SO_DETACH_FILTER, 0);
	must(read(to, got, sizeof(got)));
}

/* The worker's first sockets are the ones that it uses, as a table would evict those first. */
static void serve(int number, int listener, long count, const int *made, const int *go)
{
	char host[16];
	int client = -1, server = -1, datagrams = -1;

	snprintf(host, sizeof(host), "127.0.0.%d", 10 + number);
	for (int i = 0; i < count; i++) {
		int out = connect_from(host, 10000 + i, SOCK_STREAM, 7200);
		int in = (int)must(accept(listener, NULL, NULL));
		int udp = bound_socket(host, 10000 + i, SOCK_DGRAM, 0);

		abort_at_close(out);
		abort_at_close(in);
		if (!i) {
			client = out;
			server = in;
			datagrams = udp;
		}
	}
	pass(made);
	await(go);
	send_with_loss(server, client);
	send_with_loss(client, server);

	union address self = address_of(host, 10000);

	must(sendto(datagrams, "hello", 5, 0, &self.any, address_size(&self)));
	pass(made);
	await(go + 2);
}

/* many_sockets COUNT [wait]: ten workers share a listener, and make COUNT sockets between them, a
 * third of them UDP. Then, or at SIGUSR1, each sends 5 bytes on three. Worker N has the address
 * 127.0.0.1N, and the file `workers` has each pid with its address. */
WORKLOAD(many_sockets)
{
	sigset_t start = block_signal(SIGUSR1);
	struct rlimit files;
	int made[2], go[4];

	must(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	must(setrlimit(RLIMIT_NOFILE, &files));
	enter_own_network();
	must(pipe(made));
	must(pipe(go));
	must(pipe(go + 2));

	int listener = bound_socket("127.0.0.1", 7200, SOCK_STREAM, 0);
	FILE *workers = fopen("workers", "w");

	for (int i = 0; i < WORKERS; i++) {
		pid_t pid = (pid_t)must(fork());

		if (!pid) {
			serve(i, listener, number_arg(args[0]) / WORKERS / 3, made, go);
			_exit(0);
		}
		fprintf(workers, "%d 127.0.0.%d\n", pid, 10 + i);
		await(made);
	}
	fclose(workers);
	if (args[1]) {
		say_ready();
		sigwaitinfo(&start, NULL);
	}
	for (int i = 0; i < WORKERS; i++)
		pass(go);
	for (int i = 0; i < WORKERS; i++)
		await(made);
	for (int i = 0; i < WORKERS; i++)
		pass(go + 2);
	await_children();
	tell("DONE", "1");
}

/* The listener accepts two connections and gives both up: one to a child that never sends, and one
 * into a message that nobody receives. The first then gets 5 bytes, and the second 7. */
WORKLOAD(pass_sockets)
{
	int done[2], ends[2];

	enter_own_network();
	must(pipe(done));
	must(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));

	int listener = bound_socket("127.0.0.1", 7201, SOCK_STREAM, 0);
	int first = connected_socket("127.0.0.1", 7201, SOCK_STREAM);
	int fd = (int)must(accept(listener, NULL, NULL));

	if (!fork_as("HEIR")) {
		await(done);
		_exit(0);
	}
	close(fd);
	must(write(first, "hello", 5));

	int second = connected_socket("127.0.0.1", 7201, SOCK_STREAM);
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(int))];
	} rights = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };

	fd = (int)must(accept(listener, NULL, NULL));
	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	must(sendmsg(ends[0],
		     &(struct msghdr){ .msg_control = &rights, .msg_controllen = sizeof(rights) },
		     0));
	close(fd);
	must(write(second, "goodbye", 7));
	pass(done);
	await_children();
}

/* Two processes share a UDP port, which gets 5 bytes. A closed TCP port then answers with a reset.
 */
WORKLOAD(shared_port)
{
	union address port = address_of("127.0.0.1", 7203);
	int bound[2], done[2];

	enter_own_network();
	must(pipe(bound));
	must(pipe(done));

	int is_child = !must(fork());
	int fd = (int)must(socket(AF_INET, SOCK_DGRAM, 0));

	set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	must(bind(fd, &port.any, address_size(&port)));
	if (is_child) {
		pass(bound);
		await(done);
		_exit(0);
	}
	await(bound);
	must(write(connected_socket("127.0.0.1", 7203, SOCK_DGRAM), "hello", 5));
	if (connect((int)must(socket(AF_INET, SOCK_STREAM, 0)), &port.any, address_size(&port)) ==
	    0)
		exit(1);
	pass(done);
	await_children();
}

/* udp_sink: holds port 7204 at every address of the present namespace, and takes two datagrams. */
WORKLOAD(udp_sink)
{
	int fd = bound_socket("::", 7204, SOCK_DGRAM, 0);

	say_ready();
	for (int i = 0; i < 2; i++)
		must(read(fd, &(char){ 0 }, 1));
}

/* udp_churn COUNT: opens and closes so many sockets, each with addresses of its own. Then one more
 * sends 5 bytes to itself. */
WORKLOAD(udp_churn)
{
	int batch[500];

	enter_own_network();
	for (long made = 0; made < number_arg(args[0]);) {
		for (size_t i = 0; i < sizeof(batch) / sizeof(*batch); i++, made++)
			batch[i] = connect_from("127.0.0.1", 10000 + (int)i, SOCK_DGRAM,
						1 + (int)(made / 500));
		for (size_t i = 0; i < sizeof(batch) / sizeof(*batch); i++)
			close(batch[i]);
	}
	must(write(connect_from("127.0.0.1", 7202, SOCK_DGRAM, 7202), "hello", 5));
}
