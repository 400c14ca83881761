/* job.h - from the options to a compiled program, and the things that the commands do with it. */
#pragma once

#include "catalog/operand.h"
#include "cli/options.h"
#include "fact/archive.h"
#include "output/filter.h"
#include "profile/compose.h"
#include "profile/store.h"
#include "run/child.h"
#include "run/settings.h"

struct job {
	struct arena arena;
	struct options options;
	char **argv; /* as they came, to pass to sudo */
	struct kernel kernel;
	struct catalog catalog;
	struct store store;
	struct world world;

	/* From job_request(). */
	struct request request;
	struct filters filters;
	VEC(int) pids; /* of -p, unless that is a regular expression */
	uint64_t count_limit, time_limit;
	struct archive_policy caps;

	/* From job_compile(). */
	const struct source *source;
	struct program program;
	struct settings settings;
};

/* Takes a zeroed job, but for its arena and `argv`. It must not move afterwards. */
void job_init(struct job *j);
void job_free(struct job *j);

/* The part of job_init() that fills in `world`. */
void job_init_world(struct job *j);

/* Checks the options' values, and finds the profiles and probes that they name. */
int job_request(struct job *j, struct diag *d);

/* The script of -s: a file, or else the program itself. With -C it has been through cpp. */
const struct source *job_read_script(struct job *j, const char *argument, struct diag *d);

/* Under the name dtrace: the part of job_request() that reads the program, and what is said once
 * its probes are enabled. */
int dtrace_request(struct job *j, struct diag *d);
void dtrace_announce(struct job *j);

/* Adds a "#pragma D option" to the request. The value may be NULL. */
void job_set(struct job *j, const char *name, const char *value);
int job_read_filters(struct job *j, struct diag *d);
int job_filter_names(struct job *j, const char *list, struct diag *d); /* one -k */

int job_read_caps(struct job *j, struct diag *d);	 /* --keep */
int job_check_html(const struct job *j, struct diag *d); /* once it is compiled */

/* Whether a profile of the request has "#pragma D option light". */
bool job_is_light(const struct job *j);

/* Makes -p a filter of the kernel's in whatever form it has. Returns a bit for each pid that it
 * chooses, or NULL if there is no such filter. */
const uint64_t *job_move_pids_to_kernel(struct job *j);

/* Refuses a -p that names a thread. It asks the running system, so it is only for a watch. */
int job_check_pids(const struct job *j, struct diag *d);

/* Parts of job_request(), for the commands that need no more: -r, and the names given to -X. */
int job_filter_lines(struct job *j, struct diag *d);
int job_profile_names(struct job *j, strings *names, struct diag *d);

/* Those of these names that -r lets pass. */
strings job_passing_names(struct job *j, strings names);

/* The probes of an operand such as "read, write", as they were typed. */
strings job_probe_words(struct job *j, const char *operand);

/* The part of a probe that -f, -m, -n or -P has chosen. */
enum probe_part job_probe_part(const struct job *j);

/* Forks the command of --run or -c, which then waits, or finds the process of -p. */
int job_prepare_child(struct job *j, struct child *c, struct diag *d);

/* Gives $target and the other macros their values. */
void job_define_macros(struct job *j, int target);

/* Compiles the request. `target` is the value of $target, or 0. */
int job_compile(struct job *j, int target, struct diag *d);

/* The filters on processes as they were typed, such as "-k nginx -u www"; NULL without any. */
const char *job_filter_words(struct job *j);

/* Which processes a watch sees, for its report. */
const char *job_scope(struct job *j, const struct child *c, bool is_in_pid_namespace);

/* Lists the program around the place of an error, on stderr. */
void job_show_error(const struct job *j, const struct diag *d);

/* Whether to use colour on this descriptor; -1 for a file. */
bool job_colour(const struct job *j, int fd);

/* The same for the events and reports, wherever -o sends them. */
bool job_output_colour(const struct job *j);

/* Opens a JSON object for one row of a listing. */
void begin_json_row(struct buf *out);

/* Each of these returns the exit status, or -1 with a message. */
int command_watch(struct job *j, struct diag *d);
int command_replay(struct job *j, struct diag *d);
int command_compile(struct job *j, struct diag *d);
int command_check(struct job *j, struct diag *d);
int command_explain(struct job *j, struct diag *d);
int command_list_probes(struct job *j, struct diag *d);
int command_list_as_dtrace(struct job *j, struct diag *d);
int command_list_profiles(struct job *j, struct diag *d);
int command_help(struct job *j, struct diag *d);
int command_overview(struct job *j, struct diag *d);
