/* generate.h - typed trees to BPF. */
#pragma once

#include "d/program.h"

/* Fills in the code of each class, the maps, the data and the size of a frame. `drafts` is
 * work space, which the caller releases if this fails. */
void generate(struct arena *a, struct arena *drafts, struct trap *trap, struct program *p);
