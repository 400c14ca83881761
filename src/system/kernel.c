#include "system/kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define INITIAL_PID_NAMESPACE 0xeffffffcU

const struct btf *kernel_btf(struct kernel *k, struct diag *d)
{
	if (k->btf)
		return k->btf;
	if (access(BTF_PATH, R_OK) == 0)
		k->btf = btf__parse_raw(BTF_PATH);
	if (!k->btf)
		diag_set(d, false,
			 "cannot read the kernel's type information (BTF) from " BTF_PATH
			 ": %s; mount sysfs, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y",
			 strerror(errno));
	return k->btf;
}

void kernel_free(struct kernel *k)
{
	btf__free(k->btf);
	k->btf = NULL;
}

static int find(struct kernel *k, const char *prefix, const char *name, unsigned kind)
{
	struct diag ignored = { 0 };
	char whole[256];

	if (!kernel_btf(k, &ignored))
		return 0;
	snprintf(whole, sizeof(whole), "%s%s", prefix, name);

	int id = btf__find_by_name_kind(k->btf, whole, kind);

	return MAX(id, 0);
}

int kernel_tracepoint(struct kernel *k, const char *name)
{
	return find(k, "btf_trace_", name, BTF_KIND_TYPEDEF);
}

int kernel_function(struct kernel *k, const char *name)
{
	return find(k, "", name, BTF_KIND_FUNC);
}

int kernel_tracepoint_arity(struct kernel *k, const char *name)
{
	int id = kernel_tracepoint(k, name);

	if (!id)
		return -1;

	const struct btf_type *pointer = btf__type_by_id(k->btf, btf__type_by_id(k->btf, id)->type);

	return btf_vlen(btf__type_by_id(k->btf, pointer->type)) - 1;
}

bool kernel_allows_function_probes(struct kernel *k)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV },
						   { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, opts, .expected_attach_type = BPF_TRACE_FENTRY,
		    .attach_btf_id = (uint32_t)kernel_function(k, "vfs_read"));
	int fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, "dw_try", "Dual BSD/GPL", nothing,
			       ARRAY_SIZE(nothing), &opts);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

uint32_t kernel_pid_namespace(void)
{
	struct stat st;

	if (stat("/proc/self/ns/pid", &st) < 0 || st.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return (uint32_t)st.st_ino;
}
