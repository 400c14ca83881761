/* task_storage.bpf.h - state that the kernel keeps with a thread, and frees with it. */
#pragma once

#include "bpf/shared.h"

#define DW_TASK_STORAGE(name, value_type)                                                          \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_TASK_STORAGE);                                           \
		__uint(map_flags, BPF_F_NO_PREALLOC);                                              \
		__type(key, int);                                                                  \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

/* Returns the task's value, or NULL. If two CPUs create it at once, the helper fails on one of
 * them, so a failure is followed by a second look. `task` must be a pointer that the kernel gave.
 */
DW_INLINE void *dw_task_storage_try(void *map, struct task_struct *task, bool create)
{
	void *value =
		bpf_task_storage_get(map, task, NULL, create ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);

	return !value && create ? bpf_task_storage_get(map, task, NULL, 0) : value;
}

/* The same, but a value that cannot be created is counted as a loss. */
DW_INLINE void *dw_task_storage(void *map, struct task_struct *task, bool create)
{
	void *value = dw_task_storage_try(map, task, create);

	if (!value && create)
		dw_lose(DW_LOSS_ENTRY);
	return value;
}
