#include "profile/store.h"

#include "base/embedded.h"
#include "d/syntax/parse.h"
#include "system/file.h"
#include "system/users.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct source *read_source(struct arena *a, int fd, const char *path, struct diag *d)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	if (fd >= 0 && file_read_fd(fd, SOURCE_MAX, &text) == 0)
		return source_new(a, path, text.data, text.length, d);
	diag_set(d, false, "cannot read %s: %s; check the path and its permissions", path,
		 strerror(errno));
	return NULL;
}

const struct source *store_read_script(struct arena *a, const char *path, struct diag *d)
{
	if (streq(path, "-"))
		return read_source(a, STDIN_FILENO, "standard input", d);

	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	return read_source(a, fd, path, d);
}

/* What is found by name runs with root's view of the machine, so no stranger may write it. */
static const struct source *read_trusted(struct arena *a, const char *path, struct diag *d)
{
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return read_source(a, -1, path, d);

	bool own_group = !st.st_gid || (st.st_gid == st.st_uid && st.st_uid == invoking_user());

	if (!S_ISREG(st.st_mode))
		diag_set(d, false, "%s is not a regular file; name a profile's file", path);
	else if (st.st_uid && st.st_uid != invoking_user())
		diag_set(d, false,
			 "%s belongs to user %u, who could change what it traces; chown it "
			 "to root or to yourself",
			 path, st.st_uid);
	else if (st.st_mode & S_IWOTH || (st.st_mode & S_IWGRP && !own_group))
		diag_set(d, false,
			 "%s is writable by other users, who could change what it traces; "
			 "run chmod go-w on it",
			 path);
	else
		return read_source(a, fd, path, d);
	return NULL;
}

static const struct source *read_embedded(struct arena *a, const struct embedded *e, struct diag *d)
{
	return source_new(a, e->name, e->start, (size_t)(e->end - e->start), d);
}

/* A broken file is an error only once it is asked for. */
static struct profile_file *parsed(struct arena *a, struct profile_file *f)
{
	struct diag d = { 0 };

	if (f->source && !f->is_parsed && parse_source(a, f->source, &f->decls, &d) < 0) {
		f->error = arena_printf(a, "%s", d.text);
		f->decls.count = 0;
	}
	f->is_parsed = true;
	return f;
}

/* From the binary if `directory` is NULL. Those are parsed only when needed, to save memory. */
static struct profile_file *load(struct arena *a, const char *directory, const char *name)
{
	struct profile_file *f = arena_new(a, struct profile_file);
	struct diag d = { 0 };

	*f = (struct profile_file){ name, directory };
	f->source = directory ? read_trusted(a, arena_printf(a, "%s/%s", directory, name), &d)
			      : read_embedded(a, embedded_find(embedded_profiles, name), &d);
	if (!f->source)
		f->error = arena_printf(a, "%s", d.text);
	return directory ? parsed(a, f) : f;
}

struct regular_file {
	const char *name;
	dev_t device;
	ino_t inode;
};

typedef VEC(struct regular_file) regular_file_list;

static bool find_regular(struct arena *a, const char *directory, const char *name,
			 struct regular_file *out)
{
	struct stat st;

	if (stat(arena_printf(a, "%s/%s", directory, name), &st) < 0)
		return false;
	*out = (struct regular_file){ arena_printf(a, "%s", name), st.st_dev, st.st_ino };
	return S_ISREG(st.st_mode);
}

static regular_file_list regular_files(struct arena *a, const char *directory)
{
	struct dirent **all;
	int count = scandir(directory, &all, NULL, alphasort);
	regular_file_list found = { 0 };

	for (int i = 0; i < count; i++) {
		struct regular_file e;

		if (find_regular(a, directory, all[i]->d_name, &e))
			vec_push(a, &found, e);
		free(all[i]);
	}
	if (count >= 0)
		free(all);
	return found;
}

/* A file is read once, however many links it has. */
static void add_directory(struct store *s, const char *directory)
{
	struct arena *a = s->arena;
	regular_file_list all = regular_files(a, directory), added = { 0 };
	size_t first = s->files.count;

	vec_each(e, &all) {
		struct profile_file *f = NULL;

		if (!is_plain_word(e->name))
			continue;
		for (size_t i = 0; i < added.count && !f; i++) {
			const struct profile_file *twin = s->files.at[first + i];

			if (added.at[i].inode != e->inode || added.at[i].device != e->device ||
			    twin->error)
				continue;
			f = arena_new(a, struct profile_file);
			*f = *twin;
			f->name = e->name;
		}
		if (!f)
			f = load(a, directory, e->name);
		vec_push(a, &s->files, f);
		vec_push(a, &added, *e);
	}
}

static bool has_copy_of(const struct store *s, const struct embedded *e)
{
	size_t length = (size_t)(e->end - e->start);

	vec_each(f, &s->files)
		if (streq((*f)->name, e->name) && !(*f)->error && (*f)->source->length == length &&
		    memcmp((*f)->source->text, e->start, length) == 0)
			return true;
	return false;
}

/* None at all if the user has asked for no profiles. */
static strings directories_to_search(struct arena *a)
{
	const char *own = getenv("DWATCH_PROFILES_PATH");
	char *rest = arena_printf(a, "%s", own ? own : "");
	strings all = { 0 };

	if (own && !*own)
		return all;
	for (char *directory; (directory = strsep(&rest, ":"));)
		if (*directory)
			vec_push(a, &all, directory);
	vec_push(a, &all, DATADIR "/profiles");
	return all;
}

static const profile_files *loaded_files(struct store *s)
{
	if (s->is_read)
		return &s->files;

	strings directories = directories_to_search(s->arena);

	s->is_read = true;
	vec_each(directory, &directories)
		add_directory(s, *directory);
	for (const struct embedded *e = embedded_profiles; directories.count && e->name; e++)
		if (!has_copy_of(s, e))
			vec_push(s->arena, &s->files, load(s->arena, NULL, e->name));
	return &s->files;
}

const profile_files *store_files(struct store *s)
{
	vec_each(f, loaded_files(s))
		parsed(s->arena, *f);
	return &s->files;
}

/* The first file of this name in a directory, found without reading any other. */
static const struct profile_file *find_file(struct store *s, const char *name)
{
	vec_each(f, &s->files)
		if ((*f)->directory && streq((*f)->name, name))
			return *f;
	if (s->is_read || !is_plain_word(name))
		return NULL;

	strings directories = directories_to_search(s->arena);
	struct regular_file e;

	vec_each(directory, &directories)
		if (find_regular(s->arena, *directory, name, &e))
			return load(s->arena, *directory, e.name);
	return NULL;
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

strings store_names(struct store *s)
{
	strings names = { 0 };
	size_t kept = 0;

	vec_each(f, store_files(s)) {
		vec_push(s->arena, &names, (*f)->name);
		vec_each(d, &(*f)->decls)
			if ((*d)->kind == DECL_NAME && is_plain_word((*d)->name))
				vec_push(s->arena, &names, (*d)->name);
	}
	if (names.count)
		qsort(names.at, names.count, sizeof(*names.at), by_text);
	for (size_t i = 0; i < names.count; i++)
		if (!kept || !streq(names.at[kept - 1], names.at[i]))
			names.at[kept++] = names.at[i];
	names.count = kept;
	return names;
}

/* A file acts on the name that it is called by. */
static int use_file(struct arena *a, const struct profile_file *f, struct profile *out,
		    struct diag *d)
{
	if (f->error)
		return diag_fail(d, "%s", f->error);
	if (profile_select(a, f, f->name, false, out) || profile_select(a, f, f->name, true, out) ||
	    profile_select_first(a, f, f->name, out))
		return 0;
	return diag_fail(d,
			 "%s declares no name for itself; add: name %s \"what it shows\" = PROBES;",
			 f->source->name, f->name);
}

static int unknown(struct store *s, const char *name, struct diag *d)
{
	struct nearest near = { .typed = name };
	strings names = store_names(s);

	if (!names.count)
		return diag_fail(d,
				 "unknown profile '%s': DWATCH_PROFILES_PATH is empty, which means "
				 "no profiles; unset it",
				 name);
	vec_each(known, &names)
		nearest_offer(&near, *known);
	return diag_fail(d, "unknown profile '%s'%s", name,
			 nearest_hint(&near, "; 'dwatch -Q' lists them"));
}

/* Whether the first `length` bytes are the same but for case, and for '-' in place of '_'. */
static bool reads_alike(const char *a, const char *b, size_t length)
{
	for (; length && (*a || *b); a++, b++, length--)
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b) &&
		    !(*a && *b && strchr("-_", *a) && strchr("-_", *b)))
			return false;
	return true;
}

/* The name as its profile spells it: Namei-ENOENT is namei-enoent, and SLOW-read is slow-read.
 * A whole name wins over a pattern. Only the files that could have the name are parsed. */
static const char *respelled(struct store *s, const char *name)
{
	const char *stem = arena_strndup(s->arena, name, strcspn(name, "-_")), *best = NULL;

	vec_each(f, loaded_files(s)) {
		if (reads_alike((*f)->name, name, SIZE_MAX))
			return (*f)->name;
		if (!(*f)->source || !strcasestr((*f)->source->text, stem))
			continue;
		vec_each(decl, &parsed(s->arena, *f)->decls) {
			const char *known = (*decl)->name;

			if ((*decl)->kind != DECL_NAME)
				continue;

			size_t prefix = strcspn(known, "*");

			if (!known[prefix] && reads_alike(known, name, SIZE_MAX))
				return known;
			if (known[prefix] && !best && reads_alike(known, name, prefix))
				best = arena_printf(s->arena, "%.*s%s", (int)prefix, known,
						    name + prefix);
		}
	}
	return best ? best : name;
}

static int find_profile(struct store *s, const char *name, struct profile *out, struct diag *d)
{
	struct arena *a = s->arena;
	const char *slash = strrchr(name, '/');

	if (slash && !is_plain_word(slash + 1))
		return diag_fail(d,
				 "a profile's file must be named with letters, digits, '_' and '-' "
				 "only; rename '%s'",
				 name);
	if (slash)
		return use_file(a,
				load(a, arena_strndup(a, name, (size_t)(slash - name)), slash + 1),
				out, d);

	const struct profile_file *own = find_file(s, name);

	if (own)
		return use_file(a, own, out, d);
	vec_each(f, loaded_files(s))
		if ((*f)->source && strstr((*f)->source->text, name) &&
		    profile_select(a, parsed(a, *f), name, false, out))
			return 0;

	const char *meant = respelled(s, name);

	if (!streq(meant, name) && streq(respelled(s, meant), meant)) {
		struct profile as_typed;

		if (find_profile(s, meant, out, d) < 0)
			return -1;
		/* A spelling that a pattern allows is shown as it was typed. */
		if (profile_select(a, out->file, name, true, &as_typed))
			out->name = name;
		return 0;
	}
	vec_each(f, loaded_files(s))
		if (profile_select(a, parsed(a, *f), name, true, out))
			return 0;
	vec_each(f, store_files(s))
		if (streq((*f)->name, name))
			return use_file(a, *f, out, d);
	return unknown(s, name, d);
}

/* A file on the search path replaces the shipped one, even if that lies beside the profile. */
static const struct source *read_included(struct arena *a, const struct profile_file *f,
					  const struct decl *include, struct diag *d)
{
	const struct embedded *shipped = embedded_find(embedded_includes, include->words);
	strings directories = { 0 }, searched = directories_to_search(a);
	struct regular_file e;

	if (f->directory && !streq(f->directory, DATADIR "/profiles"))
		vec_push(a, &directories, f->directory);
	vec_each(directory, &searched)
		if (f->directory || !streq(*directory, DATADIR "/profiles"))
			vec_push(a, &directories, *directory);
	vec_each(directory, &directories)
		if (find_regular(a, *directory, include->words, &e))
			return read_trusted(a, arena_printf(a, "%s/%s", *directory, e.name), d);
	if (shipped)
		return read_embedded(a, shipped, d);
	place_fail(d, include->place, "there is no file '%s' to include; put it beside the profile",
		   include->words);
	return NULL;
}

static int add_included(struct arena *a, const struct source *s, decls *out, struct diag *d)
{
	decls all = { 0 };

	if (parse_source(a, s, &all, d) < 0)
		return -1;
	vec_each(decl, &all) {
		enum decl_kind kind = (*decl)->kind;

		if (kind == DECL_INCLUDE || kind == DECL_NAME || kind == DECL_WHEN)
			return place_fail(
				d, (*decl)->place,
				"an included file cannot hold this; move it to the profile");
		vec_push(a, out, *decl);
	}
	return 0;
}

static int expand_includes(struct store *store, struct profile *p, bool is_included,
			   struct diag *d);

/* All of its D, without what describes it. */
static int add_included_profile(struct store *store, const struct decl *include, decls *out,
				struct diag *d)
{
	struct profile other;

	if (find_profile(store, include->words, &other, d) < 0 ||
	    expand_includes(store, &other, true, d) < 0)
		return -1;
	vec_each(decl, &other.decls)
		if ((*decl)->kind < DECL_QUESTION || (*decl)->kind == DECL_KNOB)
			vec_push(store->arena, out, *decl);
	return 0;
}

static int expand_includes(struct store *store, struct profile *p, bool is_included, struct diag *d)
{
	struct arena *a = store->arena;
	size_t length = p->file->source->length;
	decls own = p->decls;

	p->decls = (decls){ 0 };
	vec_each(decl, &own) {
		if ((*decl)->kind != DECL_INCLUDE) {
			vec_push(a, &p->decls, *decl);
			continue;
		}
		if (!is_included && !strpbrk((*decl)->words, "./")) {
			if (add_included_profile(store, *decl, &p->decls, d) < 0)
				return -1;
			continue;
		}

		const struct source *s = read_included(a, p->file, *decl, d);

		if (!s)
			return -1;
		length += s->length;
		if (length > SOURCE_MAX)
			return place_fail(d, (*decl)->place,
					  "with this file the profile is over %d KB; include less",
					  SOURCE_MAX >> 10);
		if (add_included(a, s, &p->decls, d) < 0)
			return -1;
	}
	return 0;
}

int store_find(struct store *s, const char *name, struct profile *out, struct diag *d)
{
	return find_profile(s, name, out, d) < 0 ? -1 : expand_includes(s, out, false, d);
}

/* An installed copy of a shipped file is left alone: it may belong to another version. */
int store_library(struct store *s, sources *out, struct diag *d)
{
	struct arena *a = s->arena;
	regular_file_list files = regular_files(a, DATADIR "/lib");

	for (const struct embedded *e = embedded_lib; e->name; e++)
		vec_push(a, out, read_embedded(a, e, d));
	vec_each(e, &files) {
		const char *dot = strrchr(e->name, '.');

		if (dot && streq(dot, ".d") && !embedded_find(embedded_lib, e->name))
			vec_push(a, out,
				 read_trusted(a, arena_printf(a, DATADIR "/lib/%s", e->name), d));
	}
	return diag_failed(d) ? -1 : 0;
}
