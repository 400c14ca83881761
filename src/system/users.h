/* users.h - user and group names, and whoever called sudo. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

/* The static program cannot load the machine's name services, such as LDAP or SSSD. It sets this to
 * the path of getent(1), which is then asked for what the files in /etc lack. */
extern const char *users_getent;

bool user_by_name(const char *name, uint32_t *uid);
bool group_by_name(const char *name, uint32_t *gid);

/* Adds the user's name and home directory. False if there is no such user. */
bool user_by_uid(uid_t uid, struct buf *name, struct buf *home);

/* Adds a gid_t for each group that the user gets at login, starting with `gid`. */
void user_groups(const char *name, gid_t gid, struct buf *groups);

/* The user on whose behalf dwatch runs: under sudo the caller of sudo, else the real user. */
uid_t invoking_user(void);

/* Under sudo, takes on that user's ids, groups and home. Returns -1 with errno set. */
int become_invoking_user(void);
