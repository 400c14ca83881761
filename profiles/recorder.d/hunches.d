/*
 * Signs of trouble that only hooks on calls or allocations can judge. A hunch
 * is no finding, but asks for a closer look.
 */

/* A wait for Python's GIL times out after 5 ms. */
int64_t gil_timeouts[256];
uint64_t gil_timeouts_since[256];

sched:::wakeup /sleep_ns >= 5 * MS && sleep_ns < 6 * MS &&
    wake_cause == WAKE_BY_TIMER && sleep_call == "futex"/ {
	this->slot = subject->pid % 256 & 255;
	gil_timeouts_since[this->slot] = gil_timeouts[this->slot]++ ?
	    gil_timeouts_since[this->slot] : timestamp;
}
cpu:::sample /pid > 0 && gil_timeouts[pid % 256] >= 20 && is_chosen()/ {
	this->awaits_gil = runs_python() && gil_timeouts[pid % 256] * 5 * MS >=
	    (timestamp - gil_timeouts_since[pid % 256]) / 4;
	gil_timeouts[pid % 256] = 0;
}

cpu:::sample /sample_vain_ns >= sample_ns / 3/
	{ this->calls_in_vain = is_chosen(); }
slab:::sample { this->slab_jumps = !slab_reclaimable && slab_change >= 8 * MB; }

cpu:::sample, slab:::sample /timestamp - hunch_at >= 10 * SECOND/ {
	this->hunch = this->awaits_gil ? "gil" : this->calls_in_vain ? "calls" :
	    this->slab_jumps ? "slab" : "";
	hunch_at = this->hunch != "" ? timestamp : hunch_at;
}

fact hunch = cpu:::sample, slab:::sample /this->hunch != ""/ {
	column of = this->hunch;
}
