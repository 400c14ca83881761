#include "output/notice.h"

#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

static bool is_quiet, in_colour;

void notice_configure(bool quiet, bool colour)
{
	is_quiet = quiet;
	in_colour = colour;
}

/* One write, so that the line stays whole beside a command's own output. */
static void say(const char *word, int colour, const char *format, va_list args)
{
	CLEANUP(buf_free) struct buf line = { 0 };
	char *text;

	if (vasprintf(&text, format, args) < 0)
		return;
	if (in_colour)
		buf_printf(&line, "\033[%dm%s\033[39m %s\n", colour, word, text);
	else
		buf_printf(&line, "%s %s\n", word, text);
	fputs(buf_text(&line), stderr);
	free(text);
}

void notice_info(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!is_quiet)
		say("INFO", 35, format, args);
	va_end(args);
}

void notice_warn(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say("WARN", 33, format, args);
	va_end(args);
}
