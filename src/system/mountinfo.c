#include "system/mountinfo.h"

#define MINOR_BITS 20

/* A space is written as \040. */
static const char *unescape(char *text)
{
	char *to = text;

	for (const char *at = text; *at; to++) {
		bool is_escape = *at == '\\' && strspn(at + 1, "01234567") >= 3;

		*to = (char)(is_escape ? (at[1] & 7) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at);
		at += is_escape ? 4 : 1;
	}
	*to = '\0';
	return text;
}

uint32_t mountinfo_device(const char *text)
{
	char *minor;
	uint32_t major = (uint32_t)strtoul(text, &minor, 10);

	return major << MINOR_BITS | (uint32_t)strtoul(minor + (*minor == ':'), NULL, 10);
}

/* "36 35 98:0 /root /point rw,noatime shared:1 - ext4 /dev/sda1 rw,errors=continue" */
static bool parse_line(char *line, struct mount_line *m)
{
	char *field[5], *type = strstr(line, " - ");

	if (!type)
		return false;
	type += strlen(" - ");
	for (size_t i = 0; i < ARRAY_SIZE(field); i++)
		if (!(field[i] = strsep(&line, " ")))
			return false;
	m->device = mountinfo_device(field[2]);
	m->root = unescape(field[3]);
	m->point = unescape(field[4]);
	m->type = strsep(&type, " ");
	m->options = type && strrchr(type, ' ') ? strrchr(type, ' ') + 1 : "";
	return parse_digits(field[0], &m->id) && parse_digits(field[1], &m->parent);
}

bool mountinfo_next(char **text, struct mount_line *out)
{
	while (*text)
		if (parse_line(strsep(text, "\n"), out))
			return true;
	return false;
}
