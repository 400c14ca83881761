/* jail.h - what the two halves of the jail provider agree on. */
#pragma once

#include "hook/call_table.h"

enum jail_probe {
	JAIL_SET,
	JAIL_ATTACH,
	JAIL_GET,
	JAIL_REMOVE,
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

struct jail_payload {
	__s64 jid;
	__u64 kinds;	       /* CLONE_NEW* flags */
	__u64 numbers;	       /* 0 for none; a task that has those namespaces; or the one number */
	struct cgroup *cgroup; /* or NULL */
	enum jail_action action;
	union {
		__u64 detail;	   /* JAIL_QUERY's request, or JAIL_END's wait status */
		struct file *file; /* that was written, for JAIL_MAP and JAIL_MOVE; or NULL */
	};
};

DW_PAYLOAD_BESIDE_CALL(jail);

struct jail_settings {
	__u64 decoders; /* a bit for each enum call_decoder that an enabled probe needs */
};
