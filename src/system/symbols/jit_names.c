#include "system/symbols/jit_names.h"

#include <ctype.h>

#define LONGEST_NAME 512
#define LONGEST_CODE (16 << 20)
#define MOST_NEIGHBOURS 8192 /* that a search looks at */

struct row {
	uint64_t start;
	uint32_t size;
	uint32_t text; /* an offset in the texts, which also tells the later of two rows */
};

static int by_start(const void *a, const void *b)
{
	const struct row *x = a, *y = b;

	return (x->start > y->start) - (x->start < y->start);
}

static void add_line(struct jit_names *n, const char *line)
{
	char *after_start, *name;
	uint64_t start = strtoull(line, &after_start, 16), size = strtoull(after_start, &name, 16);
	struct row row = { start, (uint32_t)size, (uint32_t)n->texts.length };

	if (*after_start != ' ' || *name++ != ' ' || !*name || !size || size > LONGEST_CODE)
		return;
	n->longest = MAX(n->longest, size);
	buf_add(&n->rows, &row, sizeof(row));
	buf_add(&n->texts, name, strnlen(name, LONGEST_NAME));
	buf_add_char(&n->texts, '\0');
}

void jit_names_add(struct jit_names *n, char *lines, size_t length)
{
	size_t before = n->rows.length;

	for (char *at = lines, *end; (end = memchr(at, '\n', length - (size_t)(at - lines)));
	     at = end + 1) {
		*end = '\0';
		add_line(n, at);
	}
	if (n->rows.length > before)
		qsort(n->rows.data, n->rows.length / sizeof(struct row), sizeof(struct row),
		      by_start);
}

void jit_names_free(struct jit_names *n)
{
	buf_free(&n->rows);
	buf_free(&n->texts);
	n->longest = 0;
}

const char *jit_names_find(const struct jit_names *n, uint64_t address)
{
	const struct row *rows = (const struct row *)n->rows.data, *latest = NULL;
	size_t above = 0;

	for (size_t end = n->rows.length / sizeof(*rows); above < end;) {
		size_t middle = above + (end - above) / 2;

		if (rows[middle].start <= address)
			above = middle + 1;
		else
			end = middle;
	}
	for (size_t i = above;
	     i-- && above - i <= MOST_NEIGHBOURS && address - rows[i].start < n->longest;)
		if (address - rows[i].start < rows[i].size &&
		    (!latest || rows[i].text > latest->text))
			latest = &rows[i];
	return latest ? n->texts.data + latest->text : NULL;
}

/* After its tag, V8 marks how far a function is optimized, and ends with FILE:LINE:COLUMN. */
static void split_javascript(const char *name, struct buf *function, struct buf *place)
{
	name += strspn(name, "*~^+'");

	const char *file = strstr(name, " /") ?: strrchr(name, ' '), *column = strrchr(name, ':');

	if (!file || !column || column < file || !isdigit((unsigned char)column[1])) {
		buf_add_text(function, *name ? name : "(anonymous)");
		return;
	}
	if (file == name)
		buf_add_text(function, "(anonymous)");
	buf_add(function, name, (size_t)(file - name));
	buf_add(place, file + 1, (size_t)(column - file - 1));
}

void jit_name_split(const char *name, struct buf *function, struct buf *place)
{
	static const char *const tags[] = {
		"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"
	};
	const char *space = strchr(name, ' '), *parameters = strchr(name, '(');

	for (size_t i = 0; i < ARRAY_SIZE(tags); i++) {
		if (starts_with(name, tags[i])) {
			split_javascript(name + strlen(tags[i]), function, place);
			return;
		}
	}
	if (space && parameters && parameters > space + 1 &&
	    strcspn(space + 1, " (") == (size_t)(parameters - space - 1))
		buf_add(function, space + 1, (size_t)(parameters - space - 1));
	else
		buf_add_text(function, name);
}
