/* jail.h - what the two halves of the jail provider agree on. */
#pragma once

#include "hook/call_table.h"

enum jail_probe {
	JAIL_SET,
	JAIL_ATTACH,
	JAIL_GET,
	JAIL_REMOVE,
};

enum jail_arg {
	JAIL_ARG_JID,
	JAIL_ARG_KINDS,	  /* CLONE_NEW* flags */
	JAIL_ARG_NUMBERS, /* 0 for none; a task that has those namespaces; or the one number */
	JAIL_ARG_CGROUP,  /* a struct cgroup, or 0 */
	JAIL_ARG_ACTION,
	JAIL_ARG_DETAIL, /* a query's request, an init's wait status, or a file that was written */
};

/* clang-format off */
/* The values of jail_action. */
#define JAIL_ACTIONS(each) \
	each(JAIL_CLONE, "clone") \
	each(JAIL_UNSHARE, "unshare") \
	each(JAIL_ROOT, "root") \
	each(JAIL_NAME, "name") \
	each(JAIL_MAP, "map") \
	each(JAIL_ENTER, "enter") \
	each(JAIL_MOVE, "move") \
	each(JAIL_QUERY, "query") \
	each(JAIL_END, "end") \
	each(JAIL_RMDIR, "rmdir")
/* clang-format on */

#define JAIL_ACTION_NAME(name, text) name,
enum jail_action {
	JAIL_ACTIONS(JAIL_ACTION_NAME) JAIL_ACTION_COUNT
};

struct jail_settings {
	__u64 decoders; /* a bit for each enum call_decoder that an enabled probe needs */
};
