#include "system/users.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

bool user_by_name(const char *name, uint32_t *uid)
{
	const struct passwd *entry = getpwnam(name);

	if (entry)
		*uid = entry->pw_uid;
	return entry;
}

bool group_by_name(const char *name, uint32_t *gid)
{
	const struct group *entry = getgrnam(name);

	if (entry)
		*gid = entry->gr_gid;
	return entry;
}

static uint32_t from_sudo(const char *variable, uint32_t otherwise)
{
	const char *text = getenv(variable);
	uint64_t id;

	if (getuid() || !text || !parse_digits(text, &id) || id >= UINT32_MAX)
		return otherwise;
	return (uint32_t)id;
}

uid_t invoking_user(void)
{
	return from_sudo("SUDO_UID", getuid());
}

int become_invoking_user(void)
{
	uid_t uid = invoking_user();
	gid_t gid = from_sudo("SUDO_GID", getgid());

	if (uid == getuid())
		return 0;

	const struct passwd *entry = getpwuid(uid);

	if (entry) {
		setenv("HOME", entry->pw_dir, 1);
		setenv("USER", entry->pw_name, 1);
		setenv("LOGNAME", entry->pw_name, 1);
	}
	if ((entry ? initgroups(entry->pw_name, gid) : setgroups(0, NULL)) < 0 || setgid(gid) < 0)
		return -1;
	return setuid(uid);
}
