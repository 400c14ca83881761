/* bpf.h - BPF's own rings and iterators. */
#pragma once

#include "kernel/types/lock.h"

struct bpf_ringbuf {
	__u64 mask;
	int nr_pages;
	struct spinlock spinlock;
	unsigned long consumer_pos, producer_pos;
} CORE;

struct bpf_iter_meta {
	struct seq_file *seq;
} CORE;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} CORE;

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	__u32 fd;
	struct file *file;
} CORE;
