#include "base/typed.h"

#include <ctype.h>

size_t no_break_space_length(const char *text)
{
	static const char *const spaces[] = { "\u00a0", "\u2007", "\u2009", "\u202f" };

	for (size_t i = 0; !isascii(*text) && i < ARRAY_SIZE(spaces); i++)
		if (starts_with(text, spaces[i]))
			return strlen(spaces[i]);
	return 0;
}

size_t space_length(const char *text)
{
	return isspace((unsigned char)*text) ? 1 : no_break_space_length(text);
}

const char *skip_spaces(const char *text)
{
	while (space_length(text))
		text += space_length(text);
	return text;
}

char *with_plain_spaces(struct arena *a, const char *text)
{
	char *copy = arena_alloc(a, strlen(text) + 1), *to = copy;

	for (text = skip_spaces(text); *text;) {
		size_t length = no_break_space_length(text);

		*to++ = (char)(length ? ' ' : *text);
		text += MAX(length, 1);
	}
	while (to > copy && isspace((unsigned char)to[-1]))
		*--to = '\0';
	return copy;
}

const struct lookalike *lookalike_at(const char *text)
{
	static const char quote[] = "type a straight ' or \" in its place";
	static const char dash[] = "type - or -- in its place";
	static const struct lookalike all[] = {
		{ "\u2018", "a curly quote", quote },	    { "\u2019", "a curly quote", quote },
		{ "\u201a", "a curly quote", quote },	    { "\u201c", "a curly quote", quote },
		{ "\u201d", "a curly quote", quote },	    { "\u201e", "a curly quote", quote },
		{ "\u2010", "a typographic hyphen", dash }, { "\u2011", "a no-break hyphen", dash },
		{ "\u2012", "a long dash", dash },	    { "\u2013", "a long dash", dash },
		{ "\u2014", "a long dash", dash },	    { "\u2015", "a long dash", dash },
		{ "\u2212", "a minus sign", dash },
	};

	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		if (starts_with(text, all[i].text))
			return &all[i];
	return NULL;
}

const struct lookalike *lookalike_in(const char *text)
{
	while (*text && !lookalike_at(text))
		text++;
	return lookalike_at(text);
}

strings split_words(struct arena *a, const char *text, const char *separators)
{
	char *rest = arena_printf(a, "%s", text);
	strings words = { 0 };

	for (char *word; (word = strsep(&rest, separators));)
		if (*word)
			vec_push(a, &words, word);
	return words;
}
