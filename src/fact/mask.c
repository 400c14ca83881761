#include "fact/mask.h"

#include "base/buf.h"

#include <ctype.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define LEAST_TOKEN 16 /* characters after the prefix */

struct span {
	const char *start;
	size_t length; /* 0 if there is no secret here */
};

/* A name that holds one of these is the name of a secret. */
static const char *const secret_words[] = {
	"auth", "cookie", "cred", "key", "pass", "pwd", "secret", "session", "sig", "token",
};

/* Names that hold one of those words by chance. */
static const char *const plain_words[] = { "author=", "keyboard", "keymap", "signal" };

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

static bool holds_any(const char *name, size_t length, const char *const *words, size_t count)
{
	for (const char *at = name; at < name + length; at++)
		for (size_t i = 0; i < count; i++)
			if (!strncasecmp(at, words[i], strlen(words[i])))
				return true;
	return false;
}

static struct span value_at(const char *at, const char *ends)
{
	const char quote[] = { *at, '\0' };

	if (*at == '"' || *at == '\'')
		return (struct span){ at + 1, strcspn(at + 1, quote) };
	return (struct span){ at, strcspn(at, ends) };
}

/* The password of scheme://user:password@host, or a token that stands there alone. */
static struct span url_password(const char *name, size_t length, bool in_path)
{
	if (!starts_with(name + length, "://"))
		return (struct span){ 0 };

	const char *user = name + length + strlen("://");
	const char *after_user = user + strcspn(user, ":@/" SPACES);
	const char *host = memrchr(user, '@', strcspn(user, SPACES));

	if (*after_user == '@')
		return (struct span){ user, (size_t)(after_user - user) };
	if (*after_user == ':' && host)
		return (struct span){ after_user + 1, (size_t)(host - after_user - 1) };
	return (struct span){ 0 };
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
	const char *after = name + length + (name[length] == '"');

	if (!*after || !strchr("=: ", *after) ||
	    !holds_any(name, length, secret_words, ARRAY_SIZE(secret_words)) ||
	    holds_any(name, length, plain_words, ARRAY_SIZE(plain_words)))
		return (struct span){ 0 };
	if (*after == '=')
		return value_at(after + 1, in_path ? "/&;" SPACES : "&;" SPACES);
	if (in_path || (*after == ' ' && (*name != '-' || after[1] == '-')))
		return (struct span){ 0 };
	after += 1 + strspn(after + 1, " ");

	struct span header = after_scheme(after, name_length(after), false);

	return header.length ? header : value_at(after, ",}" SPACES);
}

static struct span marked_token(const char *name, size_t length, bool in_path)
{
	for (size_t i = 0; length > LEAST_TOKEN && i < ARRAY_SIZE(token_prefixes); i++)
		if (starts_with(name, token_prefixes[i]) &&
		    length >= strlen(token_prefixes[i]) + LEAST_TOKEN)
			return (struct span){ name, length };
	return (struct span){ 0 };
}

/* Each looks for a secret that this name starts or announces. `in_path` means after a slash. */
static struct span (*const finders[])(const char *name, size_t length, bool in_path) = {
	marked_token,
	url_password,
	after_scheme,
	named_value,
};

const char *mask_secrets(struct arena *a, const char *text)
{
	CLEANUP(buf_free) struct buf out = { 0 };
	const char *copied = text;

	for (const char *at = text; *at;) {
		size_t length = name_length(at);
		struct span secret = { 0 };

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
