/* call_file.bpf.h - which file the running task's call is about: D's `callfile`.
 *
 * While a call waits, another thread may close its descriptor and open something else under that
 * number. The new file must not be named then. */
#pragma once

#include "hook/call.bpf.h"

#define DW_ARROW " -> "
#define DW_HALF_ROOM ((DW_STR_CHARS - sizeof(DW_ARROW)) / 2 + 1)

/* Other calls, such as dup2(2), may release a file by succeeding. */
#define DW_ONLY_USES_FD                                                                            \
	(CALL_ACCEPTS | CALL_CONNECTS | CALL_COPIES | CALL_READS | CALL_SENDS | CALL_SYNCS |       \
	 CALL_WRITES)

DW_INLINE bool dw_call_fd_was_closed(struct dw_fire *fire)
{
	__u64 call = call_payload(fire)->call;

	if (!(call & DW_CALL_RETURNED) || !dw_call_in(call, CALL_TAKES_FD))
		return false;
	return call & DW_CALL_FD_CLOSED ||
	       ((fire->error || dw_call_in(call, DW_ONLY_USES_FD)) && dw_call_has_released_file());
}

/* What the call's descriptor is, or "". A copy has both of its ends. This is inline because naming
 * a socket takes most of the eight frames of Linux 6. */
DW_INLINE long dw_call_name_file(struct dw_fire *fire, struct dw_str *out)
{
	if (dw_call_fd_was_closed(fire))
		return dw_add(out, 0, "(a descriptor that was closed meanwhile)");

	long length = dw_fdname(out, fire->actor, dw_call_fd(fire, false));
	int second = dw_call_fd(fire, true);
	struct dw_str *to = second >= 0 && length > 0 ? dw_scratch() : NULL;

	if (!to)
		return length;

	long more = dw_fdname(to, fire->actor, second);

	if (length + more + sizeof(DW_ARROW) - 1 > DW_STR_CHARS) {
		length = dw_strfit(out, out, DW_HALF_ROOM);
		dw_strfit(to, to, DW_HALF_ROOM);
	}
	if (more > 0)
		length = dw_add(out, dw_add(out, length, DW_ARROW), to->b);
	dw_release(to);
	return length;
}

DW_ROUTINE long dw_call_file(struct dw_fire *fire, struct dw_str *out)
{
	return fire ? dw_call_name_file(fire, out) : -1;
}
