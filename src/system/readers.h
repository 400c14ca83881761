/* readers.h - the processes that read what is written to a pipe or a terminal, and so on from
 * them: tee, tmux, sudo, sshd. */
#pragma once

#include "bpf/abi.h"

#include <stddef.h>

struct readers {
	size_t count;
	struct {
		int pid;
		char name[DW_NAME_MAX];
	} at[DW_MAX_READERS];
};

/* Those of these two descriptors. On a machine with very many processes, some may be missed. */
struct readers readers_of(int fd, int other_fd);
