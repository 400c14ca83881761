#include "fact/runtime_frames.h"

#include "base/embedded.h"
#include "base/hash.h"

#include <fnmatch.h>

#define MOST_REMEMBERED 8192

struct row {
	const char *role, *where, *function;
	bool is_telling;
};

static struct arena table_arena, answers_arena;
static VEC(struct row) table;
static struct hash answers; /* the row of each frame that has been asked about */

static char *next_word(char **line)
{
	char *word;

	while ((word = strsep(line, " \t")) && !*word)
		continue;
	return word;
}

/* A line is ROLE WHERE FUNCTION... */
static void read_table(void)
{
	const struct embedded *e = embedded_find(embedded_tables, "runtime-frames");
	char *rest = arena_strndup(&table_arena, e->start, (size_t)(e->end - e->start));

	for (char *line; (line = strsep(&rest, "\n"));) {
		char *role = next_word(&line);

		if (!role || *role == '#')
			continue;

		struct row row = { role + (*role == '+'), .is_telling = *role == '+' };

		if (streq(row.role, "-"))
			row.role = "";
		row.where = next_word(&line);
		while ((row.function = next_word(&line)))
			vec_push(&table_arena, &table, row);
	}
}

static const struct row *find_row(const struct named_frame *f)
{
	static const struct row none;

	if (!table.count)
		read_table();
	vec_each(row, &table)
		if (!fnmatch(row->function, f->function, 0) &&
		    !fnmatch(row->where, *f->place ? f->place : f->module, 0) &&
		    !(*f->place && streq(row->where, "*")))
			return row;
	return &none;
}

static const struct row *row_of(const struct named_frame *f)
{
	char key[sizeof(*f)];
	char *end = stpcpy(stpcpy(stpcpy(key, f->function) + 1, f->place) + 1, f->module);
	size_t length = (size_t)(end - key);
	const struct row *row = hash_find(&answers, key, length);

	if (row)
		return row;
	if (answers.count == MOST_REMEMBERED) {
		hash_free(&answers);
		arena_release(&answers_arena);
	}
	row = find_row(f);
	hash_insert(&answers, arena_strndup(&answers_arena, key, length), length, (void *)row);
	return row;
}

const char *runtime_frame_role(const struct named_frame *f)
{
	return row_of(f)->role;
}

bool runtime_frame_is_plumbing(const struct named_frame *f)
{
	const struct row *row = row_of(f);

	return row->role && !row->is_telling;
}
