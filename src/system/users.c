#include "system/users.h"

#include "system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_ANSWER (4 << 20)
#define ID_FIELD 2 /* in a line of passwd(5) or group(5) */
#define HOME_FIELD 5

const char *users_getent;

/* Adds what `getent DATABASE KEY` prints. False if it finds nothing, or cannot be run. */
static bool ask_getent(const char *database, const char *key, struct buf *out)
{
	const char *words[] = { "getent", database, "--", key, NULL }, *environment[] = { NULL };
	posix_spawn_file_actions_t actions;
	int ends[2], status = 1;
	pid_t pid;

	if (!users_getent || pipe2(ends, O_CLOEXEC) < 0)
		return false;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

	int error = posix_spawn(&pid, users_getent, &actions, NULL, (char **)words,
				(char **)environment);

	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	file_read_fd(ends[0], LONGEST_ANSWER, out);
	close(ends[0]);
	while (!error && waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	return status == 0;
}

static bool add_field(const char *line, int index, struct buf *out)
{
	for (; index; index--) {
		line += strcspn(line, ":\n");
		if (*line++ != ':')
			return false;
	}
	buf_add(out, line, strcspn(line, ":\n"));
	return true;
}

static bool parse_id(const char *text, uint32_t *id)
{
	uint64_t number;

	if (!text || !parse_digits(text, &number) || number >= UINT32_MAX)
		return false;
	*id = (uint32_t)number;
	return true;
}

static bool ask_for_id(const char *database, const char *name, uint32_t *id)
{
	CLEANUP(buf_free) struct buf line = { 0 }, field = { 0 };

	return ask_getent(database, name, &line) && add_field(buf_text(&line), ID_FIELD, &field) &&
	       parse_id(buf_text(&field), id);
}

bool user_by_name(const char *name, uint32_t *uid)
{
	const struct passwd *entry = getpwnam(name);

	if (entry)
		*uid = entry->pw_uid;
	return entry || ask_for_id("passwd", name, uid);
}

bool group_by_name(const char *name, uint32_t *gid)
{
	const struct group *entry = getgrnam(name);

	if (entry)
		*gid = entry->gr_gid;
	return entry || ask_for_id("group", name, gid);
}

bool user_by_uid(uid_t uid, struct buf *name, struct buf *home)
{
	CLEANUP(buf_free) struct buf key = { 0 }, line = { 0 };
	const struct passwd *entry = getpwuid(uid);

	if (entry) {
		buf_add_text(name, entry->pw_name);
		buf_add_text(home, entry->pw_dir);
		return true;
	}
	buf_add_unsigned(&key, uid);
	return ask_getent("passwd", buf_text(&key), &line) &&
	       add_field(buf_text(&line), HOME_FIELD, home) && add_field(line.data, 0, name);
}

/* getent prints the name, which may hold spaces, and then the numbers. */
static bool ask_for_groups(const char *name, gid_t first, struct buf *groups)
{
	CLEANUP(buf_free) struct buf line = { 0 };
	uint32_t gid;

	if (!ask_getent("initgroups", name, &line) || !starts_with(buf_text(&line), name))
		return false;
	buf_add(groups, &first, sizeof(first));
	for (char *rest = line.data + strlen(name); rest;)
		if (parse_id(strsep(&rest, " \n"), &gid) && gid != first)
			buf_add(groups, &gid, sizeof(gid));
	return true;
}

/* getent comes first, since a user who is in /etc/passwd can still have groups in LDAP. */
void user_groups(const char *name, gid_t gid, struct buf *groups)
{
	int count = NGROUPS_MAX;

	if (ask_for_groups(name, gid, groups))
		return;
	getgrouplist(name, gid, (gid_t *)buf_reserve(groups, NGROUPS_MAX * sizeof(gid)), &count);
	groups->length += (size_t)MIN(count, NGROUPS_MAX) * sizeof(gid);
}

static uint32_t from_sudo(const char *variable, uint32_t otherwise)
{
	uint32_t id;

	return !getuid() && parse_id(getenv(variable), &id) ? id : otherwise;
}

uid_t invoking_user(void)
{
	return from_sudo("SUDO_UID", getuid());
}

static void set_or_unset(const char *variable, const char *value)
{
	if (*value)
		setenv(variable, value, 1);
	else
		unsetenv(variable);
}

int become_invoking_user(void)
{
	CLEANUP(buf_free) struct buf name = { 0 }, home = { 0 }, groups = { 0 };
	uid_t uid = invoking_user();
	gid_t gid = from_sudo("SUDO_GID", getgid());

	if (uid == getuid())
		return 0;
	if (!user_by_uid(uid, &name, &home)) {
		buf_add_text(&name, getenv("SUDO_USER") ?: "");
		buf_add_text(&home, getenv("SUDO_HOME") ?: "/");
	}
	set_or_unset("HOME", buf_text(&home));
	set_or_unset("USER", buf_text(&name));
	set_or_unset("LOGNAME", name.data);
	if (name.length)
		user_groups(name.data, gid, &groups);
	if (setgroups(groups.length / sizeof(gid), (gid_t *)groups.data) < 0 || setgid(gid) < 0)
		return -1;
	return setuid(uid);
}
