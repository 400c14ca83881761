/* What the compiler is told of the outside: probes, the kernel's types and symbols, and macros. */
#include "cli/job.h"

#include "analyze/analyze.h"
#include "cli/privileges.h"
#include "resolve/deferred.h"
#include "resolve/frames.h"
#include "system/symbols/symbols.h"

#include <ctype.h>
#include <unistd.h>

static const char *macro_text(const struct job *j, const char *name)
{
	vec_each(m, &j->world.macros)
		if (streq(m->name, name))
			return m->text;
	return NULL;
}

/* A description may hold macros, as in pid$target:::entry and syscall::$$1:entry. */
static int match(void *job, const char *description, probes *out, struct diag *d)
{
	struct job *j = job;
	const char *done = "";

	for (const char *at; (at = strchr(description, '$'));) {
		const char *start = at + 1 + (at[1] == '$');
		size_t length = strspn(start, isdigit((unsigned char)*start)
						      ? "0123456789"
						      : "abcdefghijklmnopqrstuvwxyz");
		const char *name = arena_strndup(&j->arena, start, length);
		const char *text = macro_text(j, name);

		if (!text)
			return diag_fail(
				d, "$%s has no value; %s", name,
				streq(name, "target")
					? "name a process with --run, -c or -p after the probe"
					: "give the script its arguments after the options");
		done = arena_printf(&j->arena, "%s%.*s%s", done, (int)(at - description),
				    description, text);
		description = start + length;
	}
	return catalog_match(&j->catalog, arena_printf(&j->arena, "%s%s", done, description), out,
			     d);
}

static const struct btf *types(void *job, struct diag *d)
{
	return kernel_btf(&((struct job *)job)->kernel, d);
}

/* Without the privileges to trace, the script is only being checked, and any address will do. */
static int find_symbol(void *job, const char *module, const char *name, uint64_t *address,
		       bool *is_code, struct diag *d)
{
	struct nearest near = { .typed = name };
	bool has_data = false;
	struct symbol s;

	*address = 1;
	if (privileges_missing(TRACING))
		return 0;
	if (symbols_require(d) < 0)
		return -1;
	for (size_t cursor = 0; symbol_next(&cursor, &s);) {
		if (streq(s.name, name) &&
		    (!*module || streq(module, *s.module ? s.module : "vmlinux"))) {
			*address = s.start;
			*is_code = s.is_code;
			return 0;
		}
		has_data |= streq(s.name, "init_task");
	}
	if (!has_data)
		return diag_unsupported(d,
					"this kernel gives no address for `%s, as it lists only "
					"its functions; boot one with CONFIG_KALLSYMS_ALL=y, or "
					"reach the data from args[] or curthread",
					name);
	for (size_t cursor = 0; symbol_next(&cursor, &s);)
		nearest_offer(&near, s.name);
	return diag_fail(d, "this kernel has no symbol %s`%s%s", module, name,
			 nearest_hint(&near, "; /proc/kallsyms lists those that it has"));
}

static int find_code_bounds(void *job, addresses *out, struct diag *d)
{
	struct arena *a = &((struct job *)job)->arena;
	struct symbol s;

	if (privileges_missing(TRACING))
		return 0;
	for (size_t cursor = 0; symbol_next(&cursor, &s);) {
		if (!s.is_code || frame_is_plumbing(s.name))
			continue;
		if (!out->count || out->at[out->count - 1] < s.start) {
			vec_push(a, out, s.start);
			vec_push(a, out, s.end);
		}
		out->at[out->count - 1] = s.end;
	}
	return symbols_require(d);
}

void job_init_world(struct job *j)
{
	j->world = (struct world){ .deferred_functions = deferred_functions,
				   .derived_kinds = derived_kinds,
				   .match = match,
				   .kernel_types = types,
				   .kernel_symbol = find_symbol,
				   .code_bounds = find_code_bounds,
				   .context = j };
}

static void define(struct job *j, const char *name, const char *text)
{
	vec_push(&j->arena, &j->world.macros, ((struct macro){ name, text }));
}

void job_define_macros(struct job *j, int target)
{
	const struct options *o = &j->options;
	const struct {
		const char *name;
		long value;
	} ids[] = { { "pid", getpid() },  { "ppid", getppid() }, { "pgid", getpgrp() },
		    { "sid", getsid(0) }, { "uid", getuid() },	 { "euid", geteuid() },
		    { "gid", getgid() },  { "egid", getegid() } };

	j->world.macros.count = 0;
	define(j, "console", job_output_colour(j) ? "1" : "0");
	define(j, "dtrace", o->is_dtrace ? "1" : "0");
	define(j, "recording", o->record ? "1" : "0");
	define(j, "light", job_is_light(j) ? "1" : "0");
	define(j, "last_words", o->last_words || !(o->metrics || job_is_light(j)) ? "1" : "0");
	define(j, "0", o->script ? o->script : o->is_dtrace ? "dtrace" : "dwatch");
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		define(j, ids[i].name, arena_printf(&j->arena, "%ld", ids[i].value));
	if (target)
		define(j, "target", arena_printf(&j->arena, "%d", target));
	else if (o->pid && parse_digits(o->pid, &(uint64_t){ 0 }))
		define(j, "target", o->pid);
	for (size_t i = 0; i < o->operands.count; i++)
		define(j, arena_printf(&j->arena, "%zu", i + 1), o->operands.at[i]);
}
