#include "fact/line.h"

#include <ctype.h>

/* JSON has no strings for text that is not UTF-8, such as a name that was cut inside a character.
 * That becomes an array of its bytes. */
static void add_text(struct buf *out, const char *text)
{
	if (is_utf8(text, strlen(text))) {
		buf_add_json(out, text, strlen(text));
		return;
	}
	for (const char *at = text; *at; at++)
		buf_printf(out, "%c%u", at == text ? '[' : ',', (unsigned char)*at);
	buf_add_char(out, ']');
}

/* The kind and the time have an @, which no name of a column can have. */
void fact_write_line(struct buf *out, const struct fact *f)
{
	buf_add_text(out, "{\"@kind\":");
	add_text(out, f->kind);
	buf_add_text(out, ",\"@time\":");
	buf_add_signed(out, f->time);
	for (const struct fact_value *v = f->values; v < f->values + f->count; v++) {
		if (v->text ? !*v->text : !v->number)
			continue;
		buf_add_char(out, ',');
		add_text(out, v->name);
		buf_add_char(out, ':');
		if (v->text)
			add_text(out, v->text);
		else
			buf_add_signed(out, v->number);
	}
	buf_add_text(out, "}\n");
}

/* A day's recording has millions of lines, and json-c, which builds a tree for each, would take
 * minutes over them. So these read the one flat form that a fact has, in place. Each takes and
 * returns a position in a line that ends with a NUL, and returns NULL at a fault. */

static char *skip_blanks(char *at)
{
	while (*at == ' ' || *at == '\t' || *at == '\r')
		at++;
	return at;
}

static char *read_integer(char *at, int64_t *value)
{
	bool is_negative = *at == '-';
	uint64_t size = 0;

	at += is_negative;
	if (*at < '0' || *at > '9')
		return NULL;
	for (; *at >= '0' && *at <= '9'; at++)
		if (__builtin_mul_overflow(size, 10, &size) ||
		    __builtin_add_overflow(size, (unsigned)(*at - '0'), &size))
			return NULL;
	*value = (int64_t)(is_negative ? -size : size);
	return size <= (uint64_t)INT64_MAX + is_negative ? at : NULL;
}

/* At the backslash of \uXXXX. */
static char *read_code_unit(char *at, unsigned *unit)
{
	char digits[5] = "";

	if (!starts_with(at, "\\u"))
		return NULL;
	for (int i = 0; i < 4; i++)
		if (!isxdigit((unsigned char)(digits[i] = at[2 + i])))
			return NULL;
	*unit = (unsigned)strtoul(digits, NULL, 16);
	return at + 6;
}

static char *read_escape(char *at, char **to)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	const char *letter = at[1] ? strchr(letters, at[1]) : NULL;
	unsigned code, low;

	if (letter) {
		*(*to)++ = meanings[letter - letters];
		return at + 2;
	}
	if (!(at = read_code_unit(at, &code)))
		return NULL;
	if (code >> 10 == 0xd800 >> 10 && read_code_unit(at, &low) && low >> 10 == 0xdc00 >> 10) {
		code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
		at += 6;
	}
	*to += encode_utf8(*to, code);
	return at;
}

/* The text is left where it began, just after the quote. */
static char *read_string(char *at)
{
	if (*at++ != '"')
		return NULL;
	while (*at != '"' && *at != '\\' && *at)
		at++;

	char *to = at;

	while (at && *at && *at != '"') {
		if (*at == '\\')
			at = read_escape(at, &to);
		else
			*to++ = *at++;
	}
	if (!at || !*at)
		return NULL;
	*to = '\0';
	return at + 1;
}

/* The text is left where the bracket was. */
static char *read_bytes(char *at)
{
	char *to = at;
	int64_t byte;

	do {
		if (!(at = read_integer(skip_blanks(at + 1), &byte)))
			return NULL;
		*to++ = (char)byte;
		at = skip_blanks(at);
	} while (*at == ',');
	if (*at != ']')
		return NULL;
	*to = '\0';
	return at + 1;
}

static char *read_member(char *at, struct fact_value *v)
{
	*v = (struct fact_value){ .name = at + 1 };
	if (!(at = read_string(at)) || *(at = skip_blanks(at)) != ':')
		return NULL;
	at = skip_blanks(at + 1);
	if (*at != '"' && *at != '[')
		return read_integer(at, &v->number);
	v->text = at + (*at == '"');
	return *at == '"' ? read_string(at) : read_bytes(at);
}

/* Of two values with one name, the later counts. `seen` spares most names the search for that. */
static bool add_member(struct fact *f, const struct fact_value *v, uint64_t seen[4])
{
	unsigned char hash = 0;

	if (*v->name == '@' && v->text && streq(v->name, "@kind")) {
		f->kind = v->text;
		return true;
	}
	if (*v->name == '@' && !v->text && streq(v->name, "@time")) {
		f->time = v->number;
		return true;
	}
	if (f->count == MAX_FACT_VALUES)
		return false;
	for (const char *c = v->name; *c; c++)
		hash = (unsigned char)(hash * 31 + *c);
	if (!(seen[hash / 64] & 1ULL << hash % 64))
		f->values[f->count++] = *v;
	else if (v->text)
		fact_set_text(f, v->name, v->text);
	else
		fact_set_number(f, v->name, v->number);
	seen[hash / 64] |= 1ULL << hash % 64;
	return true;
}

bool fact_read_line(struct fact *f, char *line, size_t length)
{
	char *at = skip_blanks(line);
	uint64_t seen[4] = { 0 };
	struct fact_value v;

	fact_begin(f, NULL, 0);
	if (*at != '{')
		return false;
	do {
		if (!(at = read_member(skip_blanks(at + 1), &v)) || !add_member(f, &v, seen))
			return false;
		at = skip_blanks(at);
	} while (*at == ',');
	return *at == '}' && skip_blanks(at + 1) == line + length && f->kind && f->time >= 0;
}
