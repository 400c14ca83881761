#include "system/network/netlink.h"

#include <errno.h>

#define MOST_ANSWER (64 << 20)
#define PIECE 32768

struct mnl_socket *netlink_open(int bus)
{
	struct mnl_socket *s = mnl_socket_open2(bus, SOCK_CLOEXEC);

	/* Without this, a dump of routes ignores its filter. */
	if (s)
		mnl_socket_setsockopt(s, NETLINK_GET_STRICT_CHK, &(int){ 1 }, sizeof(int));
	return s;
}

void netlink_close(struct mnl_socket **s)
{
	if (*s)
		mnl_socket_close(*s);
}

static int keep(const struct nlmsghdr *m, void *answer)
{
	struct buf *all = answer;

	buf_add(all, m, m->nlmsg_len);
	buf_fill(all, 0, NLMSG_ALIGN(m->nlmsg_len) - m->nlmsg_len);
	if (all->length > MOST_ANSWER) {
		errno = E2BIG;
		return MNL_CB_ERROR;
	}
	return m->nlmsg_flags & NLM_F_MULTI ? MNL_CB_OK : MNL_CB_STOP;
}

int netlink_ask(struct mnl_socket *s, const struct nlmsghdr *request, struct buf *answer)
{
	uint32_t piece[PIECE / sizeof(uint32_t)];
	ssize_t result = mnl_socket_sendto(s, request, request->nlmsg_len);

	while (result > 0 && (result = mnl_socket_recvfrom(s, piece, sizeof(piece))) > 0)
		result = mnl_cb_run(piece, (size_t)result, 0, 0, keep, answer);
	return result < 0 ? errno : 0;
}

static int sort(const struct nlattr *a, void *attributes)
{
	if (mnl_attr_get_type(a) < MOST_ATTRIBUTES)
		((struct attributes *)attributes)->of[mnl_attr_get_type(a)] = a;
	return MNL_CB_OK;
}

struct attributes attributes_of(const struct nlmsghdr *m, size_t header)
{
	struct attributes all = { 0 };

	mnl_attr_parse(m, (unsigned)header, sort, &all);
	return all;
}

struct attributes attributes_in(const struct nlattr *nest)
{
	struct attributes all = { 0 };

	if (nest)
		mnl_attr_parse_nested(nest, sort, &all);
	return all;
}

const char *attribute_text(const struct nlattr *a)
{
	return a && mnl_attr_validate(a, MNL_TYPE_NUL_STRING) == 0 ? mnl_attr_get_str(a) : "";
}

uint32_t attribute_u32(const struct nlattr *a)
{
	return a && mnl_attr_get_payload_len(a) >= sizeof(uint32_t) ? mnl_attr_get_u32(a) : 0;
}
