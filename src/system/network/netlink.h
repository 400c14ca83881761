/* netlink.h - questions to the kernel over netlink, in the calling thread's namespace. */
#pragma once

#include "base/buf.h"

#include <libmnl/libmnl.h>

#define NETLINK_REQUEST 2048 /* bytes, for a request's buffer */
#define MOST_ATTRIBUTES 32

/* By type; NULL for one that is absent. */
struct attributes {
	const struct nlattr *of[MOST_ATTRIBUTES];
};

/* NULL with errno set. */
struct mnl_socket *netlink_open(int bus);
void netlink_close(struct mnl_socket **s); /* for CLEANUP() */

/* Adds the messages of the answer to `answer`. Returns 0 or an errno. */
int netlink_ask(struct mnl_socket *s, const struct nlmsghdr *request, struct buf *answer);

/* NULL if there is none. */
static inline const struct nlmsghdr *first_message(const struct buf *answer)
{
	return answer->length ? (const struct nlmsghdr *)answer->data : NULL;
}

#define each_message(m, answer)                                                                    \
	for (const struct nlmsghdr *m = (const void *)(answer)->data;                              \
	     m && (const char *)m < (answer)->data + (answer)->length;                             \
	     m = (const void *)((const char *)m + NLMSG_ALIGN(m->nlmsg_len)))

/* Those after a message's own header of this size, and those inside another, which may be NULL. */
struct attributes attributes_of(const struct nlmsghdr *m, size_t header);
struct attributes attributes_in(const struct nlattr *nest);

/* These give "" or 0 for an attribute that is absent or too short. */
const char *attribute_text(const struct nlattr *a);
uint32_t attribute_u32(const struct nlattr *a);
