/* net.h - sockets for the network workloads, which each run in a network namespace of their own. */
#pragma once

#include "work/work.h"

#include <arpa/inet.h>
#include <sys/socket.h>

union address {
	struct sockaddr any;
	struct sockaddr_in four;
	struct sockaddr_in6 six;
};

/* Moves to a new network namespace and brings its loopback up. */
void enter_own_network(void);

union address address_of(const char *host, int port);
socklen_t address_size(const union address *a);

/* A stream socket also listens. */
int bound_socket(const char *host, int port, int type, int protocol);

/* Returns a socket even if the connection is refused, or is still under way. */
int connected_socket(const char *host, int port, int type);

int local_port(int fd);
void set_option(int fd, int level, int name, int value);

/* Forks. The child sets ${NAME} to its pid, and gets 0. */
pid_t fork_as(const char *name);

/* Waits for all children, and ends the workload if one has failed. */
void await_children(void);

/* Makes the signal an exit with status 0, as a real server has it. */
void end_well_at(int number);
