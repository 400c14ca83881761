/* A name server whose answers follow from the names. */
#include "work/net.h"

#include <poll.h>
#include <stdbool.h>
#include <sys/prctl.h>

#define HEADER 12
#define TYPE_A 1
#define SLOW_MS 300

static bool has_label(const unsigned char *message, size_t size, const char *label)
{
	char counted[64];

	snprintf(counted, sizeof(counted), "%c%s", (int)strlen(label), label);
	return memmem(message + HEADER, size - HEADER, counted, strlen(counted));
}

/* Turns the query into its answer, and returns the size of that; 0 for none. */
static size_t answer(unsigned char *m, size_t size, bool is_tcp)
{
	static const unsigned char record[] = { 0xc0, HEADER, 0, TYPE_A, 0,   1, 0, 0,
						0,    0,      0, 4,	 127, 0, 0, 1 };
	size_t end = HEADER + strlen((char *)m + HEADER) + 5;
	bool is_a = m[end - 3] == TYPE_A;

	if (has_label(m, size, "silent") || (has_label(m, size, "half") && !is_a))
		return 0;
	if (has_label(m, size, "slow") && is_a)
		sleep_ms(SLOW_MS);
	m[2] |= 0x80;
	m[3] = has_label(m, size, "broken") ? 0x82 : has_label(m, size, "known") ? 0x80 : 0x83;
	memset(m + 6, 0, 6);
	if (has_label(m, size, "large") && !is_tcp)
		m[2] |= 0x02;
	if (m[3] != 0x80 || m[2] & 0x02 || !is_a)
		return end;
	m[7] = 1;
	memcpy(m + end, record, sizeof(record));
	return end + sizeof(record);
}

/* The length goes in a segment of its own. */
static void serve_stream(int fd)
{
	unsigned char m[1024] = { 0 };

	for (uint16_t size; recv(fd, &size, 2, MSG_WAITALL) == 2 && ntohs(size) <= 512;) {
		size = htons(answer(m, (size_t)must(recv(fd, m, ntohs(size), MSG_WAITALL)), true));
		send(fd, &size, 2, MSG_NOSIGNAL);
		send(fd, m, ntohs(size), MSG_NOSIGNAL);
	}
	close(fd);
}

static size_t forward(unsigned char *m, size_t size, const char *upstream)
{
	int fd = connected_socket(upstream, 53, SOCK_DGRAM);
	ssize_t got = send(fd, m, size, 0) > 0 && poll(&(struct pollfd){ fd, POLLIN }, 1, 5000) > 0
			      ? recv(fd, m, 512, 0)
			      : 0;

	close(fd);
	return got > 0 ? (size_t)got : 0;
}

/* work name_server NAME HOST PORT [UPSTREAM]: goes into the background as ${NAME}, once it listens.
 *
 * A name exists if it has the label "known". The labels "slow", "silent", "half" (silent for all
 * but A), "broken" and "large" (needs TCP) make trouble. With an upstream, it only forwards. */
WORKLOAD(name_server)
{
	int port = (int)number_arg(args[2]);
	struct pollfd doors[] = { { bound_socket(args[1], port, SOCK_DGRAM, 0), POLLIN },
				  { bound_socket(args[1], port, SOCK_STREAM, 0), POLLIN } };

	prctl(PR_SET_NAME, args[3] ? "stub" : "named");

	end_well_at(SIGTERM);

	pid_t pid = (pid_t)must(fork());

	if (pid)
		return tell(args[0], "%d", pid);
	while (poll(doors, 2, -1) > 0) {
		unsigned char m[1024] = { 0 };
		union address from;
		socklen_t from_size = sizeof(from);
		ssize_t size = recvfrom(doors[0].fd, m, 512, MSG_DONTWAIT, &from.any, &from_size);

		if (size > HEADER &&
		    (size = args[3] ? forward(m, size, args[3]) : answer(m, size, false)))
			sendto(doors[0].fd, m, size, 0, &from.any, from_size);
		if (doors[1].revents)
			serve_stream((int)must(accept(doors[1].fd, NULL, NULL)));
	}
}
