#include "resolve/stack_store.h"

#include "base/hash.h"
#include "resolve/sleeper.h"

#include <fnmatch.h>

#define MAX_BYTES (32U << 20)
#define MOST_WAITING (8U << 20)

/* A stack's message, or a layout's struct code_area. */
struct entry {
	uint64_t id;
	size_t size;
	char *bytes;
	struct perf_map_owner owner; /* of a layout */
	bool is_layout;
	bool is_waiting;    /* a sleeper's copy, which has yet to be unwound */
	bool is_referenced; /* since the last eviction */
};

static struct hash entries;
static size_t waiting; /* the bytes of such copies */
static size_t total;   /* of the bytes that were added since the last eviction */

static struct entry *find(uint64_t id)
{
	struct entry *e = hash_find(&entries, &id, sizeof(id));

	if (e)
		e->is_referenced = true;
	return e;
}

/* The clock algorithm: an entry that has been used gets a second chance. */
static void evict(void)
{
	hash_each(each, &entries) {
		struct entry *e = each->value;

		if (e->is_referenced) {
			e->is_referenced = false;
			continue;
		}
		for (size_t at = 0; e->is_layout && at < e->size; at += sizeof(struct code_area))
			mapped_release(((struct code_area *)(e->bytes + at))->file);
		waiting -= e->is_waiting ? e->size : 0;
		hash_remove(&entries, &e->id, sizeof(e->id));
		free(e->bytes);
		free(e);
	}
	total = 0;
}

static void append(uint64_t id, bool is_layout, const void *bytes, size_t size)
{
	struct entry *e = find(id);

	if (!e) {
		e = xcalloc(1, sizeof(*e));
		*e = (struct entry){ id, .is_layout = is_layout, .is_referenced = true };
		hash_insert(&entries, &e->id, sizeof(e->id), e);
	}
	e->bytes = xrealloc(e->bytes, e->size + size);
	memcpy(e->bytes + e->size, bytes, size);
	e->size += size;
	total += size + sizeof(*e);
	if (total > MAX_BYTES / 2)
		evict();
}

static void stop_waiting(struct entry *e)
{
	const struct dw_stack_head *h = (const struct dw_stack_head *)e->bytes;
	struct unwound_stack unwound;

	stack_store_unwind(h, (const char *)(h + 1), &unwound);
	e->is_waiting = false;
	waiting -= e->size;
	total -= MIN(total, e->size);
	e->size = sizeof(unwound.head) + unwound.head.size;
	e->bytes = memcpy(xrealloc(e->bytes, e->size), &unwound, e->size);
	total += e->size;
}

const struct dw_stack_head *stack_store_stack(uint64_t id)
{
	struct entry *e = find(id);

	if (e && e->is_waiting)
		stop_waiting(e);
	return e ? (const struct dw_stack_head *)e->bytes : NULL;
}

const void *stack_store_message(uint64_t id, enum dw_stack_kind kind)
{
	const struct dw_stack_head *h = id ? stack_store_stack(id) : NULL;

	return h && h->kind == kind ? h : NULL;
}

const struct perf_map_owner *stack_store_owner(uint64_t layout)
{
	const struct entry *e = find(layout);

	return e && e->owner.pid > 0 ? &e->owner : NULL;
}

const struct code_area *stack_store_file_named(uint64_t layout, const char *pattern,
					       const struct code_area *after)
{
	const struct entry *e = find(layout);

	if (!e)
		return NULL;

	const struct code_area *first = (const struct code_area *)e->bytes;

	for (const struct code_area *area = after ? after + 1 : first;
	     area < first + e->size / sizeof(*area); area++)
		if (!fnmatch(pattern, basename(mapped_path(area->file)), FNM_EXTMATCH))
			return area;
	return NULL;
}

const struct code_area *stack_store_area(uint64_t layout, uint64_t address)
{
	const struct entry *e = find(layout);

	for (size_t at = 0; e && at < e->size; at += sizeof(struct code_area)) {
		const struct code_area *area = (const struct code_area *)(e->bytes + at);

		if (address >= area->start && address < area->end)
			return area;
	}
	return NULL;
}

struct code_site stack_store_locate(uint64_t layout, uint64_t address, bool is_return)
{
	struct code_site at = { stack_store_area(layout, address - is_return), .address = address,
				.inside = address - is_return };

	if (at.area) {
		at.elf = mapped_elf(at.area->file);
		at.offset = address - at.area->start + at.area->offset;
		at.inside = at.offset - is_return;
	}
	return at;
}

/* In the middle of an exec, the registers still point into the memory that is gone. */
static bool is_left_behind(const struct dw_stack_head *h, const char *copy)
{
	return h->size && !copy[0] && !memcmp(copy, copy + 1, h->size - 1) &&
	       !stack_store_locate(h->layout, h->pc, false).area;
}

/* A file that cannot be read may keep anything in the frame pointer's register, and so may skip
 * callers: the stack is cut there. */
static size_t unwind_copy(const struct dw_stack_head *h, const char *copy,
			  uint64_t frames[DW_STACK_DEPTH])
{
	struct unwind_state s = { h->pc, h->sp, h->fp, h->link, false, copy, h->sp, h->size };
	enum unwind_result result = UNWIND_STEPPED;
	size_t count = 0;

	if (is_left_behind(h, copy))
		return 0;
	while (count < DW_STACK_DEPTH - 1 && result == UNWIND_STEPPED &&
	       !(s.pc & FRAME_IS_RETURN)) {
		struct code_site at = stack_store_locate(h->layout, s.pc, s.is_return);

		frames[count++] = s.pc | (s.is_return ? FRAME_IS_RETURN : 0);
		if (at.area && !at.elf)
			break;
		result = unwind_step(&s, at.elf ? elf_rule_at(at.elf, at.inside) : NULL);
	}
	if (result != UNWIND_DONE)
		frames[count++] = FRAME_IS_CUT;
	return count;
}

/* Code without frame pointers leaves data in the chain. What lies outside every file is kept only
 * on the way to a frame that does not, as a JIT's code is. */
static size_t trim_chain(uint64_t layout, uint64_t frames[DW_STACK_DEPTH], size_t count)
{
	while (count > 1 && !stack_store_area(layout, frames[count - 1] - 1))
		count--;
	for (size_t i = 1; i < count; i++)
		frames[i] |= FRAME_IS_RETURN;
	if (count == DW_STACK_DEPTH)
		frames[count - 1] = FRAME_IS_CUT;
	return count;
}

void stack_store_unwind(const struct dw_stack_head *h, const char *content,
			struct unwound_stack *out)
{
	size_t count = MIN(h->size / sizeof(uint64_t), DW_STACK_DEPTH);

	out->head = *h;
	memcpy(out->frames, content, count * sizeof(uint64_t));
	if (h->kind == DW_STACK_USER_COPY)
		count = unwind_copy(h, content, out->frames);
	if (h->kind == DW_STACK_USER)
		count = trim_chain(h->layout, out->frames, count);
	out->head.kind = DW_STACK_UNWOUND;
	out->head.size = (uint32_t)(count * sizeof(uint64_t));
}

/* A user stack is unwound at once, since its frames take far less room than a copy does. */
static void keep_stack(const struct dw_stack_head *s)
{
	struct unwound_stack unwound;

	if (is_user_stack(s)) {
		stack_store_unwind(s, (const char *)(s + 1), &unwound);
		s = &unwound.head;
	}
	append(s->id, false, s, sizeof(*s) + s->size);
}

/* A sleeper may wake at any time, and unwinding may wait for a large file's symbols. So all the
 * sleepers of a scan are copied first, as far as there is room. */
static void keep_sleeper(const struct dw_stack_head *s)
{
	CLEANUP(buf_free) struct buf messages = { 0 };
	struct dw_stack_head moved_on = { .id = s->id, .kind = DW_STACK_ELSEWHERE };

	sleeper_read((const struct dw_sleeper *)(s + 1), s->layout,
		     stack_store_file_named(s->layout, PYTHON_FILES, NULL), &messages);
	if (!messages.length)
		keep_stack(&moved_on);
	for (size_t at = 0; at < messages.length;) {
		struct dw_stack_head *m = (struct dw_stack_head *)(messages.data + at);

		at += m->header.length;
		m->layout = s->layout;
		if (m->kind == DW_STACK_USER_COPY)
			m->id = s->id;
		if (m->kind != DW_STACK_USER_COPY || waiting > MOST_WAITING) {
			stack_store_add(&m->header);
			continue;
		}
		append(m->id, false, m, m->header.length);
		find(m->id)->is_waiting = true;
		waiting += m->header.length;
	}
}

/* A file that is new counts towards the next eviction too. */
static void keep_area(const struct dw_mapping *m)
{
	size_t files = mapped_count();
	struct code_area area = { m->start, m->end, m->offset, mapped_file_of(m) };

	total += (mapped_count() - files) * sizeof(*m);
	append(m->layout, true, &area, sizeof(area));
	find(m->layout)->owner = (struct perf_map_owner){ m->pid, m->own_pid, m->uid, m->started };
}

/* A stack or a mapping can come twice, since the kernel's table of those sent is an LRU cache. */
void stack_store_add(const struct dw_header *message)
{
	const struct dw_stack_head *s = (const struct dw_stack_head *)message;
	const struct dw_mapping *m = (const struct dw_mapping *)message;

	if (message->probe == DW_STACK_MESSAGE && !find(s->id))
		(s->kind == DW_STACK_USER_ASLEEP ? keep_sleeper : keep_stack)(s);
	if (message->probe == DW_MAPPING_MESSAGE && !stack_store_area(m->layout, m->start))
		keep_area(m);
}

void stack_store_free(void)
{
	evict();
	evict();
	hash_free(&entries);
	perf_maps_free();
}
