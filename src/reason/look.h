/* look.h - how an explainer asks the live machine, for what the hook could not take. */
#pragma once

#include "reason/reason.h"

/* Runs an explainer that may block in a child process, which is abandoned if it does, and adds its
 * words to `r`. `key` holds all that the answer depends on beside the machine, for the cache. */
bool look(const struct failed_call *f, struct reason *r, explainer *work, const char *key);

/* One of dwatch's own small files, such as a sysctl, as it was within the last second; or "". The
 * text is valid until the next call. */
const char *machine_file(const char *path);

/* The number at the start of that; or -1. */
int64_t machine_number(const char *path);

bool has_our_root(const struct failed_call *f);

void looks_free(void);

/* The rest is for the child. */

/* `process` is "/proc/PID". */
bool is_in_namespace(const char *process, const char *kind, uint32_t number);

/* "/proc/PID" of a process that is in the namespace of this kind and number; or NULL. */
const char *namespace_member(const struct failed_call *f, const char *kind, uint32_t number);

/* The failing process's root with O_PATH, even if the process is gone; or -1. */
int open_root(const struct failed_call *f);

/* The top of a node's mount with O_PATH, even if the file has been removed since; or -1. */
int open_mount(const struct failed_call *f, const struct walk_node *n);

/* The very file of a node with O_PATH; or -1. */
int open_node(const struct failed_call *f, const struct walk_node *n);
