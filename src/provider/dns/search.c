#include "provider/dns/search.h"

#include "system/file.h"
#include "system/subprocess.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#define MOST_LISTS 256
#define MOST_CONF 65536
#define SHARE 25 /* reading one list takes at most one part in so many of the time */

struct search_list {
	uint32_t mntns;
	int pid; /* that may still be in there */
	uint64_t fresh_until;
	bool is_known;
	char domains[2048];
};

bool search_list_joins(const char *domains, const char *one, const char *other)
{
	for (size_t i = 0; one[i] && one[i] == other[i]; i++)
		if (one[i] == '.' && has_word(domains, one + i + 1) &&
		    has_word(domains, other + i + 1))
			return true;
	return false;
}

static void parse(struct search_list *l, char *text)
{
	CLEANUP(buf_free) struct buf all = { 0 };

	for (char *line; (line = strsep(&text, "\n"));) {
		if (!has_word("search domain", strsep(&line, " \t")))
			continue;
		for (char *word; (word = strsep(&line, " \t\r"));)
			if (*word)
				buf_printf(&all, "%.*s ",
					   (int)strlen(word) - (word[strlen(word) - 1] == '.'),
					   word);
	}
	l->is_known = all.length < sizeof(l->domains);
	for (size_t i = 0; l->is_known && i < all.length; i++)
		l->domains[i] = (char)tolower((unsigned char)all.data[i]);
}

/* Returns false if the process is not in the list's mount namespace. */
static bool read_beside(struct search_list *l, int pid)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	char path[64];
	struct stat s;

	snprintf(path, sizeof(path), "/proc/%d/ns/mnt", pid);
	if (stat(path, &s) < 0 || s.st_ino != l->mntns)
		return false;
	snprintf(path, sizeof(path), "/proc/%d/root", pid);

	CLEANUP(close_fd) int place = file_find_under(path, "/etc/resolv.conf");
	CLEANUP(close_fd)
	int fd = fstat(place, &s) == 0 && S_ISREG(s.st_mode) ? file_open_found(place) : -1;

	if (fd < 0 || file_read_fd(fd, MOST_CONF, &text) < 0)
		return false;
	buf_add_char(&text, '\0');
	parse(l, text.data);
	return true;
}

/* Many an asker has ended by now. */
static void read_list(void *list)
{
	struct search_list *l = list;
	DIR *all = read_beside(l, l->pid) ? NULL : opendir("/proc");

	for (struct dirent *e; all && (e = readdir(all));)
		if (read_beside(l, (int)strtol(e->d_name, NULL, 10)))
			break;
	if (all)
		closedir(all);
}

bool search_may_join(struct hash *lists, struct inquiry *inquiry, const struct dns_packet *p,
		     const char *one, const char *other)
{
	struct search_list *l = hash_find(lists, &p->mntns, sizeof(p->mntns));

	if (l && search_list_joins(l->domains, one, other))
		return true;
	if (!l && lists->count == MOST_LISTS)
		free(hash_remove(lists, hash_next(lists, NULL)->key, sizeof(p->mntns)));
	if (!l) {
		l = xcalloc(1, sizeof(*l));
		l->mntns = p->mntns;
		hash_insert(lists, &l->mntns, sizeof(l->mntns), l);
	}

	uint64_t begun = l->fresh_until < p->header.time ? inquiry_begin(inquiry) : 0;

	if (begun) {
		uint64_t start = now_ns();

		*l = (struct search_list){ p->mntns, p->asker.node[0].who.pid };
		subprocess_run(read_list, l, sizeof(*l));
		l->fresh_until = start + (now_ns() - start) * SHARE;
		inquiry_end(inquiry, begun);
	}
	return !l->is_known || search_list_joins(l->domains, one, other);
}
