/* peek_abi.h - what the two halves of the peek tracker agree on. */
#pragma once

#include "bpf/stack_abi.h"

#define PEEK_PAGE 4096

/* What one read of the iterator gives. Unless the page can be read, that is only `before`. */
struct peek_answer {
	struct peek_head {
		__u64 address; /* as it was asked for */
		__u64 word_size;
		struct dw_user_place place;
	} before;
	char page[PEEK_PAGE];
	__u64 time_off_cpu; /* afterwards */
};
