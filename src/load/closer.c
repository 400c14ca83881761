/* The hooks that run for every system call or packet, which the light recorder attaches only for a
 * closer look. They are loaded from the start, since a sick machine may have no time or memory for
 * that. */
#include "load/loader.h"

#include "d/variable.h"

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

struct search {
	size_t map;
	int stores;
};

static bool is_entry(const struct node *n, size_t map)
{
	return n && n->kind == N_VARIABLE && n->variable->map == map;
}

static bool is_empty(const struct node *n)
{
	while (n && n->kind == N_CAST)
		n = n->a;
	return !n || (n->kind == N_NUMBER && !n->number) || (n->kind == N_STRING && !*n->text);
}

/* To assign 0 or "" frees an entry. */
static void count_stores(const struct node *n, void *search)
{
	struct search *s = search;

	if (is_entry(n->a, s->map))
		s->stores += n->kind == N_ASSIGN ? n->op || !is_empty(n->b)
						 : n->kind == N_PART || n->kind == N_ADDRESS;
}

static bool always_runs(const struct tracer *t, const struct class *class)
{
	vec_each(p, &class->probes)
		if (!tracer_needs_closer_look(t, *p))
			return true;
	return false;
}

bool closer_alone_fills(const struct tracer *t, size_t map)
{
	struct search s = { map };

	if (!program_option(t->program, "light") || t->program->error_class)
		return false;
	vec_each(class, &t->program->classes) {
		if (!always_runs(t, *class))
			continue;
		vec_each(c, &(*class)->clauses) {
			tree_walk((*c)->test, count_stores, &s);
			vec_each(statement, &(*c)->body)
				tree_walk(*statement, count_stores, &s);
		}
	}
	return !s.stores;
}

void tracer_look_closer(struct tracer *t, bool is_on)
{
	while (t->closer_links.count)
		close(t->closer_links.at[--t->closer_links.count]);
	vec_each(h, &t->hooks) {
		if (is_on)
			hooks_tick_by(*h, now_ns()); /* Its pause may have been a slowed one. */
		vec_each(u, &(*h)->uses) {
			bool is_wanted = is_on && !(*h)->why_absent && closer_holds_back(t, u);
			int fd = is_wanted ? use_attach(*h, u) : -1;

			if (fd >= 0)
				vec_push(&t->arena, &t->closer_links, fd);
		}
	}
}
