/* The verdict on a core, from facts alone. */
#include "unit/files.h"
#include "unit/unit.h"

#include "provider/proc/crash.h"
#include "system/file.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#define NO_LIMIT UINT64_MAX
#define USER 1000

static const char *writable(struct crash *c)
{
	return "file";
}

static bool exists_unless_gone(const struct crash *c, bool is_socket)
{
	return !strstr(c->path, "gone");
}

static bool no(void)
{
	return false;
}

static struct core_machine machine(const char *pattern)
{
	return (struct core_machine){
		.pattern = pattern,
		.has_sockets = true,
		.has_cpu_specifier = true,
		.page_size = 4096,
		.check_directory = writable,
		.finds_receiver = exists_unless_gone,
		.systemd_stores_none = no,
	};
}

/* /bin/app, pid 7, on CPU 3, in /srv. It has had this uid and gid since its exec. */
static struct crash crash_of(uint32_t id)
{
	return (struct crash){ .info = {
				       .auxv = { AT_EUID, id, AT_EGID, id },
				       .core_limit = NO_LIMIT,
				       .dumpable = 1,
				       .cpu = 3,
				       .own_pid = 7,
				       .euid = id,
				       .egid = id,
				       .fsuid = id,
				       .fsgid = id,
				       .exe_mode = 0755,
				       .paths = "/bin/app\0/\0/srv",
			       } };
}

TEST(the_pattern_decides_where_a_core_goes)
{
	static const struct {
		const char *pattern;
		uint64_t limit;
		const char *verdict, *path;
		bool is_limit_passed;
	} rows[] = {
		{ "core.%f.%p.%C%", NO_LIMIT, "file", "/srv/core.app.7.3" },
		{ "core", 4095, "limit", "/srv/core" },
		{ "|/lib/systemd-coredump %P %c", 0, "helper-limit", "/lib/systemd-coredump",
		  true },
		{ "|/lib/systemd-coredump %P %c", 4095, "helper-limit", "/lib/systemd-coredump",
		  true },
		{ "|/lib/systemd-coredump %P %c", 4096, "pipe", "/lib/systemd-coredump" },
		{ "|/lib/systemd-coredump %P %c", 1, "pipe-limit", "/lib/systemd-coredump" },
		{ "|/lib/systemd-coredump %P 9223372036854775808", 0, "pipe",
		  "/lib/systemd-coredump" },
		{ "|/lib/systemd-coredump %%c", 0, "pipe", "/lib/systemd-coredump" },
		{ "| /share/apport -c%c", 0, "pipe", "/share/apport", true },
		{ "|/gone %c", 0, "no-helper", "/gone" },
		{ "|", 0, "empty", "" },
		{ "@/run/s%p.sock", 0, "socket", "/run/s%p.sock" },
		{ "@@/run/..s", 1, "socket", "/run/..s" },
		{ "@/run/gone", 0, "no-socket", "/run/gone" },
		{ "@/run/s %p", 0, "bad-socket", "/run/s %p" },
		{ "@/run/../s", 0, "bad-socket", "/run/../s" },
		{ "@@@/run/s", 0, "bad-socket", "@/run/s" },
		{ "@@", 0, "empty", "" },
		{ NULL, 0, "unknown", "" },
	};

	each_row(row, rows) {
		struct core_machine m = machine(row->pattern);
		struct crash c = crash_of(USER);

		c.info.core_limit = row->limit;
		crash_judge(&c, &m);
		assert_string_equal(c.verdict, row->verdict);
		assert_string_equal(c.path, row->path);
		assert_int_equal(c.is_limit_passed, row->is_limit_passed);
	}
}

TEST(an_older_kernel_knows_neither_sockets_nor_the_cpu)
{
	struct core_machine m = machine("@core.%C.x");
	struct crash c = crash_of(USER);

	m.has_sockets = m.has_cpu_specifier = false;
	m.uses_pid = true;
	crash_judge(&c, &m);
	assert_string_equal(c.verdict, "file");
	assert_string_equal(c.path, "/srv/@core..x.7");
}

TEST(why_a_process_is_undumpable_is_told_only_if_it_is_known)
{
	static const struct {
		uint32_t at_exec, now;
		bool may_have_changed_ids, may_set_ids, is_suid_dumpable;
		const char *verdict;
	} rows[] = {
		{ USER, USER, true, false, false, "prctl" },
		{ USER, USER, true, false, true, "prctl" },
		{ USER, USER, true, true, false, "undumpable" },
		{ 0, 0, false, true, false, "prctl" },
		{ 0, 0, true, true, false, "undumpable" },
		{ 0, USER, true, false, false, "set-id" },
		{ 0, USER, true, false, true, "undumpable" },
	};

	each_row(row, rows) {
		struct core_machine m = machine("core");
		struct crash c = crash_of(row->at_exec);

		m.is_suid_dumpable = row->is_suid_dumpable;
		c.info.dumpable = 0;
		c.info.euid = c.info.own_euid = row->now;
		c.info.may_have_changed_ids = row->may_have_changed_ids;
		c.info.permitted = row->may_set_ids ? CAPABILITY(CAP_SETUID) : 0;
		c.info.own_fsuid = c.info.own_egid = c.info.own_fsgid = row->at_exec;
		crash_judge(&c, &m);
		assert_string_equal(c.verdict, row->verdict);
	}
}

#define NONE "[Coredump]\nStorage=none\n"
#define EXTERNAL "[Coredump]\nStorage=external\n"
#define MAIN "/systemd/coredump.conf"
#define DROP_IN MAIN ".d/"

TEST(coredump_conf_is_read_in_the_order_of_systemd)
{
	static const struct {
		bool is_none;
		const char *path, *text, *other_path, *other_text;
	} rows[] = {
		{ false, "/etc/other.conf", NONE },
		{ true, "/etc" MAIN, "[Coredump]\r\n Storage = none \r\n" },
		{ false, "/etc" MAIN, "[Coredump]\n#Storage=none\n[Other]\nStorage=none\n" },
		{ true, "/etc" MAIN, NONE "Storage=nonsense\n" },
		{ false, "/etc" MAIN, "", "/usr/lib" MAIN, NONE },
		{ true, "/etc" MAIN, EXTERNAL, "/usr/lib" DROP_IN "a.conf", NONE },
		{ false, "/etc" DROP_IN "a.conf", NONE, "/usr/lib" DROP_IN "b.conf", EXTERNAL },
		{ false, "/etc" DROP_IN "a.conf", "", "/run" DROP_IN "a.conf", NONE },
	};
	CLEANUP(close_fd) int before = open(".", O_PATH | O_CLOEXEC);

	each_row(row, rows) {
		char root[] = "/tmp/dwatch-unit-XXXXXX";

		assert_non_null(mkdtemp(root));
		put_file(root, row->path, row->text);
		if (row->other_path)
			put_file(root, row->other_path, row->other_text);
		assert_int_equal(chdir(root), 0);

		bool is_none = coredump_conf_stores_none();

		assert_int_equal(fchdir(before), 0);
		remove_tree(root);
		assert_int_equal(is_none, row->is_none);
	}
}
