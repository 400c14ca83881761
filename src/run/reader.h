/* reader.h - takes records from the kernel's rings, and hands them on in order of time. */
#pragma once

#include "load/tracer.h"

struct reader;

typedef void (*record_handler)(void *context, const struct dw_header *record);

struct reader *reader_new(struct tracer *t, record_handler handle, void *context, struct diag *d);
void reader_free(struct reader *r);

/* Hands on a bounded batch. The newest records are held back for a moment, in case an older one is
 * still on its way from another CPU. */
void reader_poll(struct reader *r);

/* Reads the rings and hands nothing on. Stacks need no order, and are stored at once. */
void reader_look_ahead(struct reader *r);

/* Moves what the rings hold to memory, up to a limit, and touches nothing else. So it can be called
 * at any point of a handler: see thread_while_waiting(). */
void reader_keep_up(void *reader);

/* Hands on everything, for when no more is coming. */
void reader_drain(struct reader *r);

/* Makes reader_wait() return when this descriptor has these epoll events, or an error. */
void reader_watch(struct reader *r, int fd, uint32_t events);

/* Sleeps until there is work, a signal or the deadline. Returns a watched descriptor that is ready,
 * or -1. */
int reader_wait(struct reader *r, uint64_t deadline);
