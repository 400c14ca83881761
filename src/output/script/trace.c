#include "output/script/trace.h"

#include "output/printf.h"

#include <ctype.h>
#include <inttypes.h>

#define ROW 16 /* bytes of a dump */
#define TEXT_WIDTH 33
#define SYMBOL_WIDTH 50

int number_width(const struct type *t)
{
	uint32_t size = type_sizeof(t);

	return size == 1 ? 3 : size == 2 ? 5 : size == 4 ? 8 : 16;
}

static void add_dump(struct buf *out, const unsigned char *bytes, size_t count)
{
	buf_printf(out, "\n%11s", "");
	for (int i = 0; i < ROW; i++)
		buf_printf(out, "%3x", i);
	buf_add_text(out, "  0123456789abcdef\n");
	for (size_t start = 0; start < count; start += ROW) {
		size_t length = MIN(count - start, ROW);

		buf_printf(out, "%10zx:", start);
		for (size_t i = 0; i < length; i++)
			buf_printf(out, " %02x", bytes[start + i]);
		buf_fill(out, ' ', 3 * (ROW - length) + 2);
		for (size_t i = 0; i < length; i++)
			buf_add_char(out, isascii(bytes[start + i]) && isprint(bytes[start + i])
						  ? (char)bytes[start + i]
						  : '.');
		buf_add_char(out, '\n');
	}
}

void trace_add(struct buf *out, struct cursor *c, const struct action *a,
	       const struct output_layout *l)
{
	const struct item *item = a->items.at;
	struct piece p = a->format.at[0];
	struct value v = read_item(c, item);

	if (type_is_object(item->type)) {
		add_dump(out, (const unsigned char *)v.bytes, v.length);
		return;
	}
	if (l->is_dtrace && p.conversion == 's' && (!l->quiet || item->type->deferred)) {
		buf_add_text(out, "  ");
		p.flags[0] = '-';
		p.width = item->type->deferred ? SYMBOL_WIDTH : TEXT_WIDTH;
	} else if (l->is_dtrace && !l->quiet) {
		buf_add_char(out, ' ');
		p.width = number_width(item->type);
	} else if (a->follows && !l->quiet) {
		buf_add_char(out, ' ');
	}
	buf_add(out, p.text, p.length);
	print_value(out, &p, item, v);
}

void tracemem_add(struct buf *out, struct cursor *c, const struct action *a)
{
	struct value v = read_item(c, &a->items.at[0]);
	uint64_t shown = read_item(c, &a->items.at[1]).number;

	add_dump(out, (const unsigned char *)v.bytes, shown ? MIN(shown, v.length) : v.length);
}

static void add_character(struct buf *out, unsigned char c)
{
	if (isascii(c) && isprint(c))
		buf_printf(out, "'%c'", c);
	else
		buf_printf(out, c ? "'\\%03o'" : "'\\%o'", c);
}

static void add_quoted(struct buf *out, const char *text, size_t most)
{
	buf_add_char(out, '"');
	buf_add_escaped(out, text, strnlen(text, most));
	buf_add_char(out, '"');
}

/* They are a string if there are some, and all are printable up to a NUL. */
static void add_characters(struct buf *out, const char *bytes, size_t count)
{
	size_t printable = 0;

	while (printable < count && isascii(bytes[printable]) && isprint(bytes[printable]))
		printable++;
	buf_add_text(out, "[ ");
	if (printable && (printable == count || !bytes[printable])) {
		add_quoted(out, bytes, count);
	} else {
		for (size_t i = 0; i < count; i++) {
			buf_add_text(out, i ? ", " : "");
			add_character(out, (unsigned char)bytes[i]);
		}
	}
	buf_add_text(out, " ]");
}

static void add_number(struct buf *out, const struct leaf *leaf, const char *bytes)
{
	uint64_t n = 0;

	for (uint32_t i = 0, at = leaf->bit_offset % 8; i < MIN(leaf->bits, 64); i++, at++)
		n |= (uint64_t)(bytes[at / 8] >> at % 8 & 1) << i;
	vec_each(e, &leaf->names) {
		if ((uint32_t)e->value == n) {
			buf_add_text(out, e->name);
			return;
		}
	}
	buf_printf(out, "%#" PRIx64, n);
}

void print_add(struct buf *out, struct cursor *c, const struct action *a)
{
	struct value v = read_item(c, a->items.at);
	bool is_scalar = type_is_scalar(a->items.at->type);
	const char *whole = is_scalar ? (const char *)&v.number : v.bytes;
	size_t size = is_scalar ? sizeof(v.number) : v.length;

	vec_each(leaf, &a->leaves) {
		size_t start = MIN(leaf->bit_offset / 8, size),
		       count = MIN(leaf->bits / 8, size - start);

		buf_add_text(out, leaf->text);
		if (leaf->kind == LEAF_STRING)
			add_quoted(out, whole + start, count);
		else if (leaf->kind == LEAF_CHARACTERS)
			add_characters(out, whole + start, count);
		else if (leaf->kind == LEAF_CHARACTER && count)
			add_character(out, (unsigned char)whole[start]);
		else if (leaf->kind == LEAF_NUMBER && leaf->bit_offset + leaf->bits <= 8 * size)
			add_number(out, leaf, whole + start);
	}
}
