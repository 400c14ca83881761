/* runtime_frames.h - the table in lib/runtime-frames. For one thread only. */
#pragma once

#include "fact/frames.h"

/* The role that the table gives this frame; "" if it is a runtime's but has none; NULL if it is
 * the program's own. */
const char *runtime_frame_role(const struct named_frame *f);

/* Whether a path is better without it. */
bool runtime_frame_is_plumbing(const struct named_frame *f);
