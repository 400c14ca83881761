#include "track/socket/words.h"

#include <arpa/inet.h>

const char *endpoint_words(struct arena *a, const __u32 *address, unsigned version, unsigned port)
{
	char text[INET6_ADDRSTRLEN];

	inet_ntop(version == 6 ? AF_INET6 : AF_INET, address, text, sizeof(text));
	if (!port)
		return arena_printf(a, "%s", text);
	return arena_printf(a, version == 6 ? "[%s]:%u" : "%s:%u", text, port);
}

const char *process_words(struct arena *a, const struct dw_who *who)
{
	if (who->pid == DW_PID_OUTSIDE)
		return "a process outside this pid namespace";
	if (!who->pid)
		return who->marks & DW_MARK_UNKNOWN ? "an unknown process" : "the kernel";
	return arena_printf(a, "%.*s[%d]", DW_NAME_MAX, who->name, who->pid);
}

const char *time_words(struct arena *a, uint64_t ns)
{
	if (ns >= NS_PER_SEC)
		return arena_printf(a, "%.1f s", (double)ns / NS_PER_SEC);
	return arena_printf(a, "%.*f ms", ns < 10 * NS_PER_MS ? 2 : 0, (double)ns / NS_PER_MS);
}

const char *netns_words(struct arena *a, uint32_t netns, uint32_t own)
{
	return netns == own || !netns ? "" : arena_printf(a, " in net:[%u]", netns);
}

bool address_is_wildcard(const __u32 *address)
{
	return !(address[0] | address[1] | address[2] | address[3]);
}

bool address_is_loopback(const __u32 *address, unsigned version)
{
	if (version == 6)
		return !memcmp(address, &in6addr_loopback, sizeof(in6addr_loopback));
	return ntohl(address[0]) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}
