#include "system/container.h"

#include "system/file.h"
#include "system/helper.h"

#include <fcntl.h>
#include <glob.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#define ID_DIGITS 64
#define REMEMBERED 64
#define RETRY_UNNAMED NS_PER_SEC
#define RETRY_HUNG (30 * NS_PER_SEC)
#define LARGEST_FILE (16 << 20)
#define USER_SLICE "/user.slice/user-"

/* How a container's cgroup is named. A prefix may start in the directories above. */
static const struct convention {
	const char *runtime, *prefix, *suffix;
	bool by_name; /* rather than by an id in hexadecimal */
} conventions[] = {
	{ "docker", "/docker-", ".scope" },
	{ "docker", "/docker/", "" },
	{ "podman", "/libpod-", ".scope" },
	{ "podman", "/libpod-", "" },
	{ "containerd", "/cri-containerd-", ".scope" },
	{ "containerd", ":cri-containerd:", "" },
	{ "containerd", "/nerdctl-", ".scope" },
	{ "cri-o", "/crio-", ".scope" },
	{ "cri-o", "/crio-", "" },
	{ NULL, "/", "" }, /* as under kubepods: the runtime's files may tell which it is */
	{ "lxc", "/lxc.payload.", "", true },
	{ "lxc", "/lxc.payload/", "", true },
	{ "systemd-nspawn", "/systemd-nspawn@", ".service", true },
	{ "systemd-machined", "/machine.slice/machine-", ".scope", true },
};

#define CONTAINERD_BUNDLE "/run/containerd/io.containerd.runtime.v2.task/*/%s/config.json"
#define PODMAN_LISTS "containers/storage/*-containers/*containers.json"

/* Where a runtime keeps the name for an id. A path that is relative starts at the owner's home. */
static const struct name_file {
	const char *runtime, *pattern, *key;
	bool lists_many; /* the name then follows the id */
} name_files[] = {
	{ "docker", "/var/lib/docker/containers/%s/config.v2.json", "\"Name\":\"/" },
	{ "docker", ".local/share/docker/containers/%s/config.v2.json", "\"Name\":\"/" },
	{ "podman", "/var/lib/" PODMAN_LISTS, "\"names\":[\"", true },
	{ "podman", ".local/share/" PODMAN_LISTS, "\"names\":[\"", true },
	{ "containerd", CONTAINERD_BUNDLE, "\"io.kubernetes.cri.container-name\":\"" },
	{ "containerd", CONTAINERD_BUNDLE, "\"nerdctl/name\":\"" },
	{ "cri-o", "/run/containers/storage/*-containers/%s/userdata/config.json",
	  "\"io.kubernetes.container.name\":\"" },
};

/* systemd writes a dash in a name as \x2d. */
static void copy_unescaped(char *to, const char *from, size_t length)
{
	for (const char *end = from + length; from < end; to++) {
		char digits[3] = "";

		if (end - from >= 4 && starts_with(from, "\\x"))
			memcpy(digits, from + 2, 2);
		*to = *digits ? (char)strtol(digits, NULL, 16) : *from;
		from += *digits ? 4 : 1;
	}
	*to = '\0';
}

/* Whether the first `length` bytes of the path end in a container of this convention. */
static bool follows(const struct convention *c, const char *path, size_t length,
		    struct container *out)
{
	size_t before = strlen(c->prefix), after = strlen(c->suffix);

	if (length <= before + after || memcmp(path + length - after, c->suffix, after) != 0)
		return false;

	const char *end = path + length - after;

	for (const char *word = end - 1; word >= path + before && *word != '/'; word--) {
		size_t size = (size_t)(end - word);

		if (memcmp(word - before, c->prefix, before) != 0 || size >= CONTAINER_NAME_MAX ||
		    (!c->by_name && (size != ID_DIGITS || strspn(word, "0123456789abcdef") < size)))
			continue;
		*out = (struct container){ c->runtime, .path_length = length };
		copy_unescaped(c->by_name ? out->name : out->id, word, size);
		return true;
	}
	return false;
}

bool container_of_path(const char *path, struct container *out)
{
	*out = (struct container){ 0 };
	for (size_t length = strlen(path); length; length--)
		for (size_t i = 0; i < ARRAY_SIZE(conventions); i++)
			if ((!path[length] || path[length] == '/') &&
			    follows(&conventions[i], path, length, out))
				return true;
	return false;
}

/* Drops the white space between the tokens of JSON, so that a key has one spelling. */
static void compact(char *text)
{
	bool in_string = false;
	char *to = text;

	for (const char *from = text; *from; from++) {
		if (*from == '\\' && from[1])
			*to++ = *from++;
		else if (*from == '"')
			in_string = !in_string;
		else if (!in_string && strchr(" \t\r\n", *from))
			continue;
		*to++ = *from;
	}
	*to = '\0';
}

/* A user may have put anything in the file's place, and opening a device can have effects. */
static bool read_regular(const char *path, struct buf *out)
{
	CLEANUP(close_fd) int fd = open(path, O_PATH | O_CLOEXEC);
	char same[64];
	struct stat st;

	snprintf(same, sizeof(same), "/proc/self/fd/%d", fd);
	return fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && st.st_size &&
	       file_read(same, MIN((size_t)st.st_size, LARGEST_FILE), out) == 0;
}

static void read_name(const char *path, const struct name_file *f, struct container *c)
{
	CLEANUP(buf_free) struct buf text = { 0 }, id = { 0 };

	if (!read_regular(path, &text))
		return;
	compact(buf_text(&text));
	buf_printf(&id, "\"id\":\"%s\"", c->id);

	const char *start = f->lists_many ? strstr(text.data, buf_text(&id)) : text.data;
	const char *name = start ? strstr(start, f->key) : NULL;

	if (!name || (f->lists_many && memchr(start, '}', (size_t)(name - start))))
		return;
	name += strlen(f->key);
	snprintf(c->name, sizeof(c->name), "%.*s", (int)strcspn(name, "\""), name);
	c->runtime = f->runtime;
}

struct query {
	struct container container;
	long owner; /* of a rootless one; else -1 */
};

static void try_files(const struct name_file *f, const char *home, struct container *c)
{
	CLEANUP(buf_free) struct buf pattern = { 0 };
	glob_t found;

	if (*f->pattern != '/')
		buf_printf(&pattern, "%s/", home);
	buf_printf(&pattern, f->pattern, c->id);
	if (glob(buf_text(&pattern), 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc && !*c->name; i++)
		read_name(found.gl_pathv[i], f, c);
	globfree(&found);
}

static void find_name(void *data)
{
	struct query *q = data;
	struct container *c = &q->container;
	const struct passwd *user = q->owner >= 0 ? getpwuid((uid_t)q->owner) : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(name_files) && !*c->name; i++) {
		const struct name_file *f = &name_files[i];

		if ((!c->runtime || streq(c->runtime, f->runtime)) && (user || *f->pattern == '/'))
			try_files(f, user ? user->pw_dir : NULL, c);
	}
}

/* A search costs a process, so its answer is kept: a name for good, and none for a while. */
void container_find_name(const char *path, struct container *c)
{
	static struct answer {
		struct container container;
		uint64_t until;
	} answers[REMEMBERED];
	struct answer *a = answers;

	if (!*c->id)
		return;
	while (a < answers + REMEMBERED && !streq(a->container.id, c->id))
		a++;
	if (a == answers + REMEMBERED) {
		static size_t oldest;

		a = &answers[oldest++ % REMEMBERED];
		a->until = 0;
	}
	if (now_ns() >= a->until) {
		struct query q = { *c, -1 };

		if (starts_with(path, USER_SLICE))
			q.owner = strtol(path + strlen(USER_SLICE), NULL, 10);

		uint64_t wait = helper_run(find_name, &q, sizeof(q)) ? RETRY_UNNAMED : RETRY_HUNG;

		*a = (struct answer){ q.container,
				      *q.container.name ? UINT64_MAX : now_ns() + wait };
	}
	if (*a->container.name) {
		c->runtime = a->container.runtime;
		memcpy(c->name, a->container.name, sizeof(c->name));
	}
}
