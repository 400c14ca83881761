/*
 * Each process's last miss and last refusal, with the trail of what it did
 * next. They become a fact only if it fails, and dwatch then decides whether to
 * blame them. What the process writes is searched here.
 */

enum {
	LOOKED = 1, USED, EXECUTED, INHERITED, /* how a trail starts */
	FOUND, WORKED, SETTLED, FORKED,
	SPOKE, GAVE_ERROR, NAMED_ON_STDOUT, NAMED_ON_STDERR,
	SILENCED /* no step, but a mark in the set: stderr is /dev/null */
};

inline string step_name[int step] = {
	LOOKED: "looked", USED: "used", EXECUTED: "executed",
	INHERITED: "inherited", FOUND: " found", WORKED: " worked",
	SETTLED: " settled", FORKED: " forked", SPOKE: " spoke",
	GAVE_ERROR: " gave-the-error", NAMED_ON_STDOUT: " named-on-stdout",
	NAMED_ON_STDERR: " named-on-stderr", default: "",
};

/*
 * A trail has each step once. Its low 16 bits are the set of them, and each 4
 * bits above that are one, the latest lowest.
 */
inline int64_t has[int64_t trail, int step] = trail & 1 << step;
inline int64_t begun[int step] = step << 16 | 1 << step;
inline int64_t extended[int64_t trail, int step] = has[trail, step] ? trail :
	trail >> 16 << 20 | (trail & 0xffff) | begun[step];
inline string two_steps[int64_t bits] =
	strjoin(step_name[bits >> 4 & 15], step_name[bits & 15]);
inline string steps[int64_t trail] = strjoin(
	strjoin(two_steps[trail >> 40], two_steps[trail >> 32]),
	strjoin(two_steps[trail >> 24], two_steps[trail >> 16]));

inline int is_open[int64_t trail] =
	trail && !(trail & (1 << FOUND | 1 << FORKED | 1 << NAMED_ON_STDERR));
inline int has_complaint[int64_t trail] = has[trail, NAMED_ON_STDERR] ||
	(!has[trail, LOOKED] &&
	trail & (1 << GAVE_ERROR | 1 << NAMED_ON_STDOUT));

/* For 5 s after either, a thread's calls are looked at. Others cost little. */
syscall:::return /self->alert_at/ {
	this->lately = timestamp - self->alert_at < 5 * SECOND;
	self->alert_at = this->lately ? self->alert_at : 0;
}
syscall:::return /this->lately && callclass & CALL_WRITES && arg0 > 0 &&
    (callarg0 == 1 || callarg0 == 2) &&
    (is_open[miss[pid]] || is_open[refusal[pid]])/ {
	this->speaks = callarg0 == 1 ? NAMED_ON_STDOUT : NAMED_ON_STDERR;
	this->mark = callarg0 == 2 && fdname(2) == "/dev/null" ?
	    1 << SILENCED : 0;
	this->text = calltext;
}

/* A plain word between spaces is prose more often than a file's name. */
inline int is_letter[int c] = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
inline int stands_out[int before, int after, string name] =
	!is_letter[before] && !is_letter[after] &&
	(before != ' ' || after != ' ' || index(name, ".") >= 0);
inline int is_at[int at, string name] = at >= 0 && stands_out[
	at ? this->text[at - 1] : 0, this->text[at + strlen(name)], name];
inline int names[string name] = is_at[index(this->text, name), name] ||
	is_at[rindex(this->text, name), name];
inline int says[string words] = index(this->text, words) >= 0;

/* Misses. */

inline int is_optional[string path] = path == "" || is_pseudo[path] ||
	index(path, "/LC_") >= 0 || index(path, "/locale/locale") >= 0 ||
	index(path, "/gconv/") >= 0 || index(path, "bash_logout") >= 0 ||
	index(path, "/nscd/") >= 0 || index(path, "/ld.so.") >= 0 ||
	index(path, "/selinux") >= 0 || index(path, "userdb") >= 0 ||
	index(path, "/<") >= 0 || path[0] == '<' ||
	path == "/etc/localtime" || path == "/dev/log";

/* Dot files hold settings that programs look for, and do without. */
inline int is_dot_name[string name] =
	name[0] == '.' && name[1] != '.' && name[1] != '/';
inline int is_hidden[string path] =
	is_dot_name[substr(path, rindex(path, "/.") + 1, 2)];

inline int first_step[int only_looks] =
	only_looks ? LOOKED : callclass & CALL_EXECS ? EXECUTED : USED;

/* Of a long path the end is kept, which has the file's name. */
inline string kept[string path] = strlen(path) <= 255 ? substr(path, 0, 255) :
	strjoin("...", substr(path, -252, 252));

/* Whoever removes a file wants it to be missing, unless it complains. */
syscall:::return /errno == ENOENT/ {
	this->text = callhaspath2 ? call_paths : callpath;
	this->path = kept[this->text];
}
syscall:::return /errno == ENOENT && !is_optional[this->path]/ {
	this->is_miss = 1;
	this->asks = (callclass & (CALL_LOOKS_UP | CALL_REMOVES)) != 0;
	this->since_last = timestamp - self->alert_at;
	self->alert_at = timestamp;
}
syscall:::return /errno && this->is_miss &&
    (!has_complaint[miss[pid]] || timestamp - missed_at[pid] > SECOND)/ {
	missed[pid] = this->path;
	missed_at[pid] = timestamp;
	missed_why[pid] = callfailure;
	miss[pid] = begun[first_step[this->asks]];
}

/* Either was a step in a search if a file of that name opens or is made. */
syscall:::return /this->lately && !errno &&
    callclass & (CALL_OPENS | CALL_MAKES_DIRECTORY) &&
    ((miss[pid] && !has[miss[pid], FOUND]) || refusal[pid] == begun[USED])/ {
	this->path = kept[callpath];
	this->name = basename(this->path);
	this->miss_step = this->name == basename(missed[pid]) ? FOUND :
	    is_optional[this->path] ? 0 : WORKED;
	this->refusal_step = refusal[pid] == begun[USED] &&
	    this->name == basename(refused[pid]) ? FOUND : 0;
}
syscall:::return /this->lately && callclass & CALL_CONNECTS &&
    errno != ENOENT && callpath != "/dev/log" && index(callpath, "/nscd/") < 0/
	{ this->miss_step = WORKED; }

/* A message can come in pieces, each of which is a step. */
syscall:::return /this->speaks && is_open[miss[pid]]/ {
	this->name = basename(missed[pid]);
	this->miss_step = (says[missed[pid]] && this->name != missed[pid]) ||
	    (this->name != execname && names[this->name]) ? this->speaks :
	    says[strerror[ENOENT]] ? GAVE_ERROR : SPOKE;
}

/* A shell that has searched for a command forks a child to run it. */
proc:::create /self->alert_at && has[miss[pid], LOOKED] &&
    is_open[miss[pid]] && index(missed[pid], "bin/") >= 0/ {
	miss[subject->pid] = begun[INHERITED];
	missed[subject->pid] = missed[pid];
}

/*
 * Refusals. To be refused a look at other processes or at dot files is routine.
 * A read-only mount and a port in use refuse too, whatever the privileges.
 */

inline int is_denied = errno == EACCES || errno == EPERM;
inline int is_refused = is_denied || errno == EROFS || errno == EADDRINUSE;
inline int in_address[int at] = *(uint16_t *)copyin(callarg1 + at, 2);
inline int binds_port = callclass & CALL_BINDS && callarg2 >= 16 &&
	(in_address[0] == AF_INET || in_address[0] == AF_INET6);

/* Signal 0 only asks whether a process exists. */
syscall:::return /errno && is_refused/ {
	this->text = !binds_port ? call_object :
	    strjoin("port ", lltostr(ntohs(in_address[2])));
	this->path = kept[this->text];
	this->is_pseudo = is_pseudo[this->path];
	this->is_routine = this->is_pseudo || is_hidden[this->path];
	this->is_to_blame = !(this->is_routine && callclass & CALL_LOOKS_UP) &&
	    !(callclass & CALL_SIGNALS && !callarg1);
	this->is_slight = this->is_routine ||
	    callclass & (CALL_STATS | CALL_CHECKS_ACCESS);
	this->is_same = this->path == refused[pid];
}

/* A slight refusal does not push out a weightier one of the last second. */
inline int is_weighty[int64_t trail] = has_complaint[trail] || (trail &&
	!(trail & (1 << LOOKED | 1 << FOUND | 1 << SETTLED | 1 << FORKED)));

syscall:::return /errno && this->is_to_blame && !(this->is_slight &&
    is_weighty[refusal[pid]] && timestamp - refused_at[pid] <= SECOND)/ {
	this->is_known = this->is_same && errno == refused_with[pid] &&
	    probefunc == refused_call[pid] && refused_why[pid] > 1 &&
	    timestamp / SECOND == refused_at[pid] / SECOND;
	refused_why[pid] = this->is_known ? refused_why[pid] : callfailure;
	self->is_refusal_last = 1;
	refused_call[pid] = probefunc;
	refused[pid] = this->path;
	refused_at[pid] = self->alert_at = timestamp;
	refusal[pid] = begun[first_step[this->is_slight]];
	refused_with[pid] = errno;
}

/* It settles for less than it asked for, or goes on to wait for work. */
syscall:::return /this->lately && !errno && (callclass & CALL_POLLS ||
    (callclass & CALL_SETS_LIMIT && probefunc == refused_call[pid]))/
	{ this->refusal_step = SETTLED; }

/* A send to netlink succeeds, and the refusal is in the reply. */
syscall:::return /callclass & CALL_MAKES_SOCKET && callarg0 == AF_NETLINK &&
    !errno/ { self->alert_at = self->netlink_at = timestamp; }
syscall:::return /this->lately && callclass & CALL_SENDS &&
    timestamp - self->netlink_at < 5 * SECOND/ { this->reply = msgerror; }
syscall:::return /this->lately && this->reply == ENOENT/ { miss[pid] = 0; }
syscall:::return /this->lately &&
    (this->reply == EPERM || this->reply == EACCES)/ {
	refused_call[pid] = probefunc;
	refused[pid] = "netlink";
	refused_why[pid] = 0;
	refused_at[pid] = timestamp;
	refusal[pid] = begun[USED];
	refused_with[pid] = this->reply;
}

/* Words that follow a refusal at once are about it, in whatever language. */
syscall:::return /this->lately && !errno && !this->speaks &&
    callclass & ~(CALL_MAPS_MEMORY | CALL_STATS | CALL_TAKES_FD)/
	{ self->is_refusal_last = 0; }
syscall:::return /this->speaks && is_open[refusal[pid]]/ {
	this->name = basename(refused[pid]);
	this->is_named = refused[pid] != "" && names[this->name];
	this->text = tolower(this->text);
	this->refusal_step = this->is_named ? this->speaks :
	    (self->is_refusal_last && this->speaks == NAMED_ON_STDERR &&
	    !has[refusal[pid], LOOKED]) ||
	    says[tolower(strerror[refused_with[pid]])] ? GAVE_ERROR : SPOKE;
}

/*
 * The last of the other errors. Those that only answer a question are routine,
 * and a connection that fails has rules of its own.
 */

inline int is_answer = errno == ENOTTY || errno == EINTR || errno == ECHILD ||
	errno == ESPIPE || errno == ENOSYS || errno == ECONNRESET ||
	errno == ECONNREFUSED || errno == ENETUNREACH ||
	errno == EHOSTUNREACH || callclass & CALL_CONNECTS ||
	(!callclass && errno == ETIMEDOUT) ||
	(callclass & CALL_SIGNALS && !callarg1) ||
	(callclass & CALL_LOOKS_UP &&
	(errno == EINVAL || errno == ENODATA || errno == EOPNOTSUPP));
inline int is_busy[int error] =
	error == EBUSY || error == ETXTBSY || error == EAGAIN;

syscall:::return /this->lately && self->is_error_last && !errno &&
    callclass & ~(CALL_MAPS_MEMORY | CALL_TAKES_FD)/
	{ self->is_error_last = erred_last[pid] = 0; }
syscall:::return /errno && errno != ENOENT &&
    (errno != EAGAIN || callclass & (CALL_FORKS | CALL_LOCKS)) &&
    !is_refused && !is_answer/ {
	erred_call[pid] = probefunc;
	erred_on[pid] = kept[call_object];
	erred_at[pid] = self->alert_at = timestamp;
	erred_with[pid] = errno;
	erred_why[pid] = this->why = callfailure;
	self->is_error_last = erred_last[pid] = 1;
	self->busy_class = is_busy[errno] ? callclass : 0;
}

/* What was busy has come free. To give a lock up is not to get it. */
inline int gets_lock = erred_call[pid] == "flock" ? !(callarg1 & LOCK_UN) :
	(callarg1 == F_SETLK || callarg1 == F_SETLKW ||
	callarg1 == F_OFD_SETLK || callarg1 == F_OFD_SETLKW) &&
	*(int16_t *)copyin(callarg2, 2) != F_UNLCK;

syscall:::return /this->lately && self->busy_class && !errno &&
    callclass == self->busy_class && (!(callclass & CALL_LOCKS) || gets_lock) &&
    kept[call_object] == erred_on[pid]/
	{ self->busy_class = erred_with[pid] = 0; }

/* The steps join their trails. A new program starts without any. */

proc:::create { this->miss_step = this->refusal_step = FORKED; }
syscall:::return, proc:::create /this->miss_step && (this->trail = miss[pid]) &&
    !has[this->trail, this->miss_step]/
	{ miss[pid] = extended[this->trail, this->miss_step] | this->mark; }
syscall:::return, proc:::create /this->refusal_step &&
    (this->trail = refusal[pid]) && !has[this->trail, this->refusal_step]/
	{ refusal[pid] = extended[this->trail, this->refusal_step] |
	    this->mark; }
proc:::exec-success { miss[pid] = 0; refusal[pid] = 0; erred_with[pid] = 0; }

/*
 * Other exits show what a caller made of a failure. They are sent only for a
 * process that has had a child fail, and for its children.
 */

proc:::exit {
	this->status = WTERMSIG[exit_status] ? 0 : WEXITSTATUS[exit_status];
	this->miss = this->status ? miss[pid] : 0;
	this->refusal = this->status ? refusal[pid] : 0;
	this->error = this->status ? erred_with[pid] : 0;
}

/*
 * It is sent if the last words quote it, if nothing at all came after it, or if
 * another process may have been in the way.
 */
proc:::exit /this->error/ {
	this->text = tolower(this->words);
	this->is_unsaid = this->has_spoken ?
	    !says[tolower(strerror[this->error])] &&
	    index(this->words, errno_string[this->error]) < 0 :
	    !erred_last[pid];
	this->error *= !this->is_unsaid || is_busy[this->error];
}

/* A parent has the pid of its last child that failed, until it reaps one. */
inline int64_t REAPED = 1LL << 32;
inline int64_t MAY_BE_TEST = 1LL << 33;

proc:::exit /exit_status && ppid > 0 && !exit_parent_has_ended/
	{ failed_child[ppid] = pid |
	    (this->status && !exit_leads_session ? 0 : MAY_BE_TEST); }
syscall:::return /callclass & CALL_REAPS && failed_child[pid] &&
    (arg0 > 0 || (int)callarg0 >= 0)/ {
	this->awaits = failed_child[pid] & MAY_BE_TEST && (int)callarg0 > 0;
	failed_child[pid] = REAPED;
}
syscall:::return /callclass & CALL_LISTENS/ { listens[pid] = 1; }

/* After a death or a session's failure, it asks for one child, not for any. */
fact awaited = syscall:::return /this->awaits/ { column pid = pid; }

inline uint64_t refusal_id = this->refusal ? refused_why[pid] : 0;
inline uint64_t error_id = this->error ? erred_why[pid] : 0;

fact exit = proc:::exit
    /exit_status || failed_child[pid] || failed_child[ppid]/ {
	column execname = execname, pid = pid, uid = uid, age = exit_age;
	column status = this->status, signal = WTERMSIG[exit_status];
	column parent = curproc->parent->execname, parent_pid = ppid;
	column parent_is_watched = exit_parent_is_watched;
	column is_orphan = exit_parent_has_ended ||
		(first_parent[pid] && first_parent[pid] != ppid);
	column leads_session = exit_leads_session;
	column is_shell_job = exit_is_shell_job;
	column in_background = exit_in_background;
	column has_execed = exit_has_execed;
	column is_server = listens[pid] || listens[ppid];
	column unreaped_child = $light ? 0 : (int)failed_child[pid];
	column has_spoken = this->has_spoken, words = last_words(shown_words);
	column is_unheard = $light && !this->has_spoken;
	column is_silenced = has[this->miss | this->refusal, SILENCED] != 0;

	column miss_trail = steps[this->miss];
	column miss_path = this->miss ? missed[pid] : "";
	column miss_age = this->miss ? timestamp - missed_at[pid] : 0;
	column miss_reason = reason(this->miss ? missed_why[pid] : 0);

	column refusal_trail = steps[this->refusal];
	column refusal_call = this->refusal ? refused_call[pid] : "";
	column refusal_object = this->refusal ? refused[pid] : "";
	column refusal_errno = this->refusal ? refused_with[pid] : 0;
	column refusal_age = this->refusal ? timestamp - refused_at[pid] : 0;
	column refusal_reason = reason(refusal_id);
	column refusal_holder = holder(refusal_id);
	column refusal_holder_pid = holder_pid(refusal_id);

	column error_errno = this->error, error_is_unsaid = this->is_unsaid;
	column error_call = this->error ? erred_call[pid] : "";
	column error_object = this->error ? erred_on[pid] : "";
	column error_age = this->error ? timestamp - erred_at[pid] : 0;
	column error_reason = reason(error_id), error_holder = holder(error_id);
	column error_holder_pid = holder_pid(error_id);
}

proc:::exit {
	lineage[pid] = 0; told_by[pid] = 0; failed_child[pid] = 0;
	listens[pid] = 0;
	miss[pid] = 0; missed_at[pid] = 0; missed[pid] = "";
	refusal[pid] = 0; refused_at[pid] = 0; refused[pid] = "";
	refused_with[pid] = 0; refused_call[pid] = "";
	missed_why[pid] = 0; refused_why[pid] = 0; erred_why[pid] = 0;
	erred_with[pid] = 0; erred_at[pid] = 0; erred_last[pid] = 0;
	erred_call[pid] = ""; erred_on[pid] = "";
}
