/* Follows the quoting of POSIX sh: quotes, command substitution, arithmetic and here-documents. Of
 * the grammar it knows only `case`, whose patterns end in a parenthesis that closes nothing.
 *
 * Safety does not depend on this: what output/system.c inserts is never run, in any quoting. */
#include "d/shell.h"

#define MAX_DEPTH 64
#define MAX_DELIMITER 64

/* Those that come before SINGLE_QUOTES quote nothing. */
enum construct {
	COMMANDS,     /* the whole text, or what is in parentheses */
	SUBSTITUTION, /* $(...) */
	CASE_SUBJECT, /* from `case` to `in` */
	CASE_ITEMS,   /* from there to `esac` */
	PARAMETER,    /* ${...} outside double quotes */
	BACKQUOTES,
	SINGLE_QUOTES,
	DOUBLE_QUOTES,
	COMMENT,
	ARITHMETIC, /* one for each open parenthesis */
	HERE_DOCUMENT,
	QUOTED_HERE_DOCUMENT,
};

struct scanner {
	const char *start, *at;
	enum construct open[MAX_DEPTH];
	size_t depth;
	const char *unsafe;
	bool in_command; /* past its first word, where no word is reserved */

	/* Of the latest here-document, whose body starts on the line after its operator. */
	char delimiter[MAX_DELIMITER];
	bool awaits_body, is_quoted;
};

static bool is_unquoted(enum construct c)
{
	return c < SINGLE_QUOTES;
}

static void enter(struct scanner *s, enum construct c)
{
	if (s->depth + 1 < MAX_DEPTH)
		s->open[++s->depth] = c;
	else
		s->unsafe = "this deep in a command";
}

static bool is_inside(const struct scanner *s, enum construct c)
{
	for (size_t i = 1; i <= s->depth; i++)
		if (s->open[i] == c)
			return true;
	return false;
}

static bool accept(struct scanner *s, const char *text)
{
	bool is_next = starts_with(s->at, text);

	s->at += is_next ? strlen(text) : 0;
	return is_next;
}

static void read_delimiter(struct scanner *s)
{
	size_t length = 0;

	accept(s, "-");
	s->at += strspn(s->at, " \t");
	s->awaits_body = true;
	s->is_quoted = false;
	for (; *s->at && !strchr(" \t\n;&|<>()", *s->at); s->at++) {
		if (strchr("'\"\\", *s->at))
			s->is_quoted = true;
		else if (length + 1 < MAX_DELIMITER)
			s->delimiter[length++] = *s->at;
	}
	s->delimiter[length] = '\0';
	if (!*s->at)
		s->unsafe = "in the delimiter of a here-document";
}

/* Called at the start of each line of a here-document. */
static void leave_at_delimiter(struct scanner *s)
{
	const char *word = s->at + strspn(s->at, "\t");
	size_t length = strlen(s->delimiter);

	if (starts_with(word, s->delimiter) && word[length] == '\n') {
		s->at = word + length;
		s->depth--;
	}
}

/* What is special both inside and outside double quotes. Returns whether it took anything. */
static bool scan_expansion(struct scanner *s)
{
	if (accept(s, "\\")) {
		if (*s->at)
			s->at++;
		else
			s->unsafe = "directly after a backslash";
	} else if (accept(s, "$((")) {
		enter(s, ARITHMETIC);
		enter(s, ARITHMETIC);
	} else if (accept(s, "$(")) {
		enter(s, SUBSTITUTION);
		s->in_command = false;
	} else if (is_unquoted(s->open[s->depth]) && accept(s, "${")) {
		enter(s, PARAMETER);
	} else if (accept(s, "`")) {
		s->in_command = s->open[s->depth] == BACKQUOTES;
		if (s->in_command)
			s->depth--;
		else
			enter(s, BACKQUOTES);
	} else {
		return false;
	}
	return true;
}

static bool starts_word(const struct scanner *s)
{
	return s->at == s->start || strchr(" \t\n;&|(", s->at[-1]);
}

static bool accept_word(struct scanner *s, const char *word)
{
	return strcspn(s->at, " \t\n;&|()<>`") == strlen(word) && accept(s, word);
}

/* Returns whether it took a reserved word. */
static bool scan_reserved_word(struct scanner *s)
{
	static const char *const before_command[] = { "!",  "{",    "do",    "elif", "else",
						      "if", "then", "until", "while" };
	enum construct *c = &s->open[s->depth];

	if (*c == CASE_SUBJECT && starts_word(s) && accept_word(s, "in")) {
		*c = CASE_ITEMS;
		s->in_command = false;
		return true;
	}
	if (s->in_command || *c == CASE_SUBJECT || *c == PARAMETER || strchr(" \t", *s->at))
		return false;
	if (accept(s, "\\\n"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(before_command); i++)
		if (accept_word(s, before_command[i]))
			return true;
	if (*c == CASE_ITEMS && accept_word(s, "esac")) {
		s->depth--;
		return true;
	}
	s->in_command = true;
	if (!accept_word(s, "case"))
		return false;
	if (strchr(" \t", *s->at)) /* otherwise it is a pattern */
		enter(s, CASE_SUBJECT);
	return true;
}

static void scan_commands(struct scanner *s)
{
	enum construct inside = s->open[s->depth];
	bool is_first = starts_word(s);

	if (accept(s, "<<<"))
		return;
	if (accept(s, "<<")) {
		read_delimiter(s);
		return;
	}

	char c = *s->at++;

	if (c == '\'' || c == '"')
		enter(s, c == '"' ? DOUBLE_QUOTES : SINGLE_QUOTES);
	if (c == '#' && is_first)
		enter(s, COMMENT);
	if (c == '(')
		enter(s, COMMANDS);
	if (c == ')' && s->depth && (inside == COMMANDS || inside == SUBSTITUTION))
		s->depth--;
	if (strchr("\n;&|()", c))
		s->in_command = c == ')' && inside == SUBSTITUTION;
	if (c == '\n' && s->awaits_body) {
		s->awaits_body = false;
		enter(s, s->is_quoted ? QUOTED_HERE_DOCUMENT : HERE_DOCUMENT);
		leave_at_delimiter(s);
	}
}

static void scan_one(struct scanner *s)
{
	enum construct c = s->open[s->depth];

	if (is_unquoted(c) && scan_reserved_word(s))
		return;
	if (c != SINGLE_QUOTES && c != COMMENT && c != QUOTED_HERE_DOCUMENT && scan_expansion(s))
		return;
	switch (c) {
	case COMMANDS:
	case SUBSTITUTION:
	case CASE_SUBJECT:
	case CASE_ITEMS:
	case BACKQUOTES:
		scan_commands(s);
		break;
	case PARAMETER:
		if (strchr("'\"", *s->at))
			scan_commands(s);
		else
			s->depth -= *s->at++ == '}';
		break;
	case SINGLE_QUOTES:
	case DOUBLE_QUOTES:
		s->depth -= *s->at++ == (c == SINGLE_QUOTES ? '\'' : '"');
		break;
	case COMMENT:
		if (*s->at == '\n')
			s->depth--;
		else
			s->at++;
		break;
	case ARITHMETIC:
		if (*s->at == '(')
			enter(s, ARITHMETIC);
		s->depth -= *s->at++ == ')';
		break;
	case HERE_DOCUMENT:
	case QUOTED_HERE_DOCUMENT:
		if (*s->at++ == '\n')
			leave_at_delimiter(s);
	}
}

/* Whether the text ends in a dollar sign that would join what follows: one that is not escaped, and
 * not the second of $$. */
static bool ends_in_dollar(const char *start, const char *end)
{
	size_t dollars = 0, backslashes = 0;

	for (; end > start && end[-1] == '$'; end--)
		dollars++;
	for (; dollars && end > start && end[-1] == '\\'; end--)
		backslashes++;
	return (dollars - backslashes % 2) % 2;
}

struct shell_context shell_context_after(const char *command)
{
	struct scanner s = { command, command };

	while (*s.at)
		scan_one(&s);

	bool in_single_quotes = s.open[s.depth] == SINGLE_QUOTES;

	if (!in_single_quotes && ends_in_dollar(command, s.at))
		s.unsafe = "directly after a dollar sign";
	/* Backquotes take away one level of backslashes before the command is read. */
	if (is_inside(&s, BACKQUOTES) && s.at[-1] == '\\')
		s.unsafe = "directly after a backslash";
	if (is_inside(&s, ARITHMETIC))
		s.unsafe = "inside $((...))";
	if (is_inside(&s, QUOTED_HERE_DOCUMENT))
		s.unsafe = "in a here-document with a quoted delimiter";
	return (struct shell_context){ in_single_quotes, s.unsafe };
}
