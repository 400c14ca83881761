/* What is heading steadily for a limit, before anything has failed. */

inline int64_t MB = 1 << 20;
inline int64_t MINUTE = 60 * SECOND;
inline int64_t HOUR = 60 * MINUTE;

/* A job that is simply busy is left to finish, unless it is about to fail. */
inline int is_heading[int64_t within] = is_steady && left <= within &&
	(!is_batch || (left <= MINUTE && !has_ended));

inline int is_full = size > 0 && room == 0;

/* Nothing has been lost yet, so these rank below any lost time. */
inline int64_t urgency[int64_t left] = 400 * MS / (1 + left / SECOND);

/* A shared buffer that was mapped in advance can only fill up. */
finding leak of memory = fact:::growth /resource == "memory" &&
    is_heading[24 * HOUR] && grown >= 2 * MB &&
    (part != "shared memory" || reserved_grown >= grown / 2)/ {
	each pid = pid;
	column execname = execname, part = part, used = used, grown = grown;
	column rate = rate, lasted = lasted, has_ended = has_ended;
	column limit = limit, size = size, left = left, untouched = untouched;
	harm urgency[left];
	summary "Growing: {execname}[{pid}] gains {rate:size}/s of {part}, and "
		"has {used:size}";
	evidence "{grown:size} in {lasted:time}, steadily";
	evidence /has_ended/ " until it ended";
	evidence "; {left:time} left until {limit} ({size:size})";
	evidence /untouched/ ", unless it stops when the {untouched:size} that "
		"it has mapped ahead are full";
	effect "{execname}[{pid}] had been growing by {rate:size}/s";
	culprit execname, pid;
	next "memory -p {pid}";
	explains leak /execname == cause.execname/;
	explains cgroup_growth /pid == cause.pid/;
}

/*
 * Logs are rotated and journals are reused, so a few seconds of writing say
 * little about the next hours, unless there is little room anyway.
 */
finding filling of limits = fact:::growth
    /(resource == "inodes" || resource == "space" || resource == "tmpfs") &&
    (is_full || (is_heading[6 * HOUR] && !has_ended &&
    (left <= 20 * MINUTE || left / 120 <= lasted || room < size / 10) &&
    grown >= (resource == "inodes" ? 20 : MB)))/ {
	each mount = object;
	column pid = pid, execname = execname, file = detail;
	column of_inodes = resource == "inodes", rate = rate, grown = grown;
	column lasted = lasted, room = room, is_full = is_full;
	column left = is_full ? 0 : left, has_ended = has_ended;
	column limit = limit, size = size, in_memory = resource == "tmpfs";
	harm urgency[left];
	summary /is_full && grown <= 0/ "Full: {mount} has no room left";
	summary /is_full && grown > 0/ "Filled up: {mount} has no room left";
	summary /!is_full/ "Filling up: {mount} has {left:time} left";
	summary /pid > 0/ ", as {execname}[{pid}] writes to it";
	evidence /grown <= 0 && of_inodes/ "all its {size} inodes were in use";
	evidence /grown <= 0 && !of_inodes/ "all its {size:size} were in use";
	evidence /grown <= 0/ " before the watch";
	evidence /grown > 0 && of_inodes/ "{grown} more files in "
		"{lasted:time}, and {room} of {size} inodes are free";
	evidence /grown > 0 && !of_inodes/ "it gains {rate:size}/s, and has "
		"{room:size} until {limit} ({size:size})";
	evidence /file != ""/ "; such as in {file}";
	evidence /grown > 0 && pid <= 0/ "; the writer is unknown";
	evidence /has_ended/ "; it has gone since";
	culprit execname, pid /pid > 0/;
	next /grown <= 0 && pid <= 0/ "errno-ENOSPC";
	next /grown > 0 && pid <= 0/ "io-start";
	next /pid > 0 && of_inodes/ "vop_create -p {pid}";
	next /pid > 0 && !of_inodes/ "rw -p {pid}";
	explains cgroup_growth /cause.in_memory && part != "heap"/;
}

/* No one process need grow: there may be ever more of them. */
finding cgroup_growth of memory = fact:::growth /resource == "cgroup" &&
    is_heading[HOUR] && !has_ended && grown >= 8 * MB &&
    index(limit, "cgroup") >= 0/ {
	each limit = limit;
	column pid = pid, execname = execname, cgroup = object, part = part;
	column used = used, grown = grown, rate = rate, lasted = lasted;
	column size = size, left = left;
	harm urgency[left];
	summary "Growing: cgroup {cgroup} gains {rate:size}/s of {part}, and "
		"has {used:size}";
	evidence "{grown:size} in {lasted:time}, steadily; {left:time} left "
		"until {limit} ({size:size})";
	next "memory";
}

finding descriptor_leak of limits = fact:::growth
    /resource == "descriptors" && is_heading[24 * HOUR] && grown >= 16/ {
	each pid = pid;
	column execname = execname, used = used, grown = grown, what = detail;
	column lasted = lasted, size = size, left = left;
	harm urgency[left];
	summary "Descriptors: {execname}[{pid}] has {used} of its {size}, and "
		"{left:time} left";
	evidence "{grown} more in {lasted:time}, steadily towards "
		"RLIMIT_NOFILE";
	evidence /what != ""/ "; the newest are {what}";
	effect "it had opened {grown} more in {lasted:time}";
	effect /what != ""/ ", mostly {what}";
	culprit execname, pid;
	next "open -p {pid}";
	explains descriptor_leak /execname == cause.execname/;
}

finding zombies of limits = fact:::growth /resource == "zombies" &&
    (is_full ? used >= 8 && used >= size / 2 :
    is_heading[7 * 24 * HOUR] && grown >= 8)/ {
	each pid = pid;
	column execname = execname, used = used, grown = grown;
	column lasted = lasted, limit = limit, size = size;
	column is_full = is_full, left = is_full ? 0 : left;
	harm urgency[left];
	summary "Zombies: {execname}[{pid}] has not reaped {used} children";
	evidence /is_full/ "they have used up {limit} ({size})";
	evidence /!is_full/ "{grown} more in {lasted:time}, steadily; "
		"{left:time} left until {limit} ({size})";
	effect "{execname}[{pid}] had not reaped {used} children";
	culprit execname, pid;
	next "proc-exit -R -p {pid}";
}

context grower = fact:::growth /resource == "memory" && is_rising &&
    !has_ended && grown >= (is_filling && is_steady ? 2 : 32) * MB &&
    !is_heading[24 * HOUR]/ {
	each pid = pid;
	column execname = execname, grown = grown, used = used;
	column is_filling = is_filling, untouched = untouched;
	harm grown;
	summary "Grew most: {execname}[{pid}] by {grown:size}, to {used:size}";
	summary /is_filling/ "; it fills memory that it had mapped, of which "
		"{untouched:size} are left";
}
