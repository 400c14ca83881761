/* A library for LD_PRELOAD that makes the kernel refuse one BPF program, as a fault in dwatch
 * would.
 *
 * SABOTAGE is "WHEN NAME", where NAME is the program's. With `early` or `late` the verifier is
 * given code that it must refuse: when the main thread loads it, or when another does. With
 * `attach` the program loads but cannot be attached. Only the first object with such a program is
 * hit. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long (*real_syscall)(long number, ...);
static char when[16], name[BPF_OBJ_NAME_LEN];
static uint32_t victims_types; /* the descriptor of its object's BTF */

__attribute__((constructor)) static void set_up(void)
{
	real_syscall = dlsym(RTLD_NEXT, "syscall");
	if (sscanf(getenv("SABOTAGE") ?: "", "%15s %15s", when, name) != 2)
		abort();
	unsetenv("LD_PRELOAD"); /* the command of --run is spared */
}

static void spoil_code(union bpf_attr *attr)
{
	static const struct bpf_insn returns_garbage[] = { { .code = BPF_JMP | BPF_EXIT } };
	const char *now = gettid() == getpid() ? "early" : "late";

	if (strcmp(attr->prog_name, name) != 0 || strcmp(when, now) != 0)
		return;
	victims_types = victims_types ?: attr->prog_btf_fd;
	if (attr->prog_btf_fd == victims_types) {
		attr->insns = (uintptr_t)returns_garbage;
		attr->insn_cnt = 1;
		attr->func_info_cnt = attr->line_info_cnt = 0;
	}
}

static void spoil_attachment(union bpf_attr *attr)
{
	struct bpf_prog_info info = { 0 };
	union bpf_attr query = { .info = { attr->raw_tracepoint.prog_fd, sizeof(info),
					   (uintptr_t)&info } };

	real_syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &query, sizeof(query.info));
	if (strcmp(info.name, name) == 0 && strcmp(when, "attach") == 0)
		attr->raw_tracepoint.name = (uintptr_t) "no_such_tracepoint";
}

long syscall(long number, ...)
{
	long arg[6];
	va_list args;

	va_start(args, number);
	for (int i = 0; i < 6; i++)
		arg[i] = va_arg(args, long);
	va_end(args);
	if (number == SYS_bpf && (int)arg[0] == BPF_PROG_LOAD)
		spoil_code((union bpf_attr *)arg[1]);
	if (number == SYS_bpf && (int)arg[0] == BPF_RAW_TRACEPOINT_OPEN)
		spoil_attachment((union bpf_attr *)arg[1]);
	return real_syscall(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}
