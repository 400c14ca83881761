/* usdt.h - what the two halves of the usdt provider agree on. */
#pragma once

/* What libbpf hands to the hook with each firing. */
#define USDT_COOKIE(pid, probe) ((__u64)(pid) << 32 | (probe))
#define USDT_COOKIE_PID(cookie) ((__s32)((cookie) >> 32))
#define USDT_COOKIE_PROBE(cookie) ((__u32)(cookie))
