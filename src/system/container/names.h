/* names.h - looks up containers' names and pods without blocking for long, and remembers them. */
#pragma once

#include "system/container/container.h"

/* Completes what container_of_path() has found. Any thread may call it. An answer is asked for
 * again after a while, since a name can appear late or change. */
void containers_find_names(struct container *all, size_t count);

/* How soon a container without a name is looked up again. */
#define CONTAINER_RETRY_MS 1000
