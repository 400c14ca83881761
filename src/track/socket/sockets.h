/* sockets.h - the C half of flow.bpf.h and owner.bpf.h. */
#pragma once

#include "base/buf.h"
#include "load/provider.h"
#include "track/socket/flow.h"

/* laddr, lport, raddr, rport and the like: for `more` in a list of values. */
extern const struct probe_value flow_values[];

/* The entries of a table that has one for each socket. */
uint32_t sockets_room(struct hooks *h);

/* For `choose`: the hooks that learn who owns a socket. `sites` are those of "on_state", and
 * `room` is from sockets_room(). */
int sockets_choose(struct hooks *h, unsigned sites, uint32_t room, struct diag *d);

/* Looks through every process's descriptors for sockets whose owner is not known. */
int sockets_find_owners(struct hooks *h, struct diag *d);

/* Runs an iterator program to its end, and adds what it wrote. Returns -1 with errno set. */
int sockets_iterate(struct hooks *h, const char *program, struct buf *out);
