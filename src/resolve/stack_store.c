#include "resolve/stack_store.h"

#include "base/hash.h"

#define MAX_BYTES (32U << 20)

/* A stack's message, or a layout's struct code_area. */
struct entry {
	uint64_t id;
	size_t size;
	char *bytes;
	bool is_layout;
	bool is_referenced; /* since the last eviction */
};

static struct hash entries;
static size_t total; /* of the bytes that were added since the last eviction */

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

const struct dw_stack_head *stack_store_stack(uint64_t id)
{
	const struct entry *e = find(id);

	return e ? (const struct dw_stack_head *)e->bytes : NULL;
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
	struct code_site at = { stack_store_area(layout, address - is_return), .address = address };

	if (at.area) {
		at.elf = mapped_elf(at.area->file);
		at.offset = address - at.area->start + at.area->offset;
		at.inside = at.offset - is_return;
	}
	return at;
}

/* A file that cannot be read may keep anything in the frame pointer's register, and so may skip
 * callers: the stack is cut there. */
size_t stack_store_unwind(const struct dw_stack_head *h, const char *copy,
			  uint64_t frames[DW_STACK_DEPTH])
{
	struct unwind_state s = { h->pc, h->sp, h->fp, h->link, false, copy, h->sp, h->size };
	enum unwind_result result = UNWIND_STEPPED;
	size_t count = 0;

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

/* A copy of a user stack is unwound at once, since its frames take far less room than it does. */
static void keep_stack(const struct dw_stack_head *s)
{
	struct {
		struct dw_stack_head head;
		uint64_t frames[DW_STACK_DEPTH];
	} small = { *s };

	if (s->kind == DW_STACK_USER_COPY) {
		small.head.kind = DW_STACK_UNWOUND;
		small.head.size =
			(uint32_t)(sizeof(uint64_t) *
				   stack_store_unwind(s, (const char *)(s + 1), small.frames));
		s = &small.head;
	}
	append(s->id, false, s, sizeof(*s) + s->size);
}

/* A file that is new counts towards the next eviction too. */
static void keep_area(const struct dw_mapping *m)
{
	size_t files = mapped_count();
	struct code_area area = { m->start, m->end, m->offset, mapped_file_of(m) };

	total += (mapped_count() - files) * sizeof(*m);
	append(m->layout, true, &area, sizeof(area));
}

/* A stack or a mapping can come twice, since the kernel's table of those sent is an LRU cache. */
void stack_store_add(const struct dw_header *message)
{
	const struct dw_stack_head *s = (const struct dw_stack_head *)message;
	const struct dw_mapping *m = (const struct dw_mapping *)message;

	if (message->probe == DW_STACK_MESSAGE && !find(s->id))
		keep_stack(s);
	if (message->probe == DW_MAPPING_MESSAGE && !stack_store_area(m->layout, m->start))
		keep_area(m);
}

void stack_store_free(void)
{
	evict();
	evict();
	hash_free(&entries);
}
