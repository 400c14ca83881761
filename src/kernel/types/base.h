/* base.h - counters, lists and trees that other structures are built from. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define CORE __attribute__((preserve_access_index))

/* Stands for any structure of which only the place is needed. An empty one crashes clang 19. */
struct opaque {
	char unused;
};

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	__s64 counter;
} atomic64_t;

typedef struct {
	long counter;
} atomic_long_t;

typedef struct {
	__u32 val;
} kuid_t, kgid_t;

struct list_head {
	struct list_head *next, *prev;
} CORE;

struct hlist_node {
	struct hlist_node **pprev;
} CORE;

struct hlist_head {
	struct hlist_node *first;
} CORE;

struct hlist_bl_node {
	struct hlist_bl_node **pprev;
} CORE;

struct xa_node {
	unsigned char shift;
	void *slots[64];
} CORE;

struct xarray {
	void *xa_head;
} CORE;

struct idr {
	struct xarray idr_rt;
} CORE;

struct maple_tree {
	void *ma_root;
} CORE;

struct timespec64 {
	long long tv_sec;
	long tv_nsec;
} CORE;

struct callback_head {
	struct callback_head *next;
} CORE;

struct rb_node {
	struct rb_node *rb_left, *rb_right;
} CORE;

struct rb_root {
	struct rb_node *rb_node;
} CORE;

struct rb_root_cached {
	struct rb_root rb_root;
} CORE;
