/* users.h - user and group names, and whoever called sudo. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

bool user_by_name(const char *name, uint32_t *uid);
bool group_by_name(const char *name, uint32_t *gid);

/* The user on whose behalf dwatch runs: under sudo the caller of sudo, else the real user. */
uid_t invoking_user(void);

/* Under sudo, takes on that user's ids, groups and home. Returns -1 with errno set. */
int become_invoking_user(void);
