#include "system/container/runtimes.h"

#include "base/arena.h"
#include "system/file.h"

#include <fcntl.h>
#include <glob.h>
#include <json-c/json.h>
#include <stdio.h>
#include <sys/stat.h>

#define LARGEST_FILE (16 << 20)
#define DEEPEST_JSON 32
#define MOST_JSON_VALUES 500000 /* about 50 MB once parsed */
#define VALUES_PER_OBJECT 10	/* what the empty hash table of an object weighs */

#define CONTAINERD_STATES                                                                          \
	"{/run{,/k3s,/k0s},/var/snap/microk8s/common/run}/containerd/"                             \
	"io.containerd.runtime.v2.task"
#define DOCKER_BUNDLES                                                                             \
	"/run/{containerd,docker/containerd/daemon}/io.containerd.runtime.v2.task/moby*"
#define PODMAN_LISTS "/*-containers/*containers.json"

struct search {
	struct arena arena;
	const char *root, *home;
	struct container *container;
};

/* A user may have put anything in the file's place, and opening a device can have effects. */
static bool read_regular(const char *path, struct buf *out)
{
	CLEANUP(close_fd) int fd = open(path, O_PATH | O_CLOEXEC);
	char same[64];
	struct stat st;

	snprintf(same, sizeof(same), "/proc/self/fd/%d", fd);
	return fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) && st.st_size &&
	       st.st_size <= LARGEST_FILE && file_read(same, (size_t)st.st_size, out) == 0;
}

/* A parsed value takes far more memory than its text, so the file's size is no bound on that. */
static bool is_too_large_to_parse(const struct buf *text)
{
	size_t values = 0;

	for (const char *at = text->data; at < text->data + text->length; at++)
		values += *at == '{' ? VALUES_PER_OBJECT : *at == '[' || *at == ',';
	return values > MOST_JSON_VALUES;
}

json_object *runtime_read_json(const char *path)
{
	CLEANUP(buf_free) struct buf text = { 0 };

	if (!read_regular(path, &text) || is_too_large_to_parse(&text))
		return NULL;

	json_tokener *parser = json_tokener_new_ex(DEEPEST_JSON);

	if (!parser)
		return NULL;

	json_object *top = json_tokener_parse_ex(parser, text.data, (int)text.length);

	json_tokener_free(parser);
	return top;
}

/* json-c aborts when a value is used as another type, and these three never do. */
static json_object *member(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static json_object *element(json_object *array, size_t index)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_get_idx(array, index)
							   : NULL;
}

static const char *text_of(json_object *value)
{
	const char *text =
		json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";

	return strlen(text) == (size_t)json_object_get_string_len(value) ? text : "";
}

/* Part of a name could be another's name, so one that does not fit is left unknown. */
static void set_text(char *to, size_t room, const char *text)
{
	if (*text && strlen(text) < room)
		memcpy(to, text, strlen(text) + 1);
}

#define SET(field, text) set_text(field, sizeof(field), text)

/* A rootless container's files are its owner's to write, so they cannot put it in a pod. */
static void set_pod(struct container *c, const char *namespace, const char *pod, const char *name)
{
	if (c->owner >= 0 || !*namespace || strlen(namespace) >= sizeof(c->namespace) || !*pod ||
	    strlen(pod) >= sizeof(c->pod))
		return;
	SET(c->namespace, namespace);
	SET(c->pod, pod);
	SET(c->name_in_pod, name);
}

static void take_kubelet_labels(struct container *c, json_object *labels)
{
	set_pod(c, text_of(member(labels, "io.kubernetes.pod.namespace")),
		text_of(member(labels, "io.kubernetes.pod.name")),
		text_of(member(labels, "io.kubernetes.container.name")));
}

typedef void json_reader(struct search *s, json_object *top);

/* `directory` is taken literally, and `pattern` is for glob(3). */
static bool find_files(struct search *s, const char *directory, const char *pattern, glob_t *found)
{
	CLEANUP(buf_free) struct buf whole = { 0 };

	for (const char *at = arena_printf(&s->arena, "%s%s", s->root, directory); *at; at++) {
		if (strchr("\\*?[]{},", *at))
			buf_add_char(&whole, '\\');
		buf_add_char(&whole, *at);
	}
	buf_add_text(&whole, pattern);
	return glob(buf_text(&whole), GLOB_BRACE, NULL, found) == 0;
}

/* Reads the files that fit until one has named the container. */
static void read_files(struct search *s, const char *directory, const char *pattern,
		       json_reader *read)
{
	glob_t found;

	if (container_is_named(s->container) || !find_files(s, directory, pattern, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc && !container_is_named(s->container); i++) {
		json_object *top = runtime_read_json(found.gl_pathv[i]);

		read(s, top);
		json_object_put(top);
	}
	globfree(&found);
}

static const char *with_id(struct search *s, const char *before, const char *after)
{
	return arena_printf(&s->arena, "%s/%s/%s", before, s->container->id, after);
}

static void read_docker_config(struct search *s, json_object *top)
{
	const char *name = text_of(member(top, "Name"));

	SET(s->container->name, name + (*name == '/'));
	take_kubelet_labels(s->container, member(member(top, "Config"), "Labels"));
}

/* With userns-remap, the data is one level down, in UID.GID. */
static void search_data_root(struct search *s, const char *data_root)
{
	read_files(s, data_root, with_id(s, "{,/[0-9]*.[0-9]*}/containers", "config.v2.json"),
		   read_docker_config);
}

static void read_daemon_config(struct search *s, json_object *top)
{
	const char *data_root = text_of(member(top, "data-root"));

	if (*data_root == '/')
		search_data_root(s, data_root);
}

/* Docker mounts /etc/hostname from the container's directory, which tells where its data is even
 * if only dockerd's command line has moved it. */
static void read_docker_bundle(struct search *s, json_object *top)
{
	const char *tail = with_id(s, "/containers", "");
	json_object *mount;

	for (size_t i = 0; (mount = element(member(top, "mounts"), i)); i++) {
		const char *source = text_of(member(mount, "source")), *end = strstr(source, tail);

		if (end && *source == '/') {
			search_data_root(s,
					 arena_strndup(&s->arena, source, (size_t)(end - source)));
			return;
		}
	}
}

static void search_docker(struct search *s)
{
	search_data_root(s, "/var/lib/docker");
	search_data_root(s, "/var/snap/docker/common/var-lib-docker");
	read_files(s, "", "/etc/docker/daemon.json", read_daemon_config);
	read_files(s, "", with_id(s, DOCKER_BUNDLES, "config.json"), read_docker_bundle);
	if (s->home) {
		search_data_root(s, arena_printf(&s->arena, "%s/.local/share/docker", s->home));
		read_files(s, s->home, "/.config/docker/daemon.json", read_daemon_config);
	}
}

static void read_podman_list(struct search *s, json_object *top)
{
	json_object *entry;

	for (size_t i = 0; (entry = element(top, i)); i++)
		if (streq(text_of(member(entry, "id")), s->container->id))
			SET(s->container->name, text_of(element(member(entry, "names"), 0)));
}

/* The one line that is wanted of this TOML file is `graphroot = "PATH"`. */
static void search_graph_root(struct search *s, const char *directory, const char *config)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	char path[1024];

	if (container_is_named(s->container) ||
	    !read_regular(arena_printf(&s->arena, "%s%s%s", s->root, directory, config), &text))
		return;
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, " graphroot = %*1[\"']%1023[^\"']", path) == 1) {
			read_files(s, path, PODMAN_LISTS, read_podman_list);
			return;
		}
	}
}

static void search_podman(struct search *s)
{
	read_files(s, "", "{/var/lib,/run}/containers/storage" PODMAN_LISTS, read_podman_list);
	search_graph_root(s, "", "/etc/containers/storage.conf");
	if (s->home) {
		read_files(s, s->home, "/.local/share/containers/storage" PODMAN_LISTS,
			   read_podman_list);
		search_graph_root(s, s->home, "/.config/containers/storage.conf");
	}
}

static void read_containerd_bundle(struct search *s, json_object *top)
{
	json_object *notes = member(top, "annotations");
	const char *name = text_of(member(notes, "io.kubernetes.cri.container-name"));

	SET(s->container->name, *name ? name : text_of(member(notes, "nerdctl/name")));
	set_pod(s->container, text_of(member(notes, "io.kubernetes.cri.sandbox-namespace")),
		text_of(member(notes, "io.kubernetes.cri.sandbox-name")), name);
}

static void search_containerd(struct search *s)
{
	read_files(s, "", with_id(s, CONTAINERD_STATES "/*", "config.json"),
		   read_containerd_bundle);
}

static void read_crio_bundle(struct search *s, json_object *top)
{
	json_object *notes = member(top, "annotations");

	SET(s->container->name, text_of(member(notes, "io.kubernetes.container.name")));
	take_kubelet_labels(s->container, notes);
}

static void search_crio(struct search *s)
{
	read_files(s, "",
		   with_id(s, "/run/containers/storage/*-containers", "userdata/config.json"),
		   read_crio_bundle);
}

/* Whatever the runtime, the kubelet keeps a link called POD_NAMESPACE_NAME-ID.log for each
 * container, also for a while after it has ended. None of the names can hold an underscore. */
static void search_kubelet(struct search *s)
{
	struct container *c = s->container;
	const char *tail = arena_printf(&s->arena, "-%s.log", c->id);
	glob_t found;

	if (!find_files(s, "/var/log/containers", arena_printf(&s->arena, "/*_*_*%s", tail),
			&found))
		return;

	char *name = strrchr(found.gl_pathv[0], '/') + 1;

	name[strlen(name) - strlen(tail)] = '\0';

	const char *pod = strsep(&name, "_"), *namespace = strsep(&name, "_");

	set_pod(c, namespace, pod, name);
	if (!*c->name)
		SET(c->name, c->name_in_pod);
	globfree(&found);
}

static const struct {
	const char *name;
	void (*search)(struct search *s);
} runtimes[] = {
	{ "docker", search_docker },
	{ "podman", search_podman },
	{ "containerd", search_containerd },
	{ "cri-o", search_crio },
};

void runtime_read_names(const char *root, const char *home, struct container *c)
{
	struct search s = { .root = root, .home = home, .container = c };

	for (size_t i = 0; i < ARRAY_SIZE(runtimes) && !container_is_named(c); i++) {
		if (c->runtime && !streq(c->runtime, runtimes[i].name))
			continue;
		runtimes[i].search(&s);
		if (container_is_named(c))
			c->runtime = runtimes[i].name;
	}
	if (!*c->pod)
		search_kubelet(&s);
	arena_release(&s.arena);
}
