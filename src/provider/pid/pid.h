/* pid.h - what the two halves of the pid provider agree on. */
#pragma once

/* What the kernel hands to the hook with each firing. */
#define PID_COOKIE(pid, probe, at_return) ((__u64)(pid) << 32 | (at_return) << 16 | (probe))
#define PID_COOKIE_PID(cookie) ((__s32)((cookie) >> 32))
#define PID_COOKIE_AT_RETURN(cookie) ((cookie) >> 16 & 1)
#define PID_COOKIE_PROBE(cookie) ((cookie)&0xffff)
