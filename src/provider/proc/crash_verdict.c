/* Whether the kernel will dump core, and where: its checks in its order, and its pattern. */
#include "provider/proc/crash.h"

#include "base/buf.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>

/* The RLIMIT_CORE that the kernel gives a pipe's program, so that a crash of that program does not
 * start it again. */
#define PIPE_RECURSION_LIMIT 1

/* What the kernel told the program at its exec. A 32-bit one has entries of half the size. */
static uint64_t at_exec(const struct proc_crash *f, uint64_t type)
{
	bool is_narrow = f->auxv[0] >> 32;

	for (size_t i = 0; i + 1 < CRASH_AUXV && f->auxv[i]; i += is_narrow ? 1 : 2)
		if ((uint32_t)f->auxv[i] == type)
			return is_narrow ? f->auxv[i] >> 32 : f->auxv[i + 1];
	return 0;
}

/* The process may have entered its user namespace since the exec. */
static bool has_changed(uint64_t before, uint32_t now, uint32_t outside)
{
	return before != now && before != outside;
}

static bool can_read_program(const struct proc_crash *f)
{
	mode_t bit = f->exe_uid == f->fsuid ? S_IRUSR : f->exe_gid == f->fsgid ? S_IRGRP : S_IROTH;

	return f->exe_mode & bit ||
	       f->capabilities & (CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_DAC_READ_SEARCH));
}

/* Only a privileged process can change its ids and then change them back. */
static bool may_have_changed_back(const struct proc_crash *f)
{
	return f->may_have_changed_ids &&
	       (!at_exec(f, AT_EUID) ||
		f->permitted & (CAPABILITY(CAP_SETUID) | CAPABILITY(CAP_SETGID)));
}

/* The kernel keeps no record of who cleared the flag. It copies it from fs.suid_dumpable when ids
 * change or the program cannot be read, and the sysctl may have been set since. Only if neither can
 * have happened did the program clear it by itself. */
static const char *why_not_dumpable(const struct proc_crash *f, const struct core_machine *m)
{
	uint64_t uid = at_exec(f, AT_EUID), gid = at_exec(f, AT_EGID);
	bool is_set_id = at_exec(f, AT_SECURE) || has_changed(uid, f->own_euid, f->euid) ||
			 has_changed(uid, f->own_fsuid, f->fsuid) ||
			 has_changed(gid, f->own_egid, f->egid) ||
			 has_changed(gid, f->own_fsgid, f->fsgid);

	if (!is_set_id && can_read_program(f))
		return may_have_changed_back(f) ? "undumpable" : "prctl";
	if (m->is_suid_dumpable)
		return "undumpable";
	return is_set_id ? "set-id" : "unreadable";
}

/* As in the kernel, "!" replaces a slash in a name, and the start of "." or "..". */
static void add_name(struct buf *out, const char *name)
{
	size_t start = out->length;

	for (; *name; name++)
		buf_add_char(out, (char)(*name == '/' ? '!' : *name));
	if (out->length == start)
		buf_add_char(out, '!');
	if (streq(buf_text(out) + start, ".") || streq(out->data + start, ".."))
		out->data[start] = '!';
}

static void add_specifier(struct buf *out, char letter, const struct proc_crash *f,
			  uint64_t wall_ns)
{
	const char *slash = strrchr(crash_exe(f), '/');
	const struct {
		char letter;
		uint64_t number;
		const char *name;
	} specifiers[] = {
		{ 'c', f->core_limit },	  { 'C', f->cpu },
		{ 'd', f->dumpable },	  { 'e', 0, f->thread_name },
		{ 'E', 0, crash_exe(f) }, { 'f', 0, slash ? slash + 1 : crash_exe(f) },
		{ 'g', f->gid },	  { 'h', 0, f->host_name },
		{ 'i', f->own_tid },	  { 'I', f->global_tid },
		{ 'p', f->own_pid },	  { 'P', f->key.tgid },
		{ 's', f->key.signal },	  { 't', wall_ns / NS_PER_SEC },
		{ 'u', f->uid },
	};

	if (letter == '%')
		buf_add_char(out, '%');
	for (size_t i = 0; i < ARRAY_SIZE(specifiers); i++) {
		if (specifiers[i].letter == letter && specifiers[i].name)
			add_name(out, specifiers[i].name);
		else if (specifiers[i].letter == letter)
			buf_add_unsigned(out, specifiers[i].number);
	}
}

static bool has_specifier(const char *pattern, char letter)
{
	for (const char *at = pattern; (at = strchr(at, '%')) && at[1]; at += 2)
		if (at[1] == letter)
			return true;
	return false;
}

/* Of a pipe's command, only the program is wanted. */
static void expand(struct buf *out, const struct core_machine *m, const struct proc_crash *f,
		   uint64_t wall_ns)
{
	bool is_command = *m->pattern == '|';

	for (const char *at = m->pattern + is_command; *at; at++) {
		if (is_command && isspace((unsigned char)*at)) {
			if (out->length)
				break;
		} else if (*at != '%') {
			buf_add_char(out, *at);
		} else if (at[1] && (*++at != 'C' || m->has_cpu_specifier)) {
			add_specifier(out, *at, f, wall_ns);
		}
	}
}

static void expand_path(char *path, const struct core_machine *m, const struct proc_crash *f,
			uint64_t wall_ns)
{
	CLEANUP(buf_free) struct buf name = { 0 };

	expand(&name, m, f, wall_ns);
	if (m->uses_pid && *m->pattern != '|' && !has_specifier(m->pattern, 'p'))
		buf_printf(&name, ".%u", f->own_pid);
	snprintf(path, DW_STR_MAX, "%s", buf_text(&name));
}

static void make_absolute(char *path, const char *cwd)
{
	CLEANUP(buf_free) struct buf whole = { 0 };

	if (*path == '/')
		return;
	buf_printf(&whole, "%s/%s", streq(cwd, "/") ? "" : cwd, path);
	snprintf(path, DW_STR_MAX, "%s", buf_text(&whole));
}

static const char *judge_file(struct crash *c, const struct core_machine *m)
{
	const struct proc_crash *f = &c->info;
	bool is_late_in_second = c->wall_ns % NS_PER_SEC > NS_PER_SEC / 2;
	const char *verdict;

	expand_path(c->path, m, f, c->wall_ns);
	expand_path(c->other_path, m, f,
		    is_late_in_second ? c->wall_ns + CLOCK_DOUBT_NS : c->wall_ns - CLOCK_DOUBT_NS);

	bool is_in_cwd = !strchr(c->path, '/');

	if (f->core_limit < m->page_size)
		verdict = "limit";
	else if (f->dumpable == DUMP_AS_ROOT && c->path[0] != '/')
		verdict = "relative";
	else if (!c->path[0])
		verdict = "empty";
	else if (is_in_cwd && f->cwd_is_removed)
		verdict = "no-directory";
	else if (is_in_cwd && f->cwd_is_read_only)
		verdict = "read-only";
	else
		verdict = m->check_directory(c);
	if (c->path[0])
		make_absolute(c->path, crash_cwd(f));
	return verdict;
}

static const char *judge_pipe(struct crash *c, const struct core_machine *m)
{
	expand_path(c->path, m, &c->info, c->wall_ns);
	if (m->pattern[1] && c->info.core_limit == PIPE_RECURSION_LIMIT)
		return "pipe-limit";
	if (!c->path[0])
		return "empty";
	if (!m->finds_receiver(c, false))
		return "no-helper";
	c->is_limit_passed = c->info.core_limit < m->page_size && has_specifier(m->pattern, 'c');
	if (!streq(basename(c->path), "systemd-coredump"))
		return "pipe";
	/* The kernel ignores RLIMIT_CORE for a pipe, but this helper enforces what it gets as %c.
	 */
	if (c->is_limit_passed)
		return "helper-limit";
	return m->systemd_stores_none() ? "helper-storage" : "pipe";
}

static bool has_dot_dot(const char *path)
{
	for (const char *at = path; (at = strstr(at, "/..")); at++)
		if (!at[3] || at[3] == '/')
			return true;
	return false;
}

/* The kernel takes a socket's path, after "@" or "@@", literally. */
static const char *judge_socket(struct crash *c, const struct core_machine *m)
{
	const char *path = m->pattern + (m->pattern[1] == '@' ? 2 : 1);

	snprintf(c->path, sizeof(c->path), "%s", path);
	if (!*path)
		return "empty";
	if (*path != '/' || strchr(path, ' ') || has_dot_dot(path) ||
	    strlen(path) >= sizeof(((struct sockaddr_un *)0)->sun_path))
		return "bad-socket";
	return m->finds_receiver(c, true) ? "socket" : "no-socket";
}

void crash_judge(struct crash *c, const struct core_machine *m)
{
	if (!c->info.dumpable)
		c->verdict = why_not_dumpable(&c->info, m);
	else if (!m->pattern)
		c->verdict = "unknown";
	else if (*m->pattern == '|')
		c->verdict = judge_pipe(c, m);
	else if (*m->pattern == '@' && m->has_sockets)
		c->verdict = judge_socket(c, m);
	else
		c->verdict = judge_file(c, m);
}
