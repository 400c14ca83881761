/* A string from the traced system never becomes shell text: the command has a variable in its
 * place, which the shell expands to one word and does not read again. */
#include "output/system.h"

#include "output/command.h"
#include "output/notice.h"

/* Follows the quotes through the script's own text. Returns the one that is open, or 0. */
static char open_quote(const char *text)
{
	char quote = 0;

	for (; *text; text++) {
		if (*text == '\\' && quote != '\'' && text[1])
			text++;
		else if (*text == quote)
			quote = 0;
		else if (!quote && (*text == '\'' || *text == '"'))
			quote = *text;
	}
	return quote;
}

void system_add(struct buf *out, struct cursor *c, const struct action *action)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	CLEANUP(buf_free) struct buf variables = { 0 };
	const struct item *item = action->items.at;
	unsigned count = 0;

	vec_each(piece, &action->format) {
		buf_add(&text, piece->text, piece->length);
		if (!piece->conversion)
			continue;

		struct piece p = read_stars(c, piece, &item);
		struct item raw = *item++;
		struct value v = read_item(c, &raw);

		if (raw.is_literal ||
		    !(format_takes_text(p.conversion) || strchr("cC", p.conversion))) {
			print_value(&text, &p, &raw, v);
			continue;
		}

		char quote = open_quote(buf_text(&text));
		size_t start = variables.length;

		buf_printf(&text,
			   quote == '"' ? "${DWATCH_%u}"
			   : quote	? "'\"${DWATCH_%u}\"'"
					: "\"${DWATCH_%u}\"",
			   ++count);
		buf_printf(&variables, "DWATCH_%u=", count);
		raw.is_literal = true;
		print_value(&variables, &p, &raw, v);
		variables.length = start + strlen(buf_text(&variables) + start) + 1;
	}
	buf_add(out, buf_text(&text), strlen(buf_text(&text)) + 1);
	buf_add(out, variables.data, variables.length);
	buf_add_char(out, '\0');
}

const char *system_run(const char *at)
{
	const char *first = at + strlen(at) + 1, *end = first;

	while (*end)
		end += strlen(end) + 1;
	if (!command_run(at, &(struct buf){ (char *)first, (size_t)(end - first) }))
		notice_warn("could not start /bin/sh for system()");
	return end + 1;
}
