/* dtmalloc_site.bpf.h - which function asked for an allocation, and whether it is only a wrapper.
 *
 * The kernel is asked for the name of each site when that first appears: reading all its symbols
 * would take longer than the rest of start-up. */
#pragma once

#include "bpf/provider.h"
#include "provider/dtmalloc/dtmalloc.h"

#define UNWIND_DEPTH 16
#define SITE_SLOT_BITS 12
#define ROLE_BITS 2

DW_SETTINGS(struct dtmalloc_settings, settings);

/* A two-way cache of roles. A word holds the site and, in its low bits, the role, so that one store
 * updates both. */
__u64 known_sites[1 << SITE_SLOT_BITS];

DW_INLINE __u64 *places_of(__u64 site)
{
	return &known_sites[site * 0x9e3779b97f4a7c15ULL >> (64 - SITE_SLOT_BITS) & ~1ULL];
}

/* A site is a return address, so it may be a function's very end but not its start. The name may
 * go on with the compiler's suffixes and the module. */
DW_INLINE long name_site(void *out, __u32 size, __u64 *site)
{
	--*site;
	return bpf_snprintf(out, size, "%ps", site, sizeof(*site));
}

DW_ROUTINE long role_by_name(__u64 first, __u64 second)
{
	for (__u64 i = 0; i < DTMALLOC_MAX_ALLOCATORS; i++) {
		const volatile struct dtmalloc_allocator *a = &settings.allocators[i];

		if (!(((first ^ a->name[0]) & a->mask[0]) | ((second ^ a->name[1]) & a->mask[1])))
			return (long)a->role;
	}
	return DTMALLOC_CALLER;
}

DW_ROUTINE long learn_role(__u64 site)
{
	__u64 name[3] = {}, word = site << ROLE_BITS, *places = places_of(site);

	if (name_site(name, sizeof(name), &site) < 0)
		return DTMALLOC_CALLER;

	long role = role_by_name(name[0], name[1]);

	places[1] = places[0];
	places[0] = word | role;
	return role;
}

/* An enum dtmalloc_role. */
DW_ROUTINE long role_of(__u64 site)
{
	const __u64 *places = places_of(site);

#pragma unroll
	for (int i = 0; i < 2; i++) {
		__u64 role = places[i] ^ site << ROLE_BITS;

		if (role < 1 << ROLE_BITS)
			return (long)role;
	}
	return learn_role(site);
}

/* The first function on the stack above the allocator's own; 0 if those are not there. */
DW_STATIC_ROUTINE __u64 caller_of_allocator(void *ctx)
{
	__u64 frames[UNWIND_DEPTH] = {};
	bool is_inside = false;

	bpf_get_stack(ctx, frames, sizeof(frames), 0);
	for (int i = 0; i < UNWIND_DEPTH; i++) {
		if (role_of(frames[i]) >= DTMALLOC_KMALLOC_WRAPPER)
			is_inside = true;
		else if (is_inside)
			return frames[i];
	}
	return 0;
}

/* A bit for each of the settings' names that means the site's function. */
DW_ROUTINE long names_of_site(__u64 site)
{
	for (__u64 i = 0; i < DTMALLOC_MAX_RANGES && i < settings.range_count; i++)
		if (site - 1 - settings.ranges[i].start < settings.ranges[i].size)
			return settings.ranges[i].names;
	return 0;
}

/* The name ends before the compiler's suffixes and the module. */
DW_CALLBACK long end_name(__u32 i, struct dw_str **where)
{
	char *c = (*where)->b + dw_at_most(i, DW_STR_MAX);

	if (*c == '.' || *c == ' ')
		*c = '\0';
	return !*c;
}

DW_ROUTINE long malloc_function(struct dw_fire *fire, struct dw_str *out)
{
	struct dw_str *where = out;

	if (!fire || !out)
		return -1;
	if (!dtmalloc_payload(fire)->site)
		return dw_add(out, 0, "unknown");
	out->work[0] = dtmalloc_payload(fire)->site;
	name_site(out->b, DW_NAME_CHARS, out->work);
	return bpf_loop(DW_NAME_CHARS, end_name, &where, 0);
}
