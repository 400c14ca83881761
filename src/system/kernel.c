#include "system/kernel.h"

#include "bpf/abi.h"
#include "system/thread.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <dirent.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define BTF_DIRECTORY "/sys/kernel/btf/"
#define BTF_PATH BTF_DIRECTORY "vmlinux"
#define INITIAL_PID_NAMESPACE 0xeffffffcU

/* The types that have one name form a list, in the order of their ids. */
struct named_type {
	uint32_t id;
	const struct named_type *next;
};

/* Functions are most of the types, and are seldom asked for. */
static bool is_indexed(const struct btf_type *t)
{
	return t->name_off && (btf_is_composite(t) || btf_is_any_enum(t) || btf_is_typedef(t) ||
			       btf_is_datasec(t));
}

static void make_index(struct kernel *k)
{
	uint32_t count = k->types.count;
	size_t taken = 0;

	k->named = xcalloc(count, sizeof(*k->named)); /* of which only the start is touched */
	for (uint32_t id = 1; id < count; id++)
		if (is_indexed(type_table_at(&k->types, id)))
			k->named[taken++].id = id;
	hash_reserve(&k->by_name, taken);
	while (taken--) {
		struct named_type *t = &k->named[taken];

		t->next = hash_insert_text(&k->by_name, type_table_name(&k->types, t->id), t);
	}
}

static void *read_types(void *kernel)
{
	struct kernel *k = kernel;

	if (type_table_read(&k->types, BTF_PATH) == 0)
		make_index(k);
	return NULL;
}

void kernel_read_ahead(struct kernel *k)
{
	if (!k->is_reading && !k->types.count)
		k->is_reading = thread_start(&k->reader, read_types, k);
}

static void await_reader(struct kernel *k)
{
	if (k->is_reading)
		pthread_join(k->reader, NULL);
	k->is_reading = false;
}

/* Whether the path to the types lies in sysfs, as far as it exists. */
static bool sees_sysfs(void)
{
	static const char *const paths[] = { BTF_PATH, BTF_DIRECTORY, "/sys/kernel" };
	struct statfs fs;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (statfs(paths[i], &fs) == 0)
			return fs.f_type == SYSFS_MAGIC;
	return false;
}

static void explain_missing_btf(int error, struct diag *d)
{
	if (!sees_sysfs())
		diag_set(d, false,
			 "the kernel's type information (BTF) is out of sight at " BTF_PATH
			 "; mount sysfs on /sys, with nothing over that path");
	else if (error == ENOENT)
		diag_set(d, false,
			 "this kernel has no type information (BTF) at " BTF_PATH
			 "; boot Linux 6.1 or later, built with CONFIG_DEBUG_INFO_BTF=y");
	else if (error == EINVAL)
		diag_set(d, false,
			 "the kernel's type information (BTF) at " BTF_PATH
			 " is of a form that dwatch does not know; use a newer dwatch");
	else
		diag_set(d, false,
			 "cannot read the kernel's type information (BTF) from " BTF_PATH ": %s",
			 strerror(error));
}

const struct type_table *kernel_types(struct kernel *k, struct diag *d)
{
	await_reader(k);
	if (!k->types.count)
		read_types(k);
	if (k->types.count)
		return &k->types;
	explain_missing_btf(errno, d);
	return NULL;
}

const struct btf *kernel_btf(struct kernel *k, struct diag *d)
{
	if (k->btf || !kernel_types(k, d))
		return k->btf;
	k->btf = btf__new(k->types.bytes, (uint32_t)k->types.size);
	if (!k->btf)
		explain_missing_btf(errno, d);
	return k->btf;
}

struct kernel_module *kernel_modules(struct kernel *k)
{
	DIR *directory = k->has_listed_modules ? NULL : opendir(BTF_DIRECTORY);

	k->has_listed_modules = true;
	if (!directory)
		return k->modules;
	for (const struct dirent *e; (e = readdir(directory));) {
		size_t size = strlen(e->d_name) + 1;

		if (e->d_name[0] == '.' || streq(e->d_name, "vmlinux"))
			continue;

		struct kernel_module *m = xcalloc(1, sizeof(*m) + size);

		memcpy(m->name, e->d_name, size);
		m->fd = -1;
		m->next = k->modules;
		k->modules = m;
	}
	closedir(directory);
	return k->modules;
}

const struct btf *kernel_module_btf(struct kernel *k, struct kernel_module *m)
{
	char path[sizeof(BTF_DIRECTORY) + NAME_MAX];

	snprintf(path, sizeof(path), BTF_DIRECTORY "%s", m->name);
	if (!m->btf && kernel_btf(k, &(struct diag){ 0 }))
		m->btf = btf__parse_raw_split(path, k->btf);
	return m->btf;
}

int kernel_module_fd(struct kernel_module *m)
{
	for (uint32_t id = 0; m->fd < 0 && bpf_btf_get_next_id(id, &id) == 0;) {
		char name[NAME_MAX + 1] = "";
		struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
		uint32_t size = sizeof(info);
		int fd = bpf_btf_get_fd_by_id(id);

		if (fd < 0)
			continue;
		if (bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf &&
		    streq(name, m->name))
			m->fd = fd;
		else
			close(fd);
	}
	return m->fd;
}

void kernel_free_types(struct kernel *k)
{
	await_reader(k);
	for (struct kernel_module *m = k->modules; m; m = m->next) {
		btf__free(m->btf);
		m->btf = NULL;
	}
	btf__free(k->btf);
	type_table_free(&k->types);
	hash_free(&k->by_name);
	free(k->named);
	k->btf = NULL;
	k->named = NULL;
}

void kernel_free(struct kernel *k)
{
	kernel_free_types(k);
	for (struct kernel_module *m; (m = k->modules); free(m)) {
		k->modules = m->next;
		if (m->fd >= 0)
			close(m->fd);
	}
	k->has_listed_modules = false;
}

static bool has_types(struct kernel *k)
{
	struct diag ignored = { 0 };

	return kernel_types(k, &ignored);
}

uint32_t kernel_next_named(struct kernel *k, const char *name, size_t length, uint32_t after)
{
	const struct named_type *t = has_types(k) ? hash_find(&k->by_name, name, length) : NULL;

	while (t && t->id <= after)
		t = t->next;
	return t ? t->id : 0;
}

int kernel_type(struct kernel *k, const char *name, unsigned kind)
{
	uint32_t id = 0;

	do
		id = kernel_next_named(k, name, strlen(name), id);
	while (id && btf_kind(type_table_at(&k->types, id)) != kind);
	return (int)id;
}

int kernel_tracepoint(struct kernel *k, const char *name)
{
	char whole[256];

	snprintf(whole, sizeof(whole), "btf_trace_%s", name);
	return kernel_type(k, whole, BTF_KIND_TYPEDEF);
}

int kernel_function(struct kernel *k, const char *name)
{
	uint32_t count = has_types(k) ? k->types.count : 0;

	for (uint32_t id = 1; id < count; id++)
		if (btf_is_func(type_table_at(&k->types, id)) &&
		    streq(type_table_name(&k->types, id), name))
			return (int)id;
	return 0;
}

bool kernel_constant(struct kernel *k, const char *name, int64_t *value)
{
	uint32_t count = has_types(k) ? k->types.count : 0;

	for (uint32_t id = 1; id < count; id++) {
		const struct btf_type *t = type_table_at(&k->types, id);

		for (int i = 0; btf_is_enum(t) && i < btf_vlen(t); i++) {
			if (streq(k->types.names + btf_enum(t)[i].name_off, name)) {
				*value = btf_enum(t)[i].val;
				return true;
			}
		}
	}
	return false;
}

int kernel_tracepoint_arity(struct kernel *k, const char *name)
{
	int id = kernel_tracepoint(k, name);

	if (!id)
		return -1;

	const struct btf_type *pointer =
		type_table_at(&k->types, type_table_at(&k->types, id)->type);

	return btf_vlen(type_table_at(&k->types, pointer->type)) - 1;
}

bool kernel_allows_function_probes(struct kernel *k)
{
	static const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV },
						   { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, opts, .expected_attach_type = BPF_TRACE_FENTRY,
		    .attach_btf_id = (uint32_t)kernel_function(k, "vfs_read"));
	int fd = bpf_prog_load(BPF_PROG_TYPE_TRACING, "dw_try", DW_LICENCE, nothing,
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
