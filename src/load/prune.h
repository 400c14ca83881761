/* prune.h - takes out of a BPF function the code that a run's settings make dead.
 *
 * The kernel does so too, but only after several passes over all of it, and Linux 6.1 even verifies
 * the routines that only dead code calls. */
#pragma once

#include "base/arena.h"

#include <linux/bpf.h>

/* The content of a map that neither side can change any more. */
struct frozen_map {
	int fd;
	const unsigned char *bytes;
	size_t size;
};

typedef VEC(struct frozen_map) frozen_maps;

/* Shortens `insns` in place. Returns the new position of each old one, from 0 to `count`, so the
 * last is the new count. An instruction has gone if the next one has the same new position. */
const size_t *prune(struct arena *a, struct bpf_insn *insns, size_t count, const frozen_maps *maps);
