/* runtimes.h - a container's name and pod, from the files of its runtime or of the kubelet. */
#pragma once

#include "system/container/container.h"

/* Fills in what the files below `root` say of the container with c->id. `root` is "" for this
 * machine's own, and `home` is the owner's directory or NULL. The files are taken as hostile, but
 * reading them can block: see names.h. */
void runtime_read_names(const char *root, const char *home, struct container *c);

/* Parses a runtime's file, within bounds on its size and depth. Returns NULL if it cannot, and else
 * a value for json_object_put(). */
struct json_object *runtime_read_json(const char *path);
