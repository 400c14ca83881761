/* channel.h - pipes, terminals, event loops and FUSE. */
#pragma once

#include "kernel/types/base.h"

struct pipe_inode_info {
	unsigned int head, tail, max_usage, writers;
	unsigned int readers;
} CORE;

struct eventfd_ctx {
	__u64 count;
	int id;
} CORE;

struct eventpoll {
	struct list_head rdllist;
	struct rb_root_cached rbr;
} CORE;

/* The file starts `ffd`, and the events start `event`. */
struct epitem {
	struct rb_node rbn;
	struct list_head rdllink;
	struct opaque ffd, event;
} CORE;

struct tty_struct {
	struct tty_struct *link;
	void *driver_data;
	struct {
		struct pid *pgrp;
	} ctrl;
} CORE;

struct tty_file_private {
	struct tty_struct *tty;
	struct file *file;
} CORE;

struct fuse_conn {
	void *chan;
} CORE;

struct fuse_dev {
	void *chan;
} CORE;
