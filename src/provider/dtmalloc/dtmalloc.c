/* dtmalloc::TYPE:malloc and :free, and dtmalloc:::held with the results of each scan. */
#include "provider/dtmalloc/dtmalloc.h"

#include "catalog/catalog.h"
#include "hook/interrupt.h"
#include "system/slab.h"
#include "system/symbols/symbols.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fnmatch.h>

#define AT_MALLOC SITE(0)
#define AT_FREE SITE(1)
#define SCAN_EVERY (3 * NS_PER_SEC)
#define EVENT_BUCKETS (32 << 10)
#define NAME_END_BITS 0xd0 /* clear in NUL, ' ' and '.', but in no character of an identifier */
#define UNUSED_PROBE (DTMALLOC_HELD + 1)

struct state {
	struct dtmalloc_settings settings;
	const char *names[DTMALLOC_MAX_NAMES];
	bool can_scan;
	int64_t untracked; /* as last reported */
	uint64_t due;
};

static const struct probe_value event_values[] = {
	{ "probefunc", "string", FROM_ROUTINE, 0, "malloc_type" },
	{ "malloctype", "string", FROM_ROUTINE, 0, "malloc_type" },
	{ "malloccache", "string", FROM_ROUTINE, 0, "malloc_cache" },
	{ "mallocfunc", "string", FROM_ROUTINE, 0, "malloc_function" },
	{ "allocator", "string", FROM_ROUTINE, 0, "malloc_allocator" },
	{ "mallocsite", "uint64_t", FROM_PAYLOAD(dtmalloc, site) },
	{ "mallocsize", "int64_t", FROM_PAYLOAD(dtmalloc, size) },
	{ "malloccount", "int64_t", FROM_PAYLOAD(dtmalloc, count) },
	{ 0 },
};

static const struct probe_value held_values[] = {
	{ "probefunc", "string", FROM_PAYLOAD_STRING(dtmalloc, type) },
	{ "malloctype", "string", FROM_PAYLOAD_STRING(dtmalloc, type) },
	{ "mallocsize", "int64_t", FROM_PAYLOAD(dtmalloc, size) },
	{ "malloccount", "int64_t", FROM_PAYLOAD(dtmalloc, count) },
	{ 0 },
};

/* The filters have chosen what the scan counts, so they do not apply to its results. */
static const struct probe fixed[] = {
	{ "dtmalloc", "", "", "malloc", DTMALLOC_MALLOC, event_values, AT_MALLOC },
	{ "dtmalloc", "", "", "free", DTMALLOC_FREE, event_values, AT_FREE },
	{ "dtmalloc", "", "", "held", DTMALLOC_HELD, held_values, SITE_USER, PROBE_UNFILTERED },
};

/* Functions that allocate for their callers. A pattern has up to 15 characters, and maybe a '*'. */
static const struct {
	enum dtmalloc_role role;
	const char *pattern;
} allocators[] = {
	{ DTMALLOC_KMALLOC_CORE, "__kmalloc*" },
	{ DTMALLOC_KMALLOC_CORE, "__do_kmalloc*" },
	{ DTMALLOC_KMALLOC_WRAPPER, "kvmalloc_node*" },
	{ DTMALLOC_KMALLOC_WRAPPER, "__kvmalloc_node*" },
	{ DTMALLOC_KMALLOC_WRAPPER, "kvrealloc*" },
	{ DTMALLOC_KMALLOC_WRAPPER, "krealloc*" },
	{ DTMALLOC_KMALLOC_WRAPPER, "__do_krealloc*" },
	{ DTMALLOC_KMALLOC_WRAPPER, "kvmemdup" },
	{ DTMALLOC_KMALLOC_WRAPPER, "vmemdup_user" },
	{ DTMALLOC_VMALLOC_WRAPPER, "__vmalloc" },
	{ DTMALLOC_VMALLOC_WRAPPER, "__vmalloc_no*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "__vmalloc_array*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "vmalloc" },
	{ DTMALLOC_VMALLOC_WRAPPER, "vmalloc_no*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "vmalloc_array*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "vmalloc_huge*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "vmalloc_user*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "vmalloc_32*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "vzalloc*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "__vcalloc*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "vcalloc*" },
	{ DTMALLOC_VMALLOC_WRAPPER, "vrealloc*" },
};

_Static_assert(ARRAY_SIZE(allocators) <= DTMALLOC_MAX_ALLOCATORS, "each needs a setting");

static bool is_function(const struct symbol *s, const char *pattern)
{
	char bare[256];
	size_t length = MIN(symbol_bare_length(s), sizeof(bare) - 1);

	memcpy(bare, s->name, length);
	bare[length] = '\0';
	return s->is_code && pattern_allows(pattern, bare);
}

/* Without privileges nothing is known, so any name may be right. */
static int check_type(struct arena *a, const char *type, struct diag *d)
{
	struct nearest near = { .typed = type };
	slab_caches caches = slab_list(a);
	struct diag hidden = { 0 };
	struct symbol s;

	vec_each(c, &caches)
		if (pattern_allows(type, c->name))
			return 0;
	if (symbols_require(&hidden) < 0)
		return 0;
	for (size_t at = 0; symbol_next(&at, &s);)
		if (is_function(&s, type))
			return 0;
	vec_each(c, &caches)
		nearest_offer(&near, c->name);
	for (size_t at = 0; symbol_next(&at, &s);)
		if (s.is_code && !strchr(s.name, '.'))
			nearest_offer(&near, s.name);
	return diag_fail(d, "'%s' is no slab cache and no kernel function%s", type,
			 nearest_hint(&near, "; 'dwatch -X dtmalloc-top' shows the types in use"));
}

static int list(struct listing *l, struct diag *d)
{
	const char *type = l->pattern.function;

	if (!streq(l->pattern.provider, "dtmalloc") || !type[strspn(type, "*")])
		return 0;
	if (check_type(l->catalog->arena, type, d) < 0)
		return -1;
	for (size_t i = DTMALLOC_MALLOC; i <= DTMALLOC_FREE; i++) {
		struct probe p = fixed[i];

		p.id = PROBE_NEXT_ID;
		p.function = p.aliases = type;
		listing_offer(l, &p);
	}
	return 0;
}

static int gather_names(struct hooks *h, struct diag *d)
{
	struct state *s = hooks_state(h);
	struct dtmalloc_settings *set = &s->settings;

	vec_each(each, hooks_probes(h)) {
		const struct probe *p = *each;
		size_t i = 0;

		if (!*p->function)
			continue;
		while (i < set->name_count && !streq(s->names[i], p->function))
			i++;
		if (i == DTMALLOC_MAX_NAMES)
			return diag_fail(d,
					 "dtmalloc takes at most %d types at once; use a pattern",
					 DTMALLOC_MAX_NAMES);
		if (i == set->name_count) {
			s->names[set->name_count++] = p->function;
			set->name_probes[i][0] = set->name_probes[i][1] = UNUSED_PROBE;
		}
		set->name_probes[i][p->sites == AT_FREE] = p->id;
	}
	return 0;
}

static void add_allocators(struct dtmalloc_settings *set)
{
	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++) {
		struct dtmalloc_allocator *a = &set->allocators[i];
		const char *pattern = allocators[i].pattern;
		size_t length = strcspn(pattern, "*");

		a->role = allocators[i].role;
		memcpy(a->name, pattern, length);
		memset(a->mask, 0xff, length);
		if (!pattern[length])
			((unsigned char *)a->mask)[length] = NAME_END_BITS;
	}
}

static int add_ranges(struct state *state, struct diag *d)
{
	struct dtmalloc_settings *set = &state->settings;
	struct symbol s;

	if (!set->name_count)
		return 0;
	if (symbols_require(d) < 0)
		return -1;
	for (size_t at = 0; symbol_next(&at, &s);) {
		uint32_t names = 0;

		for (size_t i = 0; i < set->name_count; i++)
			names |= (uint32_t)is_function(&s, state->names[i]) << i;
		if (!names)
			continue;
		if (set->range_count == DTMALLOC_MAX_RANGES)
			return diag_fail(d, "the types match over %d functions; narrow the pattern",
					 DTMALLOC_MAX_RANGES);
		set->ranges[set->range_count++] =
			(struct dtmalloc_range){ s.start, (uint32_t)(s.end - s.start), names };
	}
	return 0;
}

static void use_hooks(struct hooks *h, bool with_frees)
{
	struct kernel *k = hooks_kernel(h);
	bool by_tracepoint = kernel_tracepoint(k, "alloc_vmap_area");

	hooks_use(h, "on_kmalloc", AT_MALLOC);
	hooks_use(h, "on_cache_alloc", AT_MALLOC);
	if (with_frees) {
		hooks_use(h, "on_kfree", AT_FREE);
		hooks_use(h, "on_cache_free", AT_FREE);
	}
	/* The scan finds a missed free as it does an untraced one. */
	if (!hooks_wants_site(h, AT_FREE)) {
		hooks_ignore_misses(h, "on_kfree");
		hooks_ignore_misses(h, "on_cache_free");
	}
	if (!by_tracepoint &&
	    !(kernel_function(k, "alloc_vmap_area") && kernel_allows_function_probes(k))) {
		hooks_warn(h,
			   "vmalloc is left out: this kernel has no tracepoint for it, and refuses "
			   "function probes");
		return;
	}
	hooks_use(h, by_tracepoint ? "on_area" : "on_vmalloc", AT_MALLOC);
	if (with_frees)
		hooks_use(h, by_tracepoint ? "on_area_free" : "on_vfree", AT_FREE);
}

static int choose(struct hooks *h, struct diag *d)
{
	struct state *s = hooks_state(h);
	struct dtmalloc_settings *set = &s->settings;
	bool counts = hooks_enabled(h, DTMALLOC_HELD);

	if (interrupt_configure(h, d) < 0 || gather_names(h, d) < 0 || add_ranges(s, d) < 0)
		return -1;
	add_allocators(set);
	set->has_events = hooks_wants_site(h, AT_MALLOC | AT_FREE);
	set->has_frees = hooks_wants_site(h, AT_FREE);
	set->buckets = counts ? DTMALLOC_MAX_BUCKETS : set->has_frees ? EVENT_BUCKETS : 1;
	hooks_configure(h, "settings", set, sizeof(*set));
	hooks_size_map(h, "allocations", set->buckets);
	hooks_size_map(h, "callers", set->has_frees ? set->buckets * DTMALLOC_WAYS : 1);
	hooks_use(h, "find_pages", 0);
	if (counts || set->has_frees)
		hooks_use(h, "on_scan", 0);
	use_hooks(h, counts || set->has_frees);
	return 0;
}

static uint32_t names_matching(const struct state *s, const char *cache)
{
	uint32_t names = 0;

	for (size_t i = 0; i < s->settings.name_count; i++)
		names |= (uint32_t)pattern_allows(s->names[i], cache) << i;
	return names;
}

/* The kernel knows merged caches by any one of their names, so each stands for all. */
static void enter_cache_names(struct hooks *h)
{
	CLEANUP(arena_release) struct arena a = { 0 };
	const struct state *s = hooks_state(h);
	slab_caches caches = slab_list(&a);

	vec_each(c, &caches) {
		struct dtmalloc_cache_names names = { names_matching(s, c->name) };
		char key[DTMALLOC_NAME_MAX] = "";
		const char *other = NULL;

		vec_each(twin, &caches) {
			if (twin != c && c->shared && twin->shared &&
			    streq(c->shared, twin->shared)) {
				names.merged |= names_matching(s, twin->name);
				other = twin->name;
			}
		}
		if (names.own && other)
			hooks_warn(h,
				   "the kernel has merged cache %s with others, such as %s: all of "
				   "them are shown, by function",
				   c->name, other);
		strncpy(key, c->name, sizeof(key) - 1);
		if ((names.own || names.merged) &&
		    bpf_map_update_elem(hooks_map_fd(h, "cache_names"), key, &names, BPF_ANY) < 0) {
			hooks_warn(h, "cache %s is left out: %s", c->name, strerror(errno));
			hooks_lose(h, DW_LOSS_ENTRY, 1);
		}
	}
}

static int prepare(struct hooks *h, struct diag *d)
{
	struct state *s = hooks_state(h);
	bool has_pages = hooks_run(h, "find_pages", 0, 0) > 0;

	if (!has_pages && hooks_enabled(h, DTMALLOC_HELD))
		return diag_unsupported(d,
					"cannot find this kernel's slab pages, without which frees "
					"in bulk would look like leaks; use dtmalloc, or slabtop");
	if (!has_pages)
		hooks_warn(h,
			   "cannot find this kernel's slab pages: kmalloc's caches are not named, "
			   "and its frees are shown only for allocations that were seen");
	s->can_scan = has_pages && (hooks_enabled(h, DTMALLOC_HELD) || s->settings.has_frees);
	if (s->settings.name_count)
		enter_cache_names(h);
	return 0;
}

static void fire_change(struct hooks *h, const struct dtmalloc_total *t)
{
	struct dw_user_fire u = { { DTMALLOC_HELD }, .data_args = DW_IN_DATA(dtmalloc, type) };

	memcpy(u.data, t->name, strcspn(t->name, t->is_site ? ". " : ""));
	dtmalloc_payload(&u.fire)->size = t->bytes - t->reported_bytes;
	dtmalloc_payload(&u.fire)->count = t->count - t->reported_count;
	hooks_fire(h, &u);
}

/* Each total is left at zero for the next scan, or deleted if that changes nothing. */
static void fire_changes(struct hooks *h)
{
	int map = hooks_map_fd(h, "totals");
	uint64_t next;

	for (bool more = bpf_map_get_next_key(map, NULL, &next) == 0; more;) {
		struct dtmalloc_total t;
		uint64_t origin = next;

		more = bpf_map_get_next_key(map, &origin, &next) == 0;
		if (bpf_map_lookup_elem(map, &origin, &t) < 0)
			continue;
		if (t.bytes != t.reported_bytes || t.count != t.reported_count)
			fire_change(h, &t);
		t.reported_bytes = t.bytes;
		t.reported_count = t.count;
		t.bytes = t.count = 0;
		if (t.reported_count)
			bpf_map_update_elem(map, &origin, &t, BPF_EXIST);
		else
			bpf_map_delete_elem(map, &origin);
	}
}

static void scan(struct hooks *h)
{
	struct state *s = hooks_state(h);
	int untracked = 0;

	if (!s->can_scan)
		return;
	for (uint32_t at = 0; at < s->settings.buckets; at += DTMALLOC_SCAN_STEP) {
		untracked = hooks_run(h, "on_scan", at, 0);
		if (untracked < 0)
			hooks_skipped(h, 1);
	}
	if (untracked > 2 * s->untracked) {
		s->untracked = untracked;
		hooks_warn(h,
			   "stopped tracking %d allocations, the smallest first, as the table is "
			   "crowded; the figures are lower bounds, and a filter such as -p leaves "
			   "more room",
			   untracked);
	}
	fire_changes(h);
}

/* While a table asks for a scan before each redraw, none is taken in between. */
static void refresh(struct hooks *h, bool is_last)
{
	scan(h);
	((struct state *)hooks_state(h))->due = now_ns() + 2 * SCAN_EVERY;
}

static uint64_t tick(struct hooks *h, uint64_t now)
{
	struct state *s = hooks_state(h);

	if (now < s->due)
		return s->due;
	if (s->due)
		scan(h);
	s->due = now + SCAN_EVERY;
	return s->due;
}

const struct provider provider_dtmalloc = {
	.name = "dtmalloc",
	.probes = fixed,
	.probe_count = ARRAY_SIZE(fixed),
	.list = list,
	.capabilities = CAPABILITY(CAP_SYSLOG),
	.state_size = sizeof(struct state),
	.choose = choose,
	.prepare = prepare,
	.tick = tick,
	.refresh = refresh,
	.finish = scan,
};
