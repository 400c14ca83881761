#include "kernel/features.h"

#include "bpf/abi.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#define PROGRAM_TYPE BPF_PROG_TYPE_RAW_TRACEPOINT

static const struct bpf_insn does_nothing[] = {
	{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0 },
	{ .code = BPF_JMP | BPF_EXIT },
};

/* return bpf_probe_read_kernel(stack, 8, NULL); */
static const struct bpf_insn reads_kernel[] = {
	{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10 },
	{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8 },
	{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2, .imm = 8 },
	{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3 },
	{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
	{ .code = BPF_JMP | BPF_EXIT },
};

/* The errno of loading it, or 0. */
static int try_load(const struct bpf_insn *insns, size_t count)
{
	int fd = bpf_prog_load(PROGRAM_TYPE, "dw_try", DW_LICENCE, insns, count, NULL);

	if (fd < 0)
		return -fd;
	close(fd);
	return 0;
}

/* Any other error, such as a want of memory, says nothing about the kernel. Whoever meets it next
 * explains it. */
static int check_tracing(struct diag *d)
{
	int error = try_load(does_nothing, ARRAY_SIZE(does_nothing));

	if (error == EPERM || error == EACCES)
		return diag_fail(d,
				 "the kernel does not let dwatch use BPF (%s); in a container, run "
				 "it privileged and in the host's user namespace, and elsewhere "
				 "see whether seccomp or a security module forbids bpf(2)",
				 strerror(error));
	if (error == ENOSYS || error == EINVAL)
		return diag_unsupported(d, "this kernel cannot trace with BPF; boot Linux 6.1 or "
					   "later, built with CONFIG_BPF_SYSCALL=y and "
					   "CONFIG_BPF_EVENTS=y");
	return 0;
}

int features_check(struct diag *d)
{
	int error = try_load(reads_kernel, ARRAY_SIZE(reads_kernel));

	if (error && check_tracing(d) < 0)
		return -1;
	/* No helper that every provider calls is younger than this one. */
	if (libbpf_probe_bpf_helper(PROGRAM_TYPE, BPF_FUNC_loop, NULL) == 0)
		return diag_unsupported(d,
					"this kernel is too old for dwatch, since its BPF has no "
					"bpf_loop(); boot Linux 6.1 or later");
	/* A lockdown takes the helper away, so the verifier calls the program invalid. */
	if (error == EINVAL)
		return diag_unsupported(d,
					"this kernel is locked down so that nothing may read its "
					"memory; boot it with lockdown=integrity in place of "
					"lockdown=confidentiality");
	return 0;
}
