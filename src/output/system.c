/* Text from the traced system never becomes shell text. The command has a variable in its place,
 * written ${V+"$V"}, which expands to one word whether or not double quotes are open around it. The
 * shell does not read the result again. */
#include "output/system.h"

#include "d/shell.h"
#include "output/command.h"
#include "output/notice.h"

void system_add(struct buf *out, struct cursor *c, const struct action *action)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	CLEANUP(buf_free) struct buf variables = { 0 };
	static const struct taint unescaped;
	const struct item *item = action->items.at;
	const char *unsafe = NULL;
	unsigned count = 0;

	vec_each(piece, &action->format) {
		buf_add(&text, piece->text, piece->length);
		if (!piece->conversion)
			continue;

		struct piece p = read_stars(c, piece, &item);
		struct item raw = *item++;
		struct value v = read_item(c, &raw);

		if (!is_traced_text(piece, &raw)) {
			print_value(&text, &p, &raw, v);
			continue;
		}

		struct shell_context context = shell_context_after(buf_text(&text));
		const char *quote = context.in_single_quotes ? "'" : "";
		size_t start = variables.length;

		if (context.unsafe)
			unsafe = context.unsafe;
		count++;
		buf_printf(&text, "%s${DWATCH_%u+\"$DWATCH_%u\"}%s", quote, count, count, quote);
		buf_printf(&variables, "DWATCH_%u=", count);
		raw.taint = &unescaped;
		print_value(&variables, &p, &raw, v);
		variables.length = start + strlen(buf_text(&variables) + start) + 1;
	}
	if (unsafe) {
		notice_warn("did not run a command of system(): it has traced text %s", unsafe);
		text.length = 0;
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
