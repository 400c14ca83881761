#include "system/container/container.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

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
	{ "podman", "/libpod-payload-", "" }, /* --cgroups=split, as Quadlet runs it */
	{ "containerd", "/cri-containerd-", ".scope" },
	{ "containerd", ":cri-containerd:", "" },
	{ "containerd", "/nerdctl-", ".scope" },
	{ "cri-o", "/crio-", ".scope" },
	{ "cri-o", "/crio-", "" },
	{ NULL, "/", "" }, /* as under kubepods: the runtime's files may tell which it is */
	{ "lxc", "/lxc.payload.", "", true },
	{ "lxc", "/lxc.payload/", "", true },
	{ "lxc", "/lxc/", "", true }, /* Proxmox */
	{ "systemd-nspawn", "/systemd-nspawn@", ".service", true },
	{ "systemd-machined", "/machine.slice/machine-", ".scope", true },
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

static bool is_id(const char *word, size_t size)
{
	return size == CONTAINER_ID_DIGITS && strspn(word, "0123456789abcdef") >= size;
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
		    (!c->by_name && !is_id(word, size)))
			continue;
		*out = (struct container){ c->runtime, .owner = -1, .path_length = length };
		copy_unescaped(c->by_name ? out->name : out->id, word, size);
		return true;
	}
	return false;
}

/* libvirt registers a virtual machine with systemd-machined as DRIVER-NUMBER-DOMAIN. Returns the
 * domain's name, or NULL for a machine of any other kind. */
static const char *libvirt_domain(const char *machine)
{
	static const char *const forms[] = {
		"qemu-%*[0-9]-%n", "qemu-embed-%*8[0-9a-f]-%*[0-9]-%n",
		"ch-%*[0-9]-%n", /* Cloud Hypervisor */
	};

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		int length = 0;

		if (sscanf(machine, forms[i], &length) != EOF && length)
			return machine + length;
	}
	return NULL;
}

static const char *domain_of(const struct container *c)
{
	return c->runtime && streq(c->runtime, "systemd-machined") ? libvirt_domain(c->name) : NULL;
}

static bool ends_in_container(const char *path, size_t length, struct container *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(conventions); i++)
		if (follows(&conventions[i], path, length, out))
			return true;
	return false;
}

bool container_of_path(const char *path, struct container *out)
{
	for (size_t length = strlen(path); length; length--) {
		if ((path[length] && path[length] != '/') ||
		    !ends_in_container(path, length, out) || domain_of(out))
			continue;
		if (starts_with(path, USER_SLICE))
			out->owner = strtol(path + strlen(USER_SLICE), NULL, 10);
		return true;
	}
	*out = (struct container){ .owner = -1 };
	return false;
}

void container_add_full_name(struct buf *out, const struct container *c)
{
	if (*c->pod)
		buf_printf(out, "%s/%s/%s", c->namespace, c->pod, c->name_in_pod);
	else
		buf_add_text(out, c->name);
}

bool is_machine_called(const char *path, const char *name)
{
	struct container c;
	const char *domain = ends_in_container(path, strlen(path), &c) ? domain_of(&c) : NULL;

	return domain && (streq(domain, name) || streq(c.name, name));
}

/* The kubelet calls it podUID, or under systemd kubepods-CLASS-podUID.slice. */
size_t pod_path_length(const char *path, const struct container *c)
{
	const char *end = memrchr(path, '/', c->path_length);
	const char *start = end ? memrchr(path, '/', (size_t)(end - path)) : NULL;
	char parent[NAME_MAX + 1];

	if (!start)
		return 0;
	snprintf(parent, sizeof(parent), "%.*s", (int)(end - start - 1), start + 1);
	if ((starts_with(parent, "pod") && isxdigit((unsigned char)parent[3])) ||
	    fnmatch("*kubepods*-pod[0-9a-f]*.slice", parent, 0) == 0)
		return (size_t)(end - path);
	return 0;
}
