/* generate.h - typed trees to BPF. */
#pragma once

#include "d/program.h"

/* Fills in the code of each class, the maps, the data and the size of a frame. */
void generate(struct arena *a, struct trap *trap, struct program *p);
