/* kernel.h - what the running kernel has, by its type information. Needs no privileges. */
#pragma once

#include "base/diag.h"
#include "base/hash.h"
#include "system/type_table.h"

#include <pthread.h>

struct kernel_module {
	struct kernel_module *next;
	struct btf *btf;
	int fd;
	char name[];
};

/* Start with a zeroed one. The types are read when first asked for. */
struct kernel {
	struct type_table types;
	struct btf *btf;
	struct named_type *named;
	struct hash by_name; /* into `named` */
	struct kernel_module *modules;
	pthread_t reader;
	bool is_reading, has_listed_modules;
};

/* Has another CPU read the types meanwhile. A child that is forked then must not use them. */
void kernel_read_ahead(struct kernel *k);

const struct type_table *kernel_types(struct kernel *k, struct diag *d);
const struct btf *kernel_btf(struct kernel *k, struct diag *d); /* a copy, for libbpf's functions */
void kernel_free_types(struct kernel *k); /* they are read again if they are wanted */
void kernel_free(struct kernel *k);

/* The loaded modules that have type information. */
struct kernel_module *kernel_modules(struct kernel *k);

/* A module's types, which continue the kernel's; NULL if it has gone. */
const struct btf *kernel_module_btf(struct kernel *k, struct kernel_module *m);

/* The kernel's own handle on them, or -1 with errno set. It needs CAP_SYS_ADMIN. */
int kernel_module_fd(struct kernel_module *m);

/* BTF ids, or 0 for what the kernel lacks. */
int kernel_tracepoint(struct kernel *k, const char *name);
int kernel_function(struct kernel *k, const char *name);
int kernel_type(struct kernel *k, const char *name, unsigned kind); /* as the next finds */

/* The next structure, union, enumeration, typedef or section of this name; start `after` 0. */
uint32_t kernel_next_named(struct kernel *k, const char *name, size_t length, uint32_t after);

/* The value of an enumerator, also of one whose enum has no name. */
bool kernel_constant(struct kernel *k, const char *name, int64_t *value);

/* How many arguments a tracepoint has, or -1 if there is none of that name. */
int kernel_tracepoint_arity(struct kernel *k, const char *name);

/* Whether fentry and fexit programs may be loaded. This needs the privileges for tracing. */
bool kernel_allows_function_probes(struct kernel *k);

/* The inode of our pid namespace, or 0 if that is the initial one. */
uint32_t kernel_pid_namespace(void);
