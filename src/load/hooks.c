/* One provider's BPF object: choosing its programs, loading and attaching them. */
#include "load/loader.h"

#include "base/buf.h"
#include "base/embedded.h"
#include "load/excerpt.h"
#include "system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOG_LINES 12
#define SPARE_DESCRIPTORS 8
#define CLONED "dw/cloned"
#define LARGE_TABLE 16384

/* What can follow "dw/" in a section's name. */
static const struct hook_kind {
	const char *section;
	enum bpf_prog_type type;
	enum bpf_attach_type attach_type;
	const char *noun; /* NULL for a kind that its provider attaches or runs by itself */
	const char *function_prefix;
	uint32_t flags;
} kinds[] = {
	{ "dw/tp_btf/", BPF_PROG_TYPE_TRACING, BPF_TRACE_RAW_TP, "tracepoint", NULL },
	{ "dw/raw_tp/", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, "tracepoint", NULL },
	{ "dw/fentry/", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, "function", "" },
	{ "dw/fexit/", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, "function", "" },
	{ "dw/iter/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, NULL, "bpf_iter_" },
	{ "dw/iter.s/", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, NULL, "bpf_iter_", BPF_F_SLEEPABLE },
	{ "dw/perf_event", BPF_PROG_TYPE_PERF_EVENT, 0, NULL, NULL },
	{ "dw/uprobe", BPF_PROG_TYPE_KPROBE, 0, NULL, NULL },
	{ "dw/bulk_uprobe", BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, NULL, NULL },
	{ CLONED, BPF_PROG_TYPE_RAW_TRACEPOINT, 0, NULL, NULL },
	{ "dw/on_demand", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, NULL, NULL },
	{ "dw/user", BPF_PROG_TYPE_RAW_TRACEPOINT, 0, NULL, NULL },
};

const probes *hooks_probes(const struct hooks *h)
{
	return &h->probes;
}

bool hooks_enabled(const struct hooks *h, unsigned id)
{
	return h->config.class_of[id];
}

bool hooks_wants_site(const struct hooks *h, unsigned sites)
{
	vec_each(p, &h->probes)
		if ((*p)->sites & sites)
			return true;
	return false;
}

bool hooks_reads(const struct hooks *h, const char *value)
{
	return hooks_reads_at(h, value, ~0U);
}

static bool fires_at(const struct hooks *h, const struct class *c, unsigned sites)
{
	return c->probes.at[0]->owner == h->provider && c->probes.at[0]->sites & sites;
}

bool hooks_reads_at(const struct hooks *h, const char *value, unsigned sites)
{
	vec_each(c, &h->tracer->program->classes)
		vec_each(name, &(*c)->values_read)
			if (fires_at(h, *c, sites) && streq(*name, value))
				return true;
	return false;
}

bool hooks_needs_error(const struct hooks *h, unsigned sites)
{
	vec_each(c, &h->tracer->program->classes)
		if (fires_at(h, *c, sites) && !class_needs_error(*c))
			return false;
	return true;
}

bool hooks_serve_more_than_report(const struct hooks *h)
{
	const struct program *p = h->tracer->program;

	vec_each(c, &p->clauses)
		if (p->report && (*c)->profile != p->report->profile &&
		    (*c)->class->probes.at[0]->owner == h->provider)
			return true;
	return false;
}

bool hooks_is_thrifty(const struct hooks *h)
{
	return h->config.thrift && !hooks_serve_more_than_report(h);
}

struct kernel *hooks_kernel(struct hooks *h)
{
	return h->tracer->kernel;
}

const struct dw_config *hooks_config(const struct hooks *h)
{
	return &h->config;
}

void *hooks_state(struct hooks *h)
{
	return h->state;
}

static void missing_part(struct hooks *h, const char *name)
{
	diag_set(h->diag, false, "provider %s has no fitting '%s'; this is a bug in dwatch",
		 h->provider->name, name);
}

static int find_target(struct hooks *h, const struct use *u)
{
	const char *prefix = u->kind->function_prefix;

	if (!prefix)
		return kernel_tracepoint(hooks_kernel(h), u->target);
	return kernel_function(hooks_kernel(h),
			       arena_printf(&h->tracer->arena, "%s%s", prefix, u->target));
}

void hooks_use_at(struct hooks *h, const char *program, unsigned sites, const char *target)
{
	struct use u = { bpf_object__find_program_by_name(h->object, program), .sites = sites };

	for (size_t i = 0; u.program && i < ARRAY_SIZE(kinds); i++)
		if (starts_with(bpf_program__section_name(u.program), kinds[i].section))
			u.kind = &kinds[i];
	if (!u.kind) {
		missing_part(h, program);
		return;
	}
	vec_each(known, &h->uses) {
		if (known->program == u.program) {
			known->sites |= sites;
			return;
		}
	}
	u.name = arena_printf(&h->tracer->arena, "%s", program);
	u.target = target
			   ?: arena_printf(&h->tracer->arena, "%s",
					   bpf_program__section_name(u.program) +
						   strlen(u.kind->section));

	bool has_target = u.kind->noun || u.kind->function_prefix;
	int id = has_target ? find_target(h, &u) : 0;

	u.btf_id = u.kind->type == BPF_PROG_TYPE_TRACING ? id : 0;
	if (has_target && !id)
		diag_set(h->diag, true,
			 "this kernel has no %s '%s', which the %s probes need; boot one that has "
			 "it, such as your distribution's own",
			 u.kind->noun ? u.kind->noun : "iterator", u.target, h->provider->name);
	/* A target keeps libbpf from reading the kernel's BTF. prepare_load() undoes it. */
	bpf_program__set_attach_target(u.program, INT_MAX, NULL);
	bpf_program__set_autoload(u.program, true);
	vec_push(&h->tracer->arena, &h->uses, u);
}

void hooks_use(struct hooks *h, const char *program, unsigned sites)
{
	hooks_use_at(h, program, sites, NULL);
}

void hooks_ignore_misses(struct hooks *h, const char *program)
{
	vec_each(u, &h->uses)
		u->ignores_misses |= streq(u->name, program);
}

void hooks_omit(struct hooks *h, const char *program, const char *routine)
{
	vec_each(u, &h->uses)
		if (streq(u->name, program))
			u->omitted = routine;
}

void hooks_omit_but_in(struct hooks *h, const char *program, const char *routine)
{
	vec_each(u, &h->uses)
		if (!streq(u->name, program))
			u->omitted = routine;
}

void hooks_configure(struct hooks *h, const char *name, const void *value, size_t size)
{
	struct bpf_map *map = bpf_object__find_map_by_name(
		h->object, arena_printf(&h->tracer->arena, ".rodata.%s", name));

	if (!map || bpf_map__set_initial_value(map, value, size) < 0)
		missing_part(h, name);
}

void hooks_size_map(struct hooks *h, const char *name, uint32_t entries)
{
	struct bpf_map *map = bpf_object__find_map_by_name(h->object, name);

	if (!map || bpf_map__set_max_entries(map, entries) < 0)
		missing_part(h, name);
}

struct bpf_program *hooks_program(const struct hooks *h, const char *name)
{
	return bpf_object__find_program_by_name(h->object, name);
}

void hooks_keep(struct hooks *h, int fd)
{
	vec_push(&h->tracer->arena, &h->links, fd);
}

int hooks_attach_event(struct hooks *h, const char *program, struct perf_event_attr *event, int pid,
		       int cpu, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, opts, .perf_event.bpf_cookie = cookie);

	event->size = sizeof(*event);

	int fd = (int)syscall(SYS_perf_event_open, event, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return -1;

	int link = bpf_link_create(hooks_program_fd(h, program), fd, BPF_PERF_EVENT, &opts);

	close(fd);
	if (link < 0) {
		errno = -link;
		return -1;
	}
	hooks_keep(h, link);
	return 0;
}

void hooks_warn(struct hooks *h, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	vec_push(&h->tracer->arena, &h->tracer->warnings,
		 arena_printf(&h->tracer->arena, "%s", text));
}

int hooks_run(struct hooks *h, const char *program, uint64_t first, uint64_t second)
{
	uint64_t args[] = { first, second };
	LIBBPF_OPTS(bpf_test_run_opts, opts, .ctx_in = args, .ctx_size_in = sizeof(args));

	return bpf_prog_test_run_opts(hooks_program_fd(h, program), &opts) ? -1 : (int)opts.retval;
}

void hooks_tick_by(struct hooks *h, uint64_t time)
{
	h->next_tick = MIN(h->next_tick, time);
}

bool hooks_is_live(const struct hooks *h)
{
	return h->tracer->state->live;
}

void hooks_fire(struct hooks *h, const struct dw_user_fire *fire)
{
	uint32_t zero = 0;

	if (hooks_enabled(h, fire->fire.probe) &&
	    (bpf_map_update_elem(hooks_map_fd(h, "dw_mailbox"), &zero, fire, BPF_ANY) < 0 ||
	     hooks_run(h, "dw_on_user", 0, 0) < 0))
		hooks_skipped(h, 1);
}

/* libbpf's callbacks carry no pointer of ours. One object is loaded at a time. */
static struct hooks *loading;
static struct buf complaints;

static int collect(enum libbpf_print_level level, const char *format, va_list args)
{
	char *text;

	if (level == LIBBPF_WARN && loading && vasprintf(&text, format, args) >= 0) {
		buf_add_text(&complaints, text);
		free(text);
	}
	return 0;
}

void hooks_complain(const char *verifier_log)
{
	buf_printf(&complaints, "%s-- END PROG LOAD LOG\n", verifier_log);
}

void hooks_silence_libbpf(void)
{
	libbpf_set_print(collect);
}

static int prepare_load(struct bpf_program *program, struct bpf_prog_load_opts *opts, long cookie)
{
	vec_each(u, &loading->uses) {
		if (u->program == program) {
			opts->attach_prog_fd = 0;
			opts->prog_flags |= u->kind->flags;

			int result =
				streq(u->kind->section, CLONED) ? clones_load(loading, u, opts) : 0;

			opts->attach_btf_id = (uint32_t)u->btf_id;
			return result < 0 ? result : link_clauses(loading, u, opts);
		}
	}
	return -ENOENT;
}

static void register_kinds(void)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, opts, .prog_prepare_load_fn = prepare_load);
	static bool done;

	for (size_t i = 0; !done && i < ARRAY_SIZE(kinds); i++)
		libbpf_register_prog_handler(kinds[i].section, kinds[i].type, kinds[i].attach_type,
					     &opts);
	done = true;
}

/* libbpf takes a test of the kernel that fails for want of a descriptor to mean an old kernel. */
static bool lacks_descriptors(const struct hooks *h)
{
	long needed = (long)h->uses.count + SPARE_DESCRIPTORS, limit = sysconf(_SC_OPEN_MAX);
	struct bpf_map *map;

	if (h->object)
		bpf_object__for_each_map(map, h->object)
			needed++;
	for (int fd = 0; fd < limit && needed > 0; fd++)
		needed -= fcntl(fd, F_GETFD) < 0;
	return needed > 0;
}

/* The verifier gives its reason last. DWATCH_DEBUG keeps the whole of what was said. */
static int explain_refusal(struct hooks *h, int error)
{
	const char *text = buf_text(&complaints), *end = strstr(text, "-- END PROG LOAD LOG");
	const char *start = end = end ? end : text + complaints.length;

	if (getenv("DWATCH_DEBUG"))
		fputs(text, stderr);
	if (strstr(text, "program is too large") || strstr(text, "jumps is too complex"))
		return diag_fail(h->diag,
				 "the script has too many branches for the kernel to verify; "
				 "shorten the clauses of the %s probes",
				 h->provider->name);
	if (strstr(text, "not allowed in non-JITed programs"))
		return diag_unsupported(
			h->diag,
			"the %s probes need the kernel's JIT compiler for BPF; turn "
			"it on with 'sysctl net.core.bpf_jit_enable=1'",
			h->provider->name);
	if (lacks_descriptors(h))
		error = EMFILE;
	if (remedy_for_want(error))
		return diag_fail(h->diag, "cannot load the %s probes: %s; %s", h->provider->name,
				 strerror(error), remedy_for_want(error));
	if (error == EPERM && !strstr(text, "PROG LOAD LOG"))
		return diag_unsupported(h->diag,
					"the kernel's policy refuses the hooks of the %s "
					"probes (%s); see whether a security module forbids them",
					h->provider->name, strerror(error));
	for (int lines = 0; start > text && lines <= LOG_LINES && end - start < 3000;)
		lines += *--start == '\n';
	return diag_fail(h->diag,
			 "the kernel refused the code for the %s probes (%s); this is a bug in "
			 "dwatch\nPlease report it with the output of -d and the following.\n%.*s",
			 h->provider->name, strerror(error), (int)(end - start), start);
}

/* Every object has the shared routines, and that of the dtrace provider has nothing else. So the
 * build packs the others with it as their dictionary. */
void *object_unpack(const char *file, size_t *size)
{
	const struct embedded *own = embedded_find(embedded_objects, file);
	const struct embedded *bare = embedded_find(embedded_objects, "dtrace.bpf.o.zst");
	void *dictionary = embedded_unpack(bare, NULL, 0, size);

	if (!dictionary || own == bare)
		return dictionary;

	void *image = embedded_unpack(own, dictionary, *size, size);

	free(dictionary);
	return image;
}

static int open_object(struct hooks *h)
{
	h->types = memfd_create("types", MFD_CLOEXEC);

	const char *path = arena_printf(&h->tracer->arena, "/proc/self/fd/%d", h->types);
	LIBBPF_OPTS(bpf_object_open_opts, opts, .object_name = h->provider->name,
		    .btf_custom_path = access(path, R_OK) == 0 ? path : NULL);
	struct bpf_program *program;
	size_t size;
	void *image = object_unpack(
		arena_printf(&h->tracer->arena, "%s.bpf.o.zst", h->provider->name), &size);

	register_kinds();
	h->object = image ? bpf_object__open_mem(image, size, &opts) : NULL;
	free(image);
	if (!h->object)
		return explain_refusal(h, errno);
	h->reads_excerpt = opts.btf_custom_path;
	bpf_object__for_each_program(program, h->object)
		bpf_program__set_autoload(program, false);
	return 0;
}

/* A hash says when it is full, or forgets its oldest entry. An array's size is part of its code. */
static void shrink_tables(struct hooks *h)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, h->object)
		if ((bpf_map__type(map) == BPF_MAP_TYPE_HASH ||
		     bpf_map__type(map) == BPF_MAP_TYPE_LRU_HASH) &&
		    bpf_map__max_entries(map) >= LARGE_TABLE)
			bpf_map__set_max_entries(map,
						 bpf_map__max_entries(map) >> h->config.thrift);
}

static int choose(struct hooks *h)
{
	const struct program *p = h->tracer->program;
	const struct dw_config *c = &h->config;

	if (h->reads_excerpt &&
	    excerpt_write(h->types, hooks_kernel(h), bpf_object__btf(h->object)) < 0)
		return explain_refusal(h, errno);
	shrink_tables(h);
	if (h->probes.count && (p->names_user_code || p->takes_kernel_stacks))
		hooks_size_map(h, "dw_sent_ids", DW_SENT_SLOTS);
	if (h->probes.count && p->names_user_code)
		hooks_size_map(h, "dw_code_starts", DW_LARGE_LAYOUTS);
	if (hooks_wants_site(h, SITE_USER))
		hooks_use(h, "dw_on_user", SITE_USER);
	hooks_configure(h, "dw_config", c, sizeof(*c));
	if ((h->provider->choose && h->provider->choose(h, h->diag) < 0) || diag_failed(h->diag))
		return -1;
	return 0;
}

static int load(struct hooks *h)
{
	maps_share(h);

	int error = -bpf_object__load(h->object);

	close_fd(&h->types);
	h->types = -1;
	return error ? explain_refusal(h, verify_await(h, error)) : 0;
}

static int with_libbpf(int (*step)(struct hooks *h), struct hooks *h, struct diag *d)
{
	loading = h;
	h->diag = d;

	int result = step(h);

	loading = NULL;
	arena_release(&h->linked);
	buf_free(&complaints);
	return result;
}

int hooks_open(struct hooks *h, struct diag *d)
{
	return with_libbpf(open_object, h, d);
}

int hooks_choose(struct hooks *h, struct diag *d)
{
	return with_libbpf(choose, h, d);
}

int hooks_load(struct hooks *h, struct diag *d)
{
	return with_libbpf(load, h, d);
}

int hooks_await(struct hooks *h)
{
	int error = verify_await(h, 0), result = error ? explain_refusal(h, error) : 0;

	buf_free(&complaints);
	return result;
}

int use_attach(const struct hooks *h, const struct use *u)
{
	return bpf_raw_tracepoint_open(u->btf_id ? NULL : u->target, hooks_program_fd(h, u->name));
}

int hooks_attach(struct hooks *h, struct diag *d)
{
	vec_each(u, &h->uses) {
		if (!u->kind->noun || closer_holds_back(h->tracer, u))
			continue;

		int fd = use_attach(h, u);

		if (fd < 0)
			return diag_unsupported(
				d, "the kernel will not attach to %s '%s': %s; %s", u->kind->noun,
				u->target, strerror(errno),
				remedy_for_want(errno)
					?: "see whether tracing is turned off or forbidden");
		hooks_keep(h, fd);
	}
	clones_attach(h);
	return 0;
}
