/* mountinfo.h - the lines of /proc/PID/mountinfo. */
#pragma once

#include "base/util.h"

/* The strings point into the text that was parsed. The two paths have their escapes undone. */
struct mount_line {
	uint64_t id, parent;
	uint32_t device;  /* as the kernel numbers it */
	const char *root; /* the directory of the file system that is mounted */
	const char *point, *type;
	const char *options; /* of the file system: a sandbox may see a writable one read-only */
};

/* Cuts the next mount off `*text`, which it changes. Returns false at the end. */
bool mountinfo_next(char **text, struct mount_line *out);

/* Reads "MAJOR:MINOR", which is also what a device's `dev` in /sys holds. */
uint32_t mountinfo_device(const char *text);
