#include "output/printf.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define REPLACEMENT_CHARACTER 0xfffd

void add_date(struct buf *out, uint64_t wall_ns)
{
	static time_t last = -1;
	static char text[64];
	time_t seconds = (time_t)(wall_ns / NS_PER_SEC);
	struct tm parts;

	if (seconds != last)
		strftime(text, sizeof(text), "%Y %b %e %H:%M:%S", localtime_r(&seconds, &parts));
	last = seconds;
	buf_add_text(out, text);
}

/* Pads what has been added since `start`. */
static void pad(struct buf *out, size_t start, const struct piece *p)
{
	size_t length = out->length - start, width = (size_t)abs(p->width);

	if (p->width == FORMAT_NONE || length >= width)
		return;
	buf_fill(out, ' ', width - length);
	if (strchr(p->flags, '-'))
		return;
	memmove(out->data + out->length - length, out->data + start, length);
	memset(out->data + start, ' ', width - length);
}

static void add_mail_date(struct buf *out, uint64_t wall_ns)
{
	time_t seconds = (time_t)(wall_ns / NS_PER_SEC);
	struct tm parts;
	char text[64];

	buf_add(out, text,
		strftime(text, sizeof(text), "%a, %d %b %Y %T %Z", localtime_r(&seconds, &parts)));
}

static inline void add_string(struct buf *out, const struct item *item, struct value v)
{
	if (item->taint && !item->taint->is_traced)
		buf_add(out, v.bytes, v.length);
	else
		buf_add_escaped(out, v.bytes, v.length);
}

static void add_escaped_as_c(struct buf *out, struct value v)
{
	static const char bytes[] = "\a\b\f\n\r\t\v\"\\", letters[] = "abfnrtv\"\\";

	for (size_t i = 0; i < v.length; i++) {
		unsigned char byte = (unsigned char)v.bytes[i];
		const char *known = byte ? strchr(bytes, byte) : NULL;

		if (known)
			buf_printf(out, "\\%c", letters[known - bytes]);
		else if (byte < ' ' || byte > '~')
			buf_printf(out, byte ? "\\%03o" : "\\%o", byte);
		else
			buf_add_char(out, (char)byte);
	}
}

static void print_text(struct buf *out, const struct piece *p, const struct item *item,
		       struct value v)
{
	size_t start = out->length;
	char character[4] = { (char)v.number };

	if (strchr("cCw", p->conversion)) {
		uint32_t code = v.number > 0x10ffff ? REPLACEMENT_CHARACTER : (uint32_t)v.number;

		v.bytes = character;
		v.length = p->conversion == 'w' ? encode_utf8(character, code) : 1;
	} else if (p->precision >= 0) {
		v.length = MIN(v.length, (size_t)p->precision);
	}
	if (p->conversion == 'Y')
		add_date(out, v.number);
	else if (p->conversion == 'T')
		add_mail_date(out, v.number);
	else if (strchr("CS", p->conversion) && p->is_dtrace)
		add_escaped_as_c(out, v);
	else if (strchr("CS", p->conversion))
		buf_add_escaped(out, v.bytes, v.length);
	else
		add_string(out, item, v);
	pad(out, start, p);
}

/* The ' flag. The separator is a comma whatever the locale, so that output can be parsed. */
static void print_grouped(struct buf *out, const struct piece *p, bool is_signed, uint64_t n)
{
	bool negative = is_signed && (int64_t)n < 0;
	size_t start = out->length;
	char digits[24];
	int count = snprintf(digits, sizeof(digits), "%" PRIu64, negative ? -n : n);

	buf_add_text(out, negative		  ? "-"
			  : strchr(p->flags, '+') ? "+"
			  : strchr(p->flags, ' ') ? " "
						  : "");
	for (int i = 0; i < count; i++) {
		buf_add_text(out, i && (count - i) % 3 == 0 ? "," : "");
		buf_add_char(out, digits[i]);
	}
	pad(out, start, p);
}

static long double real_value(const struct type *t, uint64_t n)
{
	union {
		uint64_t bits;
		float single;
		double twice;
	} as = { n };

	if (t->holds_float)
		return t->size == sizeof(float) ? (long double)as.single : (long double)as.twice;
	return t->is_signed ? (long double)(int64_t)n : (long double)n;
}

static void print_real(struct buf *out, const struct piece *p, const struct type *t, uint64_t n)
{
	char text[32];

	snprintf(text, sizeof(text), "%%%s*.*L%c", p->flags, p->conversion);
	buf_printf(out, text, MAX(p->width, 0), p->precision, real_value(t, n));
}

static bool is_bare(const struct piece *p)
{
	return !*p->flags && p->width == FORMAT_NONE && p->precision == FORMAT_NONE;
}

/* As in DTrace, the type gives the size, and tells %d whether the value is signed. A computed int
 * is printed in 32 bits only if that loses nothing: -1 is ffffffff, but 1 << 40 is whole. */
static void print_number(struct buf *out, const struct piece *p, const struct type *t, uint64_t n)
{
	if (t->is_wide && (int64_t)n == (int32_t)n)
		t = type_integer(4, t->is_signed);

	bool decimal = p->conversion == 'd' || p->conversion == 'i';
	uint32_t own = t->kind == TY_INT && !decimal ? t->size : type_promote(t)->size;
	uint32_t size = p->size && p->size < 4 ? p->size : MAX(p->size, own);
	bool is_signed = decimal && (t->is_signed || size < t->size || t->size < 4 ||
				     (p->is_dtrace && p->size));
	char conversion = p->conversion, text[32];

	n = type_wrap(type_integer(size, is_signed), n);
	if (decimal && is_bare(p)) {
		if (is_signed)
			buf_add_signed(out, (int64_t)n);
		else
			buf_add_unsigned(out, n);
		return;
	}
	if ((decimal || conversion == 'u') && strchr(p->flags, '\'')) {
		print_grouped(out, p, is_signed, n);
		return;
	}
	if (decimal || conversion == 'p')
		conversion = decimal ? (is_signed ? 'd' : 'u') : 'x';
	snprintf(text, sizeof(text), "%%%s*.*ll%c", p->flags, conversion);
	buf_printf(out, text, MAX(p->width, 0), p->precision, (unsigned long long)n);
}

void print_value(struct buf *out, const struct piece *p, const struct item *item, struct value v)
{
	if (strchr("sSaAkcCwTY", p->conversion))
		print_text(out, p, item, v);
	else if (format_takes_real(p->conversion))
		print_real(out, p, item->type, v.number);
	else
		print_number(out, p, item->type, v.number);
}

static int starred(struct cursor *c, const struct item **item)
{
	int64_t n = (int64_t)read_item(c, (*item)++).number;

	return (int)MAX(MIN(n, FORMAT_MAX_WIDTH), -FORMAT_MAX_WIDTH);
}

struct piece read_stars(struct cursor *c, const struct piece *piece, const struct item **item)
{
	struct piece p = *piece;

	if (piece->width == FORMAT_STAR) {
		p.width = starred(c, item);
		if (p.width < 0)
			p.flags[strlen(p.flags)] = '-';
		p.width = abs(p.width);
	}
	if (piece->precision == FORMAT_STAR) {
		p.precision = starred(c, item);
		p.precision = MAX(p.precision, FORMAT_NONE);
	}
	return p;
}

void print_items(struct buf *out, struct cursor *c, const struct action *action)
{
	const struct item *item = action->items.at;

	vec_each(piece, &action->format) {
		if (piece->length)
			buf_add(out, piece->text, piece->length);
		if (!piece->conversion)
			continue;
		/* Most are a plain %s or %d, which need none of the searches in print_value(). */
		if (piece->conversion == 's' && is_bare(piece)) {
			add_string(out, item, read_item(c, item));
		} else if (piece->conversion == 'd' && is_bare(piece)) {
			print_number(out, piece, item->type, read_item(c, item).number);
		} else {
			struct piece p = read_stars(c, piece, &item);

			print_value(out, &p, item, read_item(c, item));
		}
		item++;
	}
}
