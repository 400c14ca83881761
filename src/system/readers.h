/* readers.h - the processes that read what is written to a pipe or a terminal, and so on from
 * them: tee, tmux, sudo, sshd. */
#pragma once

#include "base/util.h"
#include "bpf/abi.h"

struct readers {
	bool is_partial; /* there was no time to look at every process, or no room */
	size_t count;
	struct {
		int pid;
		char name[DW_NAME_MAX];
	} at[DW_MAX_READERS];
};

/* Those of these two descriptors. */
struct readers readers_of(int fd, int other_fd);
