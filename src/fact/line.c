#include "fact/line.h"

#include <json-c/json.h>

#define MAX_DEPTH 4 /* a fact needs 3: itself, an array of bytes, and a number in that */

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

static const char *read_bytes(struct arena *a, const struct json_object *array)
{
	size_t count = json_object_array_length(array);
	char *text = arena_alloc(a, count + 1);

	for (size_t i = 0; i < count; i++)
		text[i] = (char)json_object_get_int(json_object_array_get_idx(array, i));
	return text;
}

static bool read_value(struct fact *f, struct arena *a, const char *name, struct json_object *value)
{
	if (f->count == MAX_FACT_VALUES)
		return false;
	if (streq(name, "@kind") && json_object_is_type(value, json_type_string))
		f->kind = json_object_get_string(value);
	else if (streq(name, "@time") && json_object_is_type(value, json_type_int))
		f->time = json_object_get_int64(value);
	else if (json_object_is_type(value, json_type_int))
		fact_set_number(f, name, json_object_get_int64(value));
	else if (json_object_is_type(value, json_type_string))
		fact_set_text(f, name, json_object_get_string(value));
	else if (json_object_is_type(value, json_type_array))
		fact_set_text(f, name, read_bytes(a, value));
	else
		return false;
	return true;
}

static bool read_values(struct fact *f, struct arena *a, struct json_object *object)
{
	struct json_object_iter member;

	fact_begin(f, NULL, 0);
	json_object_object_foreachC(
		object, member) if (!read_value(f, a, member.key, member.val)) return false;
	fact_keep(f, a);
	return f->kind && f->time >= 0;
}

bool fact_read_line(struct fact *f, struct arena *a, const char *line, size_t length)
{
	struct json_tokener *tokener =
		length <= MAX_FACT_LINE ? json_tokener_new_ex(MAX_DEPTH) : NULL;

	if (!tokener)
		return false;

	/* Not JSON_TOKENER_STRICT, under which json-c 0.18 refuses all text that is not ASCII. */
	struct json_object *object = json_tokener_parse_ex(tokener, line, (int)length);
	bool is_fact = json_tokener_get_parse_end(tokener) == length &&
		       json_object_is_type(object, json_type_object) && read_values(f, a, object);

	json_object_put(object);
	json_tokener_free(tokener);
	return is_fact;
}
