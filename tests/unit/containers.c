/* Containers: by their cgroups, from their runtimes' files, and as -j chooses them. */
#include "unit/files.h"
#include "unit/unit.h"

#include "base/buf.h"
#include "system/container/runtimes.h"
#include "system/container/selection.h"
#include "system/users.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define TAIL "000000000000000000000000000000000000000000000000000000000000000"
#define ID "a" TAIL

TEST(a_cgroup_tells_its_container)
{
	static const struct {
		const char *path, *runtime, *id_or_name, *rest;
	} rows[] = {
		{ "/system.slice/web.service/libpod-payload-" ID, "podman", ID, "" },
		{ "/system.slice/web.service/runtime" },
		{ "/machine.slice/libpod-conmon-" ID ".scope" },
		{ "/lxc/101/ns/init.scope", "lxc", "101", "/ns/init.scope" },
		{ "/lxc/101/ns/system.slice/docker-" ID ".scope", "docker", ID, "" },
		{ "/lxc.monitor/101" },
		{ "/qemu.slice/100.scope" },
		{ "/machine.slice/machine-qemu\\x2d1\\x2dvm.scope/libvirt/vcpu0" },
		{ "/machine.slice/machine-qemu\\x2dembed\\x2d0a1b2c3d\\x2d1\\x2dvm.scope" },
		{ "/machine.slice/machine-qemu\\x2dbuild.scope", "systemd-machined", "qemu-build",
		  "" },
		{ "/machine.slice/machine-lxc\\x2d7\\x2dc.scope", "systemd-machined", "lxc-7-c",
		  "" },
		{ "/docker/" ID "0" },
	};

	each_row(row, rows) {
		struct container c;

		assert_int_equal(container_of_path(row->path, &c), row->runtime != NULL);
		assert_string_equal(c.runtime ?: "", row->runtime ?: "");
		assert_string_equal(*c.id ? c.id : c.name, row->id_or_name ?: "");
		assert_string_equal(row->path + c.path_length, row->rest ?: row->path);
	}
}

#define MOST_FILES 2

struct layout {
	const char *cgroup;
	struct {
		const char *path, *text;
	} files[MOST_FILES];
	const char *expected; /* RUNTIME|NAME|NAMESPACE|POD */
};

static void check_layout(const struct layout *l)
{
	char root[] = "/tmp/dwatch[{unit}]-XXXXXX", found[1024];
	struct container c;

	assert_non_null(mkdtemp(root));
	for (size_t i = 0; i < MOST_FILES && l->files[i].path; i++)
		put_file(root, l->files[i].path, l->files[i].text);
	assert_true(container_of_path(l->cgroup, &c));
	runtime_read_names(root, c.owner >= 0 ? "/home/u" : NULL, &c);
	remove_tree(root);
	snprintf(found, sizeof(found), "%s|%s|%s|%s", c.runtime ?: "", c.name, c.namespace, c.pod);
	assert_string_equal(found, l->expected);
}

#define DOCKER "/system.slice/docker-" ID ".scope"
#define ROOTLESS "/user.slice/user-1000.slice"
#define IN_POD "/kubepods/pod1/" ID
#define CONFIG "/containers/" ID "/config.v2.json"
#define TASKS "/containerd/io.containerd.runtime.v2.task"
#define BUNDLE TASKS "/k8s.io/" ID "/config.json"
#define SANDBOX                                                                                    \
	"'io.kubernetes.cri.sandbox-name': 'web-0', 'io.kubernetes.cri.sandbox-namespace': 'shop'"
#define CRI "{'annotations': {'io.kubernetes.cri.container-name': 'app', " SANDBOX "}}"
#define LABELS                                                                                     \
	"{'io.kubernetes.container.name': 'app', 'io.kubernetes.pod.name': 'web-0',"               \
	" 'io.kubernetes.pod.namespace': 'shop'}"
#define LIST "[{'id': 'b', 'names': ['other']}, {'names': ['web'], 'id': '" ID "'}]"

TEST(a_container_is_named_from_its_runtimes_files)
{
	static const struct layout rows[] = {
		{ DOCKER,
		  { { "/var/lib/docker" CONFIG,
		      "{'MountPoints': {'v': {'Name': '/volume'}}, 'Name': '/w\\u0065b'}" } },
		  "docker|web||" },
		{ DOCKER,
		  { { "/var/lib/docker/231072.231072" CONFIG, "{'Name': '/web'}" } },
		  "docker|web||" },
		{ DOCKER,
		  { { "/etc/docker/daemon.json", "{'data-root': '/big [disk]'}" },
		    { "/big [disk]" CONFIG, "{'Name': '/web'}" } },
		  "docker|web||" },
		{ DOCKER,
		  { { "/run" TASKS "/moby/" ID "/config.json",
		      "{'mounts': [{'source': 'proc'}, {'source': '/d/containers/" ID
		      "/hosts'}]}" },
		    { "/d" CONFIG, "{'Name': '/web'}" } },
		  "docker|web||" },
		{ IN_POD,
		  { { "/var/lib/docker" CONFIG,
		      "{'Name': '/k8s_app', 'Config': {'Labels': " LABELS "}}" } },
		  "docker|k8s_app|shop|web-0" },
		{ ROOTLESS DOCKER,
		  { { "/home/u/.local/share/docker" CONFIG,
		      "{'Name': '/web', 'Config': {'Labels': " LABELS "}}" } },
		  "docker|web||" },
		{ "/web.service/libpod-payload-" ID,
		  { { "/var/lib/containers/storage/overlay-containers/volatile-containers.json",
		      LIST } },
		  "podman|web||" },
		{ "/libpod-" ID,
		  { { "/etc/containers/storage.conf", "# graphroot = '/no'\ngraphroot = '/g'\n" },
		    { "/g/overlay-containers/containers.json", LIST } },
		  "podman|web||" },
		{ IN_POD, { { "/run" BUNDLE, CRI } }, "containerd|app|shop|web-0" },
		{ IN_POD, { { "/run/k3s" BUNDLE, CRI } }, "containerd|app|shop|web-0" },
		{ IN_POD,
		  { { "/var/snap/microk8s/common/run" BUNDLE, CRI } },
		  "containerd|app|shop|web-0" },
		{ IN_POD,
		  { { "/run" BUNDLE, "{'annotations': {" SANDBOX "}}" } },
		  "containerd||shop|web-0" },
		{ "/crio-" ID ".scope",
		  { { "/run/containers/storage/overlay-containers/" ID "/userdata/config.json",
		      "{'annotations': " LABELS "}" } },
		  "cri-o|app|shop|web-0" },
		{ IN_POD,
		  { { "/var/log/containers/web-0_shop_my-app-" ID ".log", "" } },
		  "|my-app|shop|web-0" },
	};

	each_row(row, rows)
		check_layout(row);
}

static void check_nameless(const char *text)
{
	check_layout(
		&(struct layout){ DOCKER, { { "/var/lib/docker" CONFIG, text } }, "docker|||" });
	check_layout(&(struct layout){
		"/libpod-" ID,
		{ { "/var/lib/containers/storage/vfs-containers/containers.json", text } },
		"podman|||" });
}

TEST(a_bad_file_gives_no_name)
{
	static const char *const rows[] = {
		"",
		"7",
		"{'Name': '/web'",
		"{'Name': ['/web'], 'Config': 1}",
		"{'Name': '/web\\u0000x'}",
		"{'Name': '/" ID ID ID ID "'}",
		"[1, [], {'id': '" ID "', 'names': 'web'}, {'id': 'b', 'names': ['other']}]",
	};
	CLEANUP(buf_free) struct buf deep = { 0 }, wide = { 0 };

	each_row(row, rows)
		check_nameless(*row);
	buf_add_text(&deep, "{'Name': '/web', 'a': ");
	buf_fill(&deep, '[', 100);
	buf_fill(&deep, ']', 100);
	buf_add_text(&deep, "}");
	check_nameless(buf_text(&deep));
	buf_add_text(&wide, "{'Name': '/web', 'a': [");
	for (int i = 0; i < 50000; i++)
		buf_add_text(&wide, "{},");
	buf_add_text(&wide, "{}]}");
	check_nameless(buf_text(&wide));
}

#define WEB_1 "web-7d9c6b5f4-x2x9k"
#define WEB_2 "web-7d9c6b5f4-bcdfg"

/* One node. A container's id starts with its row's letter. */
static const struct node_row {
	const char *path;
	size_t parent;
	const char *name, *namespace, *pod;
} node[] = {
	{ "/" },
	{ "/kubepods" },
	{ "/cron.service" },
	{ "/docker-f" TAIL ".scope", 0, "side" },
	{ "/lxc/101" },
	{ "/lxc.monitor/101" },
	{ "/machine.slice/machine-qemu\\x2d1\\x2dvm.scope" },
	{ "/kubepods/pod1", 1 },
	{ "/kubepods/pod2", 1 },
	{ "/kubepods/kubepods-pod3.slice", 1 },
	{ "/kubepods/pod1/a" TAIL, 7, "app", "shop", WEB_1 },
	{ "/kubepods/pod1/b" TAIL, 7, "side", "shop", WEB_1 },
	{ "/kubepods/pod2/c" TAIL, 8, "app", "shop", WEB_2 },
	{ "/kubepods/kubepods-pod3.slice/crio-d" TAIL ".scope", 9, "sql", "shop", "web-db-0" },
	{ "/kubepods-pod4.slice:cri-containerd:e" TAIL, 0, "app", "test", "cron" },
};

static void name_from_node(struct container *all, size_t count)
{
	for (struct container *c = all; c < all + count; c++) {
		each_row(row, node) {
			if (!*c->id || !strstr(row->path, c->id))
				continue;
			snprintf(c->name, sizeof(c->name), "%s", row->name);
			snprintf(c->pod, sizeof(c->pod), "%s", row->pod ?: "");
			snprintf(c->namespace, sizeof(c->namespace), "%s", row->namespace ?: "");
			snprintf(c->name_in_pod, sizeof(c->name_in_pod), "%s",
				 row->pod ? row->name : "");
		}
	}
}

/* Adds the chosen rows' numbers, or the message. `renewed` is the fit of a renewal. */
static void choose(const char *name, enum fit renewed, struct buf *out)
{
	CLEANUP(cgroups_free) struct cgroups c = { .mount = "/sys/fs/cgroup" };
	struct cgroup_selection s = { renewed };
	struct diag d = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(node); i++)
		vec_push(&c.arena, &c.list,
			 ((struct cgroup_entry){ i, node[i].path, node[i].parent }));
	if (renewed)
		cgroups_reselect(&c, name, name_from_node, &s);
	else if (cgroups_select(&c, name, name_from_node, &s, &d) < 0)
		s.chosen.count = 0;
	buf_add_text(out, d.text);
	vec_each(chosen, &s.chosen)
		buf_printf(out, "%s%d", out->length ? " " : "", (int)chosen->cgroup->id);
}

TEST(a_jail_is_chosen_by_any_of_its_names)
{
	static const struct {
		const char *name, *chosen;
		enum fit renewed;
	} rows[] = {
		{ "app", "10 12 14" },
		{ WEB_1, "7" },
		{ "shop/" WEB_1, "7" },
		{ "pod/" WEB_1, "7" },
		{ WEB_1 "/side", "11" },
		{ "shop/" WEB_1 "/app", "10" },
		{ "test/" WEB_1 "/app", "" },
		{ "web", "7 8" },
		{ "deploy/web", "7 8" },
		{ "web-7d9c6b5f4", "7 8" },
		{ "web-db", "9" },
		{ "shop/web/app", "10 12" },
		{ "shop/*/app", "10 12" },
		{ "web*", "7 8 9" },
		{ "we", "" },
		{ "shop", "7 8 9" },
		{ "shop/", "7 8 9" },
		{ "ns/test", "14" },
		{ "cron", "2" },
		{ "test/cron", "14" },
		{ "c0", "12" },
		{ "101", "4" },
		{ "vm", "6" },
		{ "qemu-1-vm", "6" },
		{ "kubepods/pod2", "8" },
		{ "/sys/fs/cgroup/kubepods/", "1" },
		{ "a/b/c/d", "" },
		{ "side", "-j 'side' fits both /docker-f" TAIL ".scope and /kubepods/pod1/b" TAIL
			  "; give more of the id, or the path" },
		{ "side", "11", FIT_CONTAINER },
		{ "web", "", FIT_POD },
	};

	each_row(row, rows) {
		CLEANUP(buf_free) struct buf found = { 0 };

		choose(row->name, row->renewed, &found);
		if (!streq(buf_text(&found), row->chosen))
			fail_msg("-j %s chose \"%s\"", row->name, found.data);
	}
}

TEST(a_recorded_cgroup_answers_to_its_names)
{
	static const struct {
		const char *path, *full_name, *words, *other_words;
	} rows[] = {
		{ "/system.slice/cron.service/a", "",
		  "cron cron.service a / /system.slice /sys/fs/cgroup/system.slice/ "
		  "system.slice/cron.service",
		  "cro system /cron.service /system.slice/cron" },
		{ "/", "", "/", "a" },
		{ "", "", "", "/ a" },
		{ DOCKER "/init.scope", "web", "web a000 " ID, "a we w* b000 web/" },
		{ "/lxc/101/ns" DOCKER, "web", "web 101", "10" },
		{ "/docker/b" TAIL "/docker/" ID, "web", "web b000 a000", "c000" },
		{ IN_POD, "shop/" WEB_1 "/app",
		  "app web shop shop/ deploy/web shop/*/app a000 " WEB_1 " shop/" WEB_1 "/app",
		  "side test/web shop/web/side we" },
		{ IN_POD, "shop/web-0/", "web-0 shop", "app web-0/app" },
		{ ROOTLESS DOCKER, "shop/web-0/app", "a000", "shop web-0 app" },
	};

	each_row(row, rows) {
		CLEANUP(arena_release) struct arena a = { 0 };

		for (int answers = 0; answers < 2; answers++) {
			char *rest =
				arena_printf(&a, "%s", answers ? row->words : row->other_words);

			for (const char *word; (word = strtok_r(rest, " ", &rest));)
				if (cgroup_answers_to(row->path, row->full_name, word) != answers)
					fail_msg("-j %s is wrong for %s", word, row->path);
		}
	}
}

TEST(getent_is_asked_for_a_user_who_is_not_in_the_files)
{
	CLEANUP(buf_free) struct buf name = { 0 }, home = { 0 }, groups = { 0 };
	char root[] = "/tmp/dwatch-unit-XXXXXX", getent[64];
	const gid_t expected[] = { 600, 601, 602 };
	uint32_t uid = 0, gid = 0, none = 0;

	assert_non_null(mkdtemp(root));
	put_file(root, "/getent",
		 "#!/bin/sh\ncase $1:$3 in\n"
		 "passwd:4000000123 | passwd:'ann 7') echo 'ann 7:*:4000000123:600::/net/ann:' ;;\n"
		 "group:remote-staff) echo 'remote-staff:*:601:ann 7' ;;\n"
		 "initgroups:'ann 7') echo 'ann 7      601 600 602' ;;\n"
		 "*) exit 2 ;;\nesac\n");
	snprintf(getent, sizeof(getent), "%s/getent", root);
	chmod(getent, 0700);
	users_getent = getent;

	bool are_found = user_by_uid(4000000123, &name, &home) && user_by_name("ann 7", &uid) &&
			 group_by_name("remote-staff", &gid) && !user_by_name("no one", &none);

	user_groups("ann 7", 600, &groups);
	users_getent = NULL;
	remove_tree(root);
	assert_true(are_found);
	assert_string_equal(buf_text(&name), "ann 7");
	assert_string_equal(buf_text(&home), "/net/ann");
	assert_int_equal(uid, 4000000123);
	assert_int_equal(gid, 601);
	assert_int_equal(groups.length, sizeof(expected));
	assert_memory_equal(groups.data, expected, sizeof(expected));
}
