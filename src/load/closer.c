/* The hooks that run for every system call or packet, which the light recorder attaches only for a
 * closer look. They are loaded from the start, since a sick machine may have no time or memory for
 * that. */
#include "load/loader.h"

#include <unistd.h>

#define BUSY_TRACEPOINTS                                                                           \
	"sys_enter sys_exit net_dev_queue net_dev_xmit netif_receive_skb tcp_probe "               \
	"sock_send_length sock_recv_length kmalloc kfree kmem_cache_alloc kmem_cache_free"

bool closer_holds_back(const struct tracer *t, const struct use *u)
{
	return u->target && has_word(BUSY_TRACEPOINTS, u->target) &&
	       program_option(t->program, "light");
}

bool hooks_holds_back(const struct hooks *h)
{
	vec_each(u, &h->uses)
		if (closer_holds_back(h->tracer, u))
			return !h->tracer->closer_links.count;
	return false;
}

bool tracer_needs_closer_look(const struct tracer *t, const struct probe *p)
{
	vec_each(h, &t->hooks)
		vec_each(u, &(*h)->uses)
			if ((*h)->provider == p->owner && u->sites & p->sites & ~SITE_USER &&
			    closer_holds_back(t, u))
				return true;
	return false;
}

void tracer_look_closer(struct tracer *t, bool is_on)
{
	while (t->closer_links.count)
		close(t->closer_links.at[--t->closer_links.count]);
	vec_each(h, &t->hooks) {
		vec_each(u, &(*h)->uses) {
			bool is_wanted = is_on && !(*h)->why_absent && closer_holds_back(t, u);
			int fd = is_wanted ? use_attach(u) : -1;

			if (fd >= 0)
				vec_push(&t->arena, &t->closer_links, fd);
		}
	}
}
