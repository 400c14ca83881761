/* The table of system calls. */
#include "unit/unit.h"

#include "kernel/call_rows.h"
#include "kernel/calls.h"

#include <fnmatch.h>

static const struct dw_call *call_named(const char *name)
{
	int id = calls_find(name);

	assert_true(id >= 0);
	return &calls_table()->call[id];
}

TEST(no_call_is_in_two_rows)
{
	const struct dw_calls *t = calls_table();

	for (int id = 0; id < t->count; id++) {
		int rows = 0;

		for (size_t i = 0; i < call_row_count; i++)
			rows += has_word(call_rows[i].names, t->call[id].name);
		if (rows > 1)
			fail_msg("%s is in %d rows", t->call[id].name, rows);
	}
}

/* The kernel names the variants of a call alike, so one that the table has missed shows here. */
TEST(every_variant_of_a_call_is_in_its_class)
{
	static const struct {
		uint64_t class;
		const char *patterns[8];
	} rows[] = {
		{ CALL_READS, { "read", "readv", "pread*", "recv*" } },
		{ CALL_WRITES, { "write*", "pwrite*" } },
		{ CALL_SENDS, { "send", "sendto", "send*msg" } },
		{ CALL_POLLS, { "poll", "ppoll*", "*select*", "epoll_wait", "epoll_pwait*" } },
		{ CALL_OPENS, { "open", "openat*", "creat", "open_by_handle_at" } },
		{ CALL_CHECKS_ACCESS, { "*access*" } },
		{ CALL_REMOVES, { "unlink*", "rmdir" } },
		{ CALL_RENAMES, { "rename*" } },
		{ CALL_MAKES_DIRECTORY, { "mkdir*" } },
		{ CALL_SYNCS, { "*sync*" } },
		{ CALL_FORKS, { "*fork", "clone*" } },
		{ CALL_EXECS, { "execve*" } },
		{ CALL_CHANGES_OWNER, { "*chown*" } },
		{ CALL_CHANGES_MODE, { "*chmod*" } },
		{ CALL_READS_LINK, { "readlink*" } },
		{ CALL_TIME64, { "*time64" } },
		{ CALL_SIGNALS, { "*kill", "*sigqueueinfo", "*send_signal" } },
	};
	const struct dw_calls *t = calls_table();

	each_row(row, rows) {
		for (const struct dw_call *c = t->call; c < t->call + t->count; c++) {
			bool is_named_so = false;

			for (const char *const *p = row->patterns; *p; p++)
				is_named_so |= fnmatch(*p, c->name, 0) == 0;
			if (is_named_so != ((c->classes & row->class) != 0))
				fail_msg("%s is wrong about the class of %s", c->name,
					 row->patterns[0]);
		}
	}
}

TEST(only_a_look_is_a_look_up)
{
	static const char *const looks[] = { "statx",	   "fstatat64", "faccessat2",
					     "readlinkat", "lgetxattr", "listxattrat" };
	static const char *const changes[] = { "unlinkat", "symlink", "linkat", "setxattr",
					       "removexattrat" };

	each_row(name, looks)
		assert_true(call_named(*name)->classes & CALL_LOOKS_UP);
	each_row(name, changes)
		assert_false(call_named(*name)->classes & CALL_LOOKS_UP);
}

TEST(a_copy_has_two_descriptors)
{
	assert_int_equal(call_named("sendfile")->fd, 2);
	assert_int_equal(call_named("sendfile")->to_fd, 1);
	assert_int_equal(call_named("splice")->fd, 1);
	assert_int_equal(call_named("splice")->to_fd, 3);
}

TEST(the_longest_name_of_a_call_is_whole)
{
	assert_true(calls_find("sched_rr_get_interval_time64") >= 0);
}

TEST(a_set_of_calls_is_read_from_its_classes)
{
	static const struct {
		const char *set, *inside, *outside;
	} rows[] = {
		{ "%reads", "recvmsg", "readlink" },
		{ "%reads-receives", "preadv2", "recvmsg" },
		{ "%OPENS+takes_path", "creat", "open_by_handle_at" },
		{ "%opens+takes_path-takes_directory", "open", "openat2" },
	};
	static const char *const mistakes[] = { "%", "%read", "%reads+", "%reads+%writes" };
	struct call_set set;

	each_row(row, rows) {
		assert_true(call_set_parse(row->set, &set));
		assert_true(call_set_has(&set, call_named(row->inside)->classes));
		assert_false(call_set_has(&set, call_named(row->outside)->classes));
	}
	each_row(text, mistakes)
		assert_false(call_set_parse(*text, &set));
}
