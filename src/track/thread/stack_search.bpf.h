/* stack_search.bpf.h - finds the record that a sleeping thread has left on its kernel stack.
 *
 * Such a record points to the thread, and is linked to what it waits for: it is an entry of a wait
 * queue, or a timer. So the search goes by the words that point to the thread. */
#pragma once

#include "kernel/thread_stack.bpf.h"
#include "track/thread/task.bpf.h"

#define MAX_SELF_POINTERS 48

struct word_search {
	__u64 at, end, word;
};

DW_CALLBACK long word_step(__u32 i, struct word_search *s)
{
	s->at += sizeof(__u64);
	return s->at >= s->end || dw_read64(s->at) == s->word;
}

/* The address of the next word after `after` that points to the thread itself, or 0. */
DW_ROUTINE long next_self_pointer(__u64 task, __u64 after)
{
	__u64 end = stack_end_of(task),
	      deepest = dw_stack_pointer(task) + STACK_WORDS * sizeof(end);
	struct word_search s = { after, end < deepest ? end : deepest, task };

	bpf_loop(STACK_WORDS + 1, word_step, &s, 0);
	return s.at < s.end ? (long)s.at : 0;
}

/* The first result other than 0 that `record_at(address of such a word, task)` gives, or 0. That
 * must be a DW_ROUTINE, so that it is verified once. */
#define FIND_RECORD(task, record_at)                                                               \
	({                                                                                         \
		__u64 at_ = dw_stack_pointer(task) - sizeof(__u64), found_ = 0;                    \
                                                                                                   \
		for (__u64 i_ = 0;                                                                 \
		     i_ < MAX_SELF_POINTERS && !found_ && (at_ = next_self_pointer(task, at_));    \
		     i_++)                                                                         \
			found_ = record_at(at_, task);                                             \
		found_;                                                                            \
	})
