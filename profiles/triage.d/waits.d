/* Which waits why.d/facts.d is to tell of. */

inline int64_t LONG_WAIT = $light ? 2 * SECOND : SECOND;

/* A reply that has come is owed no longer, but its wait was no rest. */
inline int is_no_rest = wait_is_demand || (wait_end != WAIT_TIMEOUT &&
	wait_kind >= WAIT_REPLY && wait_kind <= WAIT_DISK);

/*
 * A wait that has ended may be on the chain of one that it ends in turn. A
 * futex is told of once, for its frames.
 */
inline int is_told = probename == "done" ?
	wait_was_open || (wait_ns >= LONG_WAIT && (is_no_rest || !$light)) :
	wait_is_awaited || wait_starts_chain ||
	(wait_ns >= 2 * SECOND && wait_wants_frames &&
	sleep_call == "futex" && wait_is_victim);
