/* Whether the kernel will dump core, and where: its checks in its order, and its pattern. */
#include "provider/proc/crash.h"

#include "system/file.h"

#include <bpf/btf.h>
#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The RLIMIT_CORE that the kernel gives a pipe's program, lest its own crash start another. */
#define PIPE_RECURSION_LIMIT 1

static bool read_sysctl(const char *name, struct buf *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/sys/%s", name);
	if (file_read(path, DW_STR_CHARS, out) < 0)
		return false;
	if (out->length && out->data[out->length - 1] == '\n')
		out->length--;
	return true;
}

static bool sysctl_is_set(const char *name)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	return read_sysctl(name, &text) && !streq(buf_text(&text), "0");
}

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

/* The kernel keeps no record of who cleared the flag. It copies it from the sysctl when ids change
 * or the program cannot be read; if neither has happened, the program cleared it by itself. */
static const char *why_not_dumpable(const struct proc_crash *f)
{
	uint64_t uid = at_exec(f, AT_EUID), gid = at_exec(f, AT_EGID);
	bool is_set_id = at_exec(f, AT_SECURE) || has_changed(uid, f->own_euid, f->euid) ||
			 has_changed(uid, f->own_fsuid, f->fsuid) ||
			 has_changed(gid, f->own_egid, f->egid) ||
			 has_changed(gid, f->own_fsgid, f->fsgid);

	if (sysctl_is_set("fs/suid_dumpable"))
		return "prctl";
	return is_set_id ? "set-id" : can_read_program(f) ? "prctl" : "unreadable";
}

/* A name from the process can add no directory, and cannot leave one. */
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
	const char *slash = strrchr(f->exe, '/');
	const struct {
		char letter;
		uint64_t number;
		const char *name;
	} specifiers[] = {
		{ 'c', f->core_limit }, { 'C', f->cpu },
		{ 'd', f->dumpable },	{ 'e', 0, f->thread_name },
		{ 'E', 0, f->exe },	{ 'f', 0, slash ? slash + 1 : f->exe },
		{ 'g', f->gid },	{ 'h', 0, f->host_name },
		{ 'i', f->own_tid },	{ 'I', f->global_tid },
		{ 'p', f->own_pid },	{ 'P', f->key.tgid },
		{ 's', f->key.signal }, { 't', wall_ns / NS_PER_SEC },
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

/* Returns whether the pattern names the pid. Of a command, only the program is wanted. */
static bool expand(struct buf *out, const char *pattern, bool is_command,
		   const struct proc_crash *f, uint64_t wall_ns)
{
	bool has_pid = false;

	for (const char *at = pattern; *at; at++) {
		if (is_command && isspace((unsigned char)*at)) {
			if (out->length)
				break;
		} else if (*at != '%') {
			buf_add_char(out, *at);
		} else if (at[1]) {
			has_pid |= *++at == 'p';
			add_specifier(out, *at, f, wall_ns);
		}
	}
	return has_pid;
}

static void name_file(char *path, const char *pattern, const struct proc_crash *f, uint64_t wall_ns)
{
	CLEANUP(buf_free) struct buf name = { 0 };

	if (!expand(&name, pattern, false, f, wall_ns) && sysctl_is_set("kernel/core_uses_pid"))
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

static const char *judge_file(struct crash *c, const char *pattern)
{
	const struct proc_crash *f = &c->facts;
	bool is_late_in_second = c->wall_ns % NS_PER_SEC > NS_PER_SEC / 2;
	const char *verdict;

	name_file(c->path, pattern, f, c->wall_ns);
	name_file(c->other_path, pattern, f,
		  is_late_in_second ? c->wall_ns + CLOCK_DOUBT_NS : c->wall_ns - CLOCK_DOUBT_NS);

	bool is_in_cwd = !strchr(c->path, '/');

	if (f->core_limit < (uint64_t)sysconf(_SC_PAGESIZE))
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
		verdict = crash_check_directory(c);
	if (c->path[0])
		make_absolute(c->path, f->cwd);
	return verdict;
}

static const char *judge_receiver(struct crash *c, const char *pattern, bool is_socket)
{
	CLEANUP(buf_free) struct buf name = { 0 };

	expand(&name, pattern, true, &c->facts, c->wall_ns);
	snprintf(c->path, sizeof(c->path), "%s", buf_text(&name));
	if (!is_socket && *pattern && c->facts.core_limit == PIPE_RECURSION_LIMIT)
		return "pipe-limit";
	if (!name.length)
		return "empty";
	if (!crash_finds_receiver(c, is_socket))
		return "no-helper";
	return is_socket ? "socket" : "pipe";
}

static bool has_core_sockets(struct kernel *k)
{
	return kernel_type(k, "coredump_type_t", BTF_KIND_ENUM);
}

void crash_judge(struct crash *c, struct kernel *k)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	bool is_known = read_sysctl("kernel/core_pattern", &text);
	const char *pattern = buf_text(&text);

	if (!c->facts.dumpable)
		c->verdict = why_not_dumpable(&c->facts);
	else if (!is_known)
		c->verdict = "unknown";
	else if (*pattern == '|')
		c->verdict = judge_receiver(c, pattern + 1, false);
	else if (*pattern == '@' && has_core_sockets(k))
		c->verdict = judge_receiver(c, pattern + strspn(pattern, "@"), true);
	else
		c->verdict = judge_file(c, pattern);
}
