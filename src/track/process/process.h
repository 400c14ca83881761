/* process.h - the process tracker: what every provider needs to know of processes and their
 * cgroups.
 *
 * It follows forks and execs to keep each process's marks (enum dw_mark), by which the filters know
 * the descendants of a command. It also keeps the latest command lines and paths of cgroups, for
 * events that are printed after their process or container has gone. The loader gives it to every
 * provider in a run that needs any of this. */
#pragma once

#include "load/tracer.h"

extern const struct provider provider_process;

/* The DW_MARK_WORDS that the hooks read and write, after tracer_attach() in a run that is
 * `marking`. */
uint64_t *tracked_marks(const struct tracer *t);

/* These return false for what was not kept. Any thread may call them. */
bool tracked_args(const struct tracer *t, const struct dw_image *image, struct dw_args *out);
bool tracked_cgroup_path(const struct tracer *t, uint64_t id, char path[DW_CGROUP_PATH_MAX]);

#define PID_SET_WORDS (DW_PID_LIMIT / 64)

/* With marks_descendants: a process that is born with a pid whose bit is set gets the mark. */
int tracked_choose_pids(const struct tracer *t, const uint64_t *set, struct diag *d);
bool tracked_is_chosen(const struct tracer *t, int pid);
