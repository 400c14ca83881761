#include "fact/mask.h"

#include "base/buf.h"

#include <ctype.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define LEAST_RANDOM_RUN 12 /* letters and digits in a row, in a token */
#define CUT_MARK "..."
#define LEAST_CUT_PATH 250

struct span {
	const char *start;
	size_t length; /* 0 if there is no secret here */
};

/* A name is that of a secret if one of its parts ends in one of these, or in its plural. */
static const struct secret_word {
	const char *text;
	bool may_hold_slash; /* its value, as base64 does */
} secret_words[] = {
	{ "auth" },	    { "authorization" },  { "cookie" },	    { "cred" },
	{ "credential" },   { "key", true },	  { "pass", true }, { "passphrase", true },
	{ "passwd", true }, { "password", true }, { "pwd", true },  { "secret", true },
	{ "session" },	    { "sessionid" },	  { "sig" },	    { "signature", true },
	{ "token", true },
};

/* How issuers mark their tokens, so that scanners can find them. */
static const char *const token_prefixes[] = {
	"AIza",	  "AKIA", "ASIA", "eyJ",  "gho_",  "ghp_", "ghs_",     "ghu_",	"github_pat_",
	"glpat-", "hf_",  "hvs.", "npm_", "pypi-", "sk-",  "sk_live_", "xoxb-", "xoxp-",
};

static size_t name_length(const char *at)
{
	size_t length = 0;

	while (isalnum((unsigned char)at[length]) || (at[length] && strchr("_-.", at[length])))
		length++;
	return length;
}

/* The parts of a name are separated by anything but a letter, or by a change to capitals. */
static bool ends_part(const char *at)
{
	return !isalpha((unsigned char)*at) ||
	       (islower((unsigned char)at[-1]) && isupper((unsigned char)*at));
}

static bool ends_in(const char *name, size_t length, const char *end)
{
	return length >= strlen(end) && !strncmp(name + length - strlen(end), end, strlen(end));
}

/* What follows the class of an exception, such as KeyError, is its message. */
static const struct secret_word *find_secret_word(const char *name, size_t length)
{
	if (ends_in(name, length, "Error") || ends_in(name, length, "Exception"))
		return NULL;
	for (const char *at = name + length; at-- > name;) {
		for (size_t i = 0; i < ARRAY_SIZE(secret_words); i++) {
			size_t size = strlen(secret_words[i].text);

			if (!strncasecmp(at, secret_words[i].text, size) &&
			    ends_part(at + size + (tolower((unsigned char)at[size]) == 's')))
				return &secret_words[i];
		}
	}
	return NULL;
}

static struct span value_at(const char *at, const char *ends)
{
	const char quote[] = { *at, '\0' };

	if (*at == '"' || *at == '\'')
		return (struct span){ at + 1, strcspn(at + 1, quote) };
	return (struct span){ at, strcspn(at, ends) };
}

/* From `start` to the last @ before any of `ends`. */
static struct span before_host(const char *start, const char *ends)
{
	const char *host = memrchr(start, '@', strcspn(start, ends));

	return (struct span){ start, host ? (size_t)(host - start) : 0 };
}

/* The password of scheme://user:password@host, or a token that stands there alone. A library for
 * paths leaves only one of the slashes, and some drivers take no scheme. */
static struct span url_password(const char *name, size_t length, bool in_path)
{
	const char *user = name + length + 1;

	if (name[length] != ':')
		return (struct span){ 0 };
	if (*user != '/')
		return before_host(user, "/" SPACES);
	user += strspn(user, "/");

	const char *after_user = user + strcspn(user, ":@/" SPACES);

	return *after_user == ':' ? before_host(after_user + 1, SPACES)
				  : before_host(user, "/" SPACES);
}

/* The credentials of an HTTP header. */
static struct span after_scheme(const char *name, size_t length, bool in_path)
{
	bool is_scheme = !strncasecmp(name, "bearer ", length + 1) || starts_with(name, "Basic ");

	return is_scheme && !in_path ? value_at(name + length + 1, "\"'" SPACES)
				     : (struct span){ 0 };
}

/* The value in password=VALUE, --password VALUE, password: VALUE and "password":"VALUE". */
static struct span named_value(const char *name, size_t length, bool in_path)
{
	const char *end = name + length + (name[length] == '"' || name[length] == '\'');
	const char *sign = end + strspn(end, " \t");
	bool has_sign = *sign == '=' || (*sign == ':' && !in_path);
	bool is_option = !has_sign && *name == '-' && sign > end && *sign != '-';
	const struct secret_word *word =
		has_sign || is_option ? find_secret_word(name, length) : NULL;

	if (!word)
		return (struct span){ 0 };

	const char *value = has_sign ? sign + 1 : sign;

	if (*sign != '=' || sign > end)
		value += strspn(value, " \t");

	struct span header = after_scheme(value, name_length(value), false);

	if (header.length)
		return header;
	if (*sign != '=')
		return value_at(value, ",}" SPACES);
	return value_at(value, in_path && !word->may_hold_slash ? "/&;" SPACES : "&;" SPACES);
}

/* The password in -u USER:PASSWORD and in -pPASSWORD, where a whole command is taken for a name. */
static struct span short_option(const char *name, size_t length, bool in_path)
{
	if (in_path)
		return (struct span){ 0 };
	if (starts_with(name, "-p"))
		return value_at(name + 2, SPACES);
	if (!starts_with(name, "-u") && !starts_with(name, "--user"))
		return (struct span){ 0 };

	const char *user = name + length + strspn(name + length, "= '\"");
	const char *colon = user + strcspn(user, ":" SPACES);

	return *colon == ':' ? value_at(colon + 1, SPACES) : (struct span){ 0 };
}

/* Whether it holds a long run that is not just a word. */
static bool looks_random(const char *at, const char *end)
{
	size_t run = 0;
	bool is_word = true;

	for (; at < end && (run < LEAST_RANDOM_RUN || is_word); at++) {
		run = isalnum((unsigned char)*at) ? run + 1 : 0;
		is_word = !run || (is_word && islower((unsigned char)*at));
	}
	return run >= LEAST_RANDOM_RUN && !is_word;
}

static struct span marked_token(const char *name, size_t length, bool in_path)
{
	for (size_t i = 0; length > LEAST_RANDOM_RUN && i < ARRAY_SIZE(token_prefixes); i++)
		if (starts_with(name, token_prefixes[i]) &&
		    looks_random(name + strlen(token_prefixes[i]), name + length))
			return (struct span){ name, length };
	return (struct span){ 0 };
}

/* Of a long path only the end is kept. Its first piece may be a value whose name was cut off. */
static struct span cut_piece(const char *text)
{
	if (!starts_with(text, CUT_MARK) || strlen(text) < LEAST_CUT_PATH)
		return (struct span){ 0 };
	text += strlen(CUT_MARK);
	return (struct span){ text, strcspn(text, "/") };
}

/* Each looks for a secret that this name starts or announces. `in_path` means after a slash. */
static struct span (*const finders[])(const char *name, size_t length, bool in_path) = {
	marked_token, url_password, after_scheme, named_value, short_option,
};

const char *mask_secrets(struct arena *a, const char *text)
{
	CLEANUP(buf_free) struct buf out = { 0 };
	const char *copied = text;

	for (const char *at = text; *at;) {
		size_t length = name_length(at);
		struct span secret = at == text ? cut_piece(text) : (struct span){ 0 };

		for (size_t i = 0; length && !secret.length && i < ARRAY_SIZE(finders); i++)
			secret = finders[i](at, length, at > text && at[-1] == '/');
		if (!secret.length) {
			at += MAX(length, 1);
			continue;
		}
		buf_add(&out, copied, (size_t)(secret.start - copied));
		buf_add_text(&out, "***");
		at = copied = secret.start + secret.length;
	}
	return out.length ? arena_printf(a, "%s%s", buf_text(&out), copied) : text;
}

void fact_mask(struct fact *f, struct arena *a)
{
	for (struct fact_value *v = f->values; v < f->values + f->count; v++)
		if (v->text)
			v->text = mask_secrets(a, v->text);
}
