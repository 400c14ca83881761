#include "output/stack_store.h"

#define BUCKETS 8192
#define MAX_BYTES (32U << 20)

/* A stack's message, or a layout's struct code_area. */
struct entry {
	uint64_t id;
	size_t size;
	char *bytes;
	bool is_wanted; /* since the last clearing */
	struct entry *next;
};

static struct entry *buckets[BUCKETS];
static size_t total;

static struct entry *find(uint64_t id)
{
	struct entry *e = buckets[id % BUCKETS];

	while (e && e->id != id)
		e = e->next;
	if (e)
		e->is_wanted = true;
	return e;
}

static void clear_unwanted(void)
{
	for (size_t i = 0; i < BUCKETS; i++) {
		for (struct entry **at = &buckets[i], *e; (e = *at);) {
			if (e->is_wanted) {
				e->is_wanted = false;
				at = &e->next;
				continue;
			}
			*at = e->next;
			free(e->bytes);
			free(e);
		}
	}
	total = 0;
}

static void append(uint64_t id, const void *bytes, size_t size)
{
	struct entry *e = find(id);

	if (!e) {
		e = xcalloc(1, sizeof(*e));
		*e = (struct entry){ id, .is_wanted = true, .next = buckets[id % BUCKETS] };
		buckets[id % BUCKETS] = e;
	}
	e->bytes = xrealloc(e->bytes, e->size + size);
	memcpy(e->bytes + e->size, bytes, size);
	e->size += size;
	total += size + sizeof(*e);
	if (total > MAX_BYTES / 2)
		clear_unwanted();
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
	enum unwind_result result = UNWIND_MOVED;
	size_t count = 0;

	while (count < DW_STACK_DEPTH - 1 && result == UNWIND_MOVED && !(s.pc & FRAME_IS_RETURN)) {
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

/* A copy is unwound at once, as its frames take far less room. */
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
	append(s->id, s, sizeof(*s) + s->size);
}

/* A hook sends a thing again when it has forgotten that it did. */
bool stack_store_take(const struct dw_header *message)
{
	const struct dw_stack_head *s = (const struct dw_stack_head *)message;
	const struct dw_mapping *m = (const struct dw_mapping *)message;

	if (message->probe == DW_STACK_MESSAGE && !find(s->id))
		keep_stack(s);
	if (message->probe == DW_MAPPING_MESSAGE && !stack_store_area(m->layout, m->start))
		append(m->layout,
		       &(struct code_area){ m->start, m->end, m->offset, mapped_file_of(m) },
		       sizeof(struct code_area));
	return message->probe == DW_STACK_MESSAGE || message->probe == DW_MAPPING_MESSAGE;
}

void stack_store_free(void)
{
	if (!total)
		return;
	clear_unwanted();
	clear_unwanted();
	mapped_forget();
}
