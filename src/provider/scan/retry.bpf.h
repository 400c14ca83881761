/* retry.bpf.h - wait:::retry: a thread has tried to take a file lock without waiting, and failed.
 */
#pragma once

#include "provider/scan/open_wait.bpf.h"

#define RETRY_SILENCE (wait_settings.samples ? 50 * MS_NS : 400 * MS_NS)

DW_ROUTINE long prepare_retry(struct dw_fire *fire, __u64 request)
{
	struct thread_state *state = find_state(dw_current());
	__u64 now = bpf_ktime_get_ns();

	if (!fire || (state && now - state->account.retried_at < RETRY_SILENCE))
		return false;
	if (state)
		state->account.retried_at = now;
	fire->time = now;
	fire->actor = dw_current();
	retry_payload(fire)->file = dw_read64(request + FILE_LOCK(file));
	retry_payload(fire)->holder = holder_of_lock(conflicting_lock(request), fire->actor);
	return dw_visible(fire);
}

DW_INLINE int fire_retry(__u64 *ctx)
{
	struct dw_fire fire = { .probe = SCAN_RETRY };

	if ((int)ctx[2] != -EAGAIN || !prepare_retry(&fire, dw_address((void *)ctx[1])))
		return 0;
	dw_fire(ctx, &fire, NULL);
	if (!fire.reported)
		return 0;

	struct awaited *a = awaited_entry(bpf_get_current_pid_tgid() >> 32, fire.time);
	__u64 until = dw_wanted(&fire) ? fire.time + AWAITED_NS : a ? a->until : 0;

	await_process(retry_payload(&fire)->holder, fire.time, until);
	await_process(fire.actor, fire.time, until);
	/* A script makes each attempt with a new process. */
	if (fire.time - bpf_get_current_task_btf()->start_time < LONG_WAIT_NS)
		await_process(dw_parent(fire.actor), fire.time, until);
	return 0;
}

DW_HOOK("tp_btf/posix_lock_inode") int on_posix_lock(__u64 *ctx)
{
	return fire_retry(ctx);
}

DW_HOOK("tp_btf/flock_lock_inode") int on_flock(__u64 *ctx)
{
	return fire_retry(ctx);
}

DW_ROUTINE long retry_file(struct dw_fire *fire, struct dw_str *out)
{
	return fire ? dw_file_name(out, retry_payload(fire)->file, fire->actor) : -1;
}
