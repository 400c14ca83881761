/* Scenes on a real file system. The case makes an ext4 in the file "image". */
#include "work/reasons/scene.h"

#include <linux/fs.h>
#include <linux/quota.h>
#include <sched.h>
#include <sys/ioctl.h>

#define SHUT_DOWN _IOR('X', 125, __u32)
#define PROJECT 7

static char device[32];

static void mount_disk(void)
{
	must(mount(device, "disk", "ext4", 0, NULL));
}

static void mount_elsewhere(void)
{
	must(unshare(CLONE_NEWNS));
	must(mount(device, "far disk", "ext4", 0, NULL));
}

static void set_quota(int type, unsigned id, unsigned kilobytes, unsigned files)
{
	struct if_dqblk q = { kilobytes, .dqb_ihardlimit = files, .dqb_valid = QIF_LIMITS };

	must(syscall(SYS_quotactl, QCMD((unsigned)Q_SETQUOTA, (unsigned)type), device, id, &q));
}

/* Returns the first write that fails. */
static long overfill(const char *path)
{
	static char block[4096];
	int fd = (int)must(creat(path, 0644));

	while (write(fd, block, sizeof(block)) > 0)
		continue;
	begin_probe();
	return write(fd, block, sizeof(block));
}

SCENE(disks, ext4)
{
	attach_loop((int)must(open("../image", O_RDWR)), 0, device);
	keeper(NULL); /* has the device open, and does not claim it */
	make_directory("disk", 0755);
	make_directory("far disk", 0755);

	pid_t other = keeper(mount_elsewhere);

	FAILS(open(device, O_RDONLY | O_EXCL), EBUSY,
	      "the device is mounted at */far disk in the mount namespace of keeper?%d?", other);
	mount_disk();
	FAILS(open(device, O_RDONLY | O_EXCL), EBUSY, "the device is mounted at /s/disk");

	int fd = (int)must(creat("disk/log", 0644));

	FORGED(SYS_pwrite64, EIO, fd, "x", 1L, 0L);
	FORGED(SYS_pwrite64, ENOSPC, fd, "x", 1L, 0L);
	must(ioctl(fd, SHUT_DOWN, &(__u32){ 0 }));
	FAILS(write(fd, "x", 1), EIO,
	      "the file system of the ext4 mount at /s/disk has shut down, *");
	FAILS(mkdir("disk/new", 0755), EIO, "* has shut down, *");
}

SCENE(quotas, ext4_with_quotas)
{
	struct fsxattr project = { FS_XFLAG_PROJINHERIT, .fsx_projid = PROJECT };

	attach_loop((int)must(open("../image", O_RDWR)), 0, device);
	make_directory("disk", 0755);
	must(mount(device, "disk", "ext4", 0, "usrquota,grpquota,prjquota"));
	must(chmod("disk", 0777) | mkdir("disk/project", 0777));
	must(ioctl(open("disk/project", O_RDONLY), FS_IOC_FSSETXATTR, &project));
	set_quota(PRJQUOTA, PROJECT, 2048, 0);
	set_quota(USRQUOTA, CALLER, 4096, 0);
	set_quota(GRPQUOTA, CALLER, 0, 3);
	become(CALLER);
	FORGED(SYS_pwrite64, EDQUOT, creat("disk/roomy", 0644), "x", 1L, 0L);
	end_probe(overfill("disk/project/data"), EDQUOT);
	check_reason(EDQUOT,
		     "the project of /s/disk/project/data has used * of its quota of 2.0 MB");
	end_probe(overfill("disk/data"), EDQUOT);
	check_reason(EDQUOT,
		     "uid %d has used * of its quota of 4.0 MB on the ext4 mount at /s/disk",
		     CALLER);
	FAILS(creat("disk/fourth", 0644), EDQUOT,
	      "the group %d has used its quota of 3 files on the ext4 mount at /s/disk", CALLER);
}
