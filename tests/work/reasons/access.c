/* Scenes about refusals. */
#include "work/reasons/scene.h"

#include <linux/fs.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

SCENE(refusals, modes)
{
	make_directory("gate", 0750);
	make_directory("gate/site", 0755);
	make_file("gate/site/page", 0644, "");
	make_file("secret", 0640, "");
	make_file("public", 0644, "");
	make_directory("spool", 0755);
	make_file("spool/job", 0666, "");
	FAILS(run_program("public"), EACCES,
	      "/s/public is 0644 64998:64998, and * may not execute it");
	FAILS(run_program("spool"), EACCES, "/s/spool is a directory");
	FORGED(SYS_openat, EACCES, AT_FDCWD, "gate/site/page", O_RDWR);
	become(CALLER);
	FAILS(open("gate/site/page", O_RDONLY), EACCES,
	      "/s/gate is 0750 64998:64998, and uid 64999 may not search it");
	FAILS(open("secret", O_RDONLY), EACCES,
	      "/s/secret is 0640 64998:64998, and uid 64999 may not read it");
	FAILS(open("public", O_RDWR), EACCES,
	      "/s/public is 0644 64998:64998, and uid 64999 may not write it");
	FAILS(mkdir("spool/new", 0), EACCES,
	      "/s/spool is 0755 64998:64998, and uid 64999 may not write in it");
	FAILS(unlink("spool/job"), EACCES,
	      "/s/spool is 0755 64998:64998, and uid 64999 may not write in it");
	FORGED(SYS_openat, EACCES, AT_FDCWD, "public", O_RDONLY);
	FORGED(SYS_openat, EACCES, AT_FDCWD, "spool/job", O_CREAT | O_RDWR);
}

static void make_with_acl(const char *path, unsigned short for_caller, unsigned short mask)
{
	struct {
		struct posix_acl_xattr_header head;
		struct posix_acl_xattr_entry entries[5];
	} acl = { { POSIX_ACL_XATTR_VERSION },
		  { { ACL_USER_OBJ, 6 },
		    { ACL_USER, for_caller, CALLER },
		    { ACL_GROUP_OBJ, 4 },
		    { ACL_MASK, mask },
		    { ACL_OTHER, 4 } } };

	make_file(path, 0644, "");
	must(setxattr(path, "system.posix_acl_access", &acl, sizeof(acl), 0));
}

SCENE(refusals, acls)
{
	make_with_acl("barred", 0, 4);
	make_with_acl("masked", 6, 4);
	make_with_acl("granted", 6, 6);
	become(CALLER);
	FAILS(open("barred", O_RDONLY), EACCES,
	      "/s/barred is 0644 *, and its ACL does not let uid 64999 read it");
	FAILS(open("masked", O_RDWR), EACCES,
	      "*, and the mask of its ACL does not let uid 64999 write it");
	FORGED(SYS_openat, EACCES, AT_FDCWD, "granted", O_RDWR);
}

SCENE(refusals, mount_options)
{
	mount_tmpfs("tight", MS_NOEXEC | MS_NODEV, NULL);
	make_file("tight/tool", 0755, "#!/bin/sh\n");
	must(mknod("tight/null", S_IFCHR | 0666, makedev(1, 3)));

	int fd = (int)must(open("tight/tool", O_RDONLY));

	FAILS(run_program("tight/tool"), EACCES,
	      "/s/tight/tool is on the tmpfs mount at /s/tight, which is noexec");
	FAILS(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE, fd, 0), EPERM,
	      "/s/tight/tool is on *, which is noexec");
	FAILS(open("tight/null", O_RDONLY), EACCES,
	      "the device /s/tight/null is on *, which is nodev");
	FORGED(SYS_mmap, EPERM, 0L, 1L, (long)PROT_READ, (long)MAP_PRIVATE, (long)fd, 0L);
	FORGED(SYS_openat, EACCES, AT_FDCWD, "tight/tool", O_RDONLY);
}

SCENE(refusals, read_only)
{
	mount_tmpfs("disk", 0, NULL);
	make_directory("view", 0755);
	make_directory("other", 0755);
	must(mount("disk", "view", NULL, MS_BIND, NULL));
	must(mount("disk", "other", NULL, MS_BIND, NULL));
	must(mount(NULL, "view", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
	FAILS(mkdir("view/new", 0), EROFS,
	      "the tmpfs mount at /s/view is read-only, though other mounts *");
	FORGED(SYS_mkdirat, EROFS, AT_FDCWD, "disk/new", 0);
	must(mount(NULL, "disk", NULL, MS_REMOUNT | MS_RDONLY, NULL));
	FAILS(mkdir("disk/new", 0), EROFS, "the tmpfs mount at /s/disk is read-only");
	FAILS(mkdir("other/new", 0), EROFS,
	      "* /s/other is writable, but its file system has been made read-only*");
}

static void set_attribute(const char *path, int flag)
{
	must(ioctl((int)must(open(path, O_RDONLY)), FS_IOC_SETFLAGS, &flag));
}

SCENE(refusals, attributes)
{
	make_file("fixed", 0644, "");
	make_file("log", 0644, "");
	make_directory("sealed", 0755);
	set_attribute("fixed", FS_IMMUTABLE_FL);
	set_attribute("log", FS_APPEND_FL);
	set_attribute("sealed", FS_IMMUTABLE_FL);
	FAILS(open("fixed", O_WRONLY), EPERM, "/s/fixed is immutable (chattr +i)");
	FAILS(unlink("log"), EPERM, "/s/log is append-only (chattr +a)");
	FAILS(mkdir("sealed/new", 0), EPERM, "/s/sealed is immutable (chattr +i)");
	FORGED(SYS_openat, EPERM, AT_FDCWD, "log", O_WRONLY | O_APPEND);
	FORGED(SYS_openat, EPERM, AT_FDCWD, "fixed", O_RDONLY);
}

SCENE(refusals, owners)
{
	make_directory("tmp", 01777);
	make_file("tmp/theirs", 0666, "");
	FAILS(link("tmp", "twin"), EPERM, "/s/tmp is a directory, which cannot have a hard link");
	become(CALLER);
	must(creat("tmp/mine", 0600));
	FAILS(unlink("tmp/theirs"), EPERM,
	      "/s/tmp is sticky, and /s/tmp/theirs belongs to uid 64998 and not to uid 64999");
	FAILS(chmod("tmp/theirs", 0), EPERM,
	      "/s/tmp/theirs belongs to uid 64998 and not to uid 64999");
	FAILS(chown("tmp/mine", OWNER, -1), EPERM,
	      "to give /s/tmp/mine to uid 64998 needs CAP_CHOWN");
	FAILS(chown("tmp/mine", -1, OWNER), EPERM, "uid 64999 is not in the group 64998");
	FORGED(SYS_unlinkat, EPERM, AT_FDCWD, "tmp/mine", 0);
	FORGED(SYS_fchownat, EPERM, AT_FDCWD, "tmp/mine", CALLER, CALLER, 0);
}

SCENE(refusals, unmapped_ids)
{
	make_file("volume", 0600, "");
	enter_user_namespace();
	FAILS(open("volume", O_RDONLY), EACCES,
	      "* may not read it: its capabilities do not count, as its user namespace does not "
	      "map that owner");
	FAILS(chown(".", 33, -1), EINVAL, "its user namespace does not map uid 33");
	FORGED(SYS_fchownat, EINVAL, AT_FDCWD, ".", 0, 0, 0);
}

SCENE(refusals, low_port)
{
	struct sockaddr_in low = { AF_INET, htons(80) }, high = { AF_INET, htons(8080) };
	int s = (int)must(socket(AF_INET, SOCK_STREAM, 0));

	become(CALLER);
	FAILS(bind(s, &low, sizeof(low)), EACCES,
	      "port 80 is below net.ipv4.ip_unprivileged_port_start, which is 1024, *");
	FORGED(SYS_bind, EACCES, s, &high, sizeof(high));
}

/* These settings are of the whole machine, so this is for a guest. */
SCENE(machine, protections)
{
	make_directory("tmp", 01777);
	must(chown("tmp", 0, 0));
	make_file("tmp/pid", 0666, "");
	make_file("secret", 0600, "");
	must(mkfifo("tmp/fifo", 0666) | chown("tmp/fifo", OWNER, OWNER));
	must(symlink("pid", "tmp/link") | lchown("tmp/link", OWNER, OWNER));
	write_text("/proc/sys/fs/protected_regular", "1");
	write_text("/proc/sys/fs/protected_fifos", "1");
	write_text("/proc/sys/fs/protected_symlinks", "1");
	write_text("/proc/sys/fs/protected_hardlinks", "1");
	become(CALLER);
	FAILS(open("tmp/pid", O_CREAT, 0), EACCES,
	      "/s/tmp/pid belongs to uid 64998 *, so fs.protected_regular forbids *");
	FAILS(open("tmp/fifo", O_CREAT, 0), EACCES,
	      "*, so fs.protected_fifos forbids uid 64999 to open it with O_CREAT");
	FAILS(open("tmp/link", O_RDONLY), EACCES,
	      "the link /s/tmp/link *, so fs.protected_symlinks forbids *");
	FAILS(link("secret", "tmp/copy"), EPERM,
	      "/s/secret is 0600 *, and fs.protected_hardlinks forbids *");
	FORGED(SYS_openat, EACCES, AT_FDCWD, "tmp/pid", O_RDWR);
	FORGED(SYS_linkat, EPERM, AT_FDCWD, "tmp/pid", AT_FDCWD, "tmp/copy", 0);
}
