/* record.h - frames, and the way out to user space. */
#pragma once

#include "bpf/party.h"
#include "bpf/string.h"

#define DW_FRAME_TRIES 16

/* Probes nest and can be preempted, so a CPU's frame is not its own: it has to be claimed. The
 * search starts at a place that differs for each CPU. Returns an index, or -1. */
DW_ROUTINE long dw_claim_index(void)
{
	__u32 first = bpf_get_smp_processor_id() * 2;

	for (__u32 i = 0; i < DW_FRAME_TRIES; i++) {
		__u32 index = i ? (first + i) % dw_config.frames : first;
		__u64 *taken = bpf_map_lookup_elem(&dw_frames, &index);

		if (taken && !__sync_val_compare_and_swap(taken, 0, 1))
			return index;
	}
	dw_skipped();
	return -1;
}

/* The caller gives the frame back by clearing its first word. */
DW_STATIC_ROUTINE void *dw_claim(void)
{
	__u32 index = dw_claim_index();

	return bpf_map_lookup_elem(&dw_frames, &index);
}

/* A frame as work space for a hook, or NULL. Give it back with dw_release(). */
DW_INLINE struct dw_str *dw_scratch(void)
{
	__u64 *frame = dw_claim();

	if (!frame)
		return NULL;
	dw_opaque(frame); /* or clang may add before it tests, which the verifier refuses */
	return (struct dw_str *)(frame + 1);
}

DW_INLINE void dw_release(struct dw_str *scratch)
{
	__sync_lock_test_and_set((__u64 *)scratch - 1, 0);
}

/* Generated code calls this when it cannot store a variable. */
DW_ROUTINE long dw_lose_variable(void)
{
	dw_lose(DW_LOSS_VARIABLE);
	return 0;
}

DW_ROUTINE long dw_open_record(struct dw_record *r, struct dw_fire *fire, __u64 clause)
{
	if (!r || !fire)
		return 0;
	if (!fire->time)
		fire->time = bpf_ktime_get_ns();
	r->header = (struct dw_header){ fire->time, sizeof(*r), clause, fire->probe };
	r->cpu = bpf_get_smp_processor_id();
	r->subject_pid = 0;
	if (fire->subject) {
		dw_who(&r->actor, fire->subject);
		r->subject_pid = r->actor.pid;
		r->subject_uid = r->actor.uid;
		r->subject_gid = r->actor.gid;
		r->subject_cgroup = r->actor.cgroup;
		r->subject_pidns = r->actor.pidns;
	}
	return dw_who(&r->actor, fire->actor);
}

/* The reader polls while events keep coming. It is woken only when it is idle, or when the ring
 * fills past a multiple of wake_level. */
DW_INLINE long dw_output(void *ring, void *data, __u64 size)
{
	__u64 flags = BPF_RB_NO_WAKEUP, level = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);

	if (dw_state.reader_asleep) {
		dw_state.reader_asleep = 0;
		flags = BPF_RB_FORCE_WAKEUP;
	} else if ((level ^ (level + size + 16)) >= dw_config.wake_level) {
		flags = BPF_RB_FORCE_WAKEUP;
	}
	return bpf_ringbuf_output(ring, data, size, flags);
}

DW_STATIC_ROUTINE long dw_send(void *ring, struct dw_record *r, __u64 most)
{
	if (dw_output(ring, r, dw_at_most(r->header.length, most)))
		dw_lose(DW_LOSS_EVENT);
	return 0;
}

/* Sends a struct that starts with a struct dw_header to the provider's message() function. */
DW_INLINE void dw_post(void *message, __u32 size)
{
	*(struct dw_header *)message =
		(struct dw_header){ bpf_ktime_get_ns(), size, DW_MESSAGE, dw_config.provider };
	dw_state.reader_asleep = 1; /* wake it now: what it must look up may soon be gone */
	if (dw_output(&dw_ring, message, size))
		dw_lose(DW_LOSS_MESSAGE);
}

DW_ROUTINE long dw_fault(__u64 kind, __u64 site, __u64 address)
{
	if (!__sync_val_compare_and_swap(&dw_state.fault_lock, 0, 1)) {
		dw_state.fault.kind = kind;
		dw_state.fault.site = site;
		dw_state.fault.value = address;
		__sync_lock_test_and_set(&dw_state.fault_lock, 0);
	}
	dw_lose(DW_LOSS_CLAUSE);
	return 0;
}

/* The status is not sent through the ring, where it could be lost. The first call wins, with two
 * exceptions. END has the last word, and the first call in ERROR replaces any in the watch. */
DW_ROUTINE long dw_exit(struct dw_fire *fire, long status, __u64 site)
{
	__u64 exited = DW_EXITED | (status & 0xff);

	if (site == DW_EXIT_IN_WATCH)
		__sync_val_compare_and_swap(&dw_state.exited, 0, exited);
	else if (site == DW_EXIT_IN_END)
		dw_state.exited = exited;
	else if (!(dw_state.exited & DW_EXITED_IN_ERROR))
		dw_state.exited = exited | DW_EXITED_IN_ERROR;
	if (fire)
		fire->has_exited = true;
	dw_state.live = 0;
	dw_state.reader_asleep = 1;
	return 0;
}

DW_ROUTINE long dw_walltime(__u64 time)
{
	return (long)(time + dw_state.wall_offset);
}
