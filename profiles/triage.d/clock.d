/* Steps of the wall clock. Filters do not apply. */

/* A slew moves both clocks alike, so only a step changes their distance. */
inline int64_t wall_offset = walltimestamp - timestamp;

BEGIN { last_wall_offset = wall_offset; }

cpu:::time {
	this->clock_step = wall_offset - last_wall_offset;
	last_wall_offset = wall_offset;
}

fact clock_step = cpu:::time /this->clock_step/ {
	column step = this->clock_step, count = count();
}

finding clock_stepped of clock = fact:::clock_step {
	each is_back = step < 0;
	column size = max(step < 0 ? -step : step), count = sum(count);
	needs size >= SECOND;
	/* Nobody has waited for that long. */
	harm SECOND;
	summary "Clock step: the wall clock jumped ";
	summary /is_back/ "back";
	summary /!is_back/ "ahead";
	summary " by {size:time}";
	summary /count > 1/ ", the largest of {count} steps";
	evidence "it was set";
	evidence /!is_back/ ", or the machine was suspended";
	evidence "; timeouts, leases and certificates that go by it are off";
	next "proc-exec";
}
