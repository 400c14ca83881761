#include "base/matcher.h"

#include "base/buf.h"
#include "base/typed.h"

#include <ctype.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define FLAGS (REG_EXTENDED | REG_NEWLINE)
#define MAX_DEPTH 100
#define MAX_SIZE 10000 /* characters and operators, once each repeat is written out */
#define TICK_NS (100 * NS_PER_MS)
#define COMPILE_TICKS 5
#define SEARCH_TICKS 30
#define NAMED_BYTES 200

/* Checks a pattern and copies it for regcomp(), which is left to find errors of syntax. */
struct scanner {
	const char *at;
	struct buf out;
	unsigned depth;
	const char *problem;
};

/* What is known of a part of a pattern. */
struct shape {
	uint64_t size;
	bool fits_digits; /* it can match digits, or nothing */
};

static struct shape alternatives(struct scanner *s);

static void copy(struct scanner *s, size_t length)
{
	buf_add(&s->out, s->at, length);
	s->at += length;
}

static bool holds_a_digit(const char *bracket)
{
	regex_t regex;

	if (regcomp(&regex, bracket, FLAGS) != 0)
		return false;

	bool holds = regexec(&regex, "0123456789", 0, NULL, 0) == 0;

	regfree(&regex);
	return holds;
}

/* bracket: '[' '^'? ']'? ('[:' name ':]' | '[.' name '.]' | '[=' name '=]' | character)... ']' */
static struct shape bracket(struct scanner *s)
{
	size_t start = s->out.length;
	const char *end = s->at + 1;

	end += *end == '^';
	end += *end == ']';
	while (*end && *end != ']') {
		const char *close = *end == '[' && end[1] && strchr(":.=", end[1])
					    ? strstr(end + 2, ((char[]){ end[1], ']', '\0' }))
					    : NULL;

		end = close ? close + 2 : end + 1;
	}
	copy(s, (size_t)(end - s->at) + (*end == ']'));
	return (struct shape){ 1, holds_a_digit(buf_text(&s->out) + start) };
}

/* POSIX leaves an escaped letter or digit undefined. The C library would take \d for "d". */
static struct shape escape(struct scanner *s)
{
	char c = s->at[1];

	if (c == 'd' || c == 'D') {
		buf_add_text(&s->out, c == 'd' ? "[0-9]" : "[^0-9]");
		s->at += 2;
		return (struct shape){ 1, c == 'd' };
	}
	if (c >= '1' && c <= '9')
		s->problem = "has a back-reference, which POSIX extended expressions lack; write "
			     "out what it stands for";
	else if (isalnum((unsigned char)c) && !strchr("wWsSbB", c))
		s->problem = "has a backslash before a letter that has no meaning there; for an "
			     "escape that dwatch prints, such as \\n, double the backslash";
	copy(s, c ? 2 : 1);
	return (struct shape){ 1, c && strchr("wSbB<>`'-", c) };
}

/* atom: '(' alternatives ')' | bracket | '\' character | character */
static struct shape atom(struct scanner *s)
{
	size_t space = no_break_space_length(s->at);
	char c = *s->at;

	if (c == '[')
		return bracket(s);
	if (c == '\\')
		return escape(s);
	if (space) { /* pasted in the place of a space, or meant as itself */
		buf_add_text(&s->out, "( |");
		copy(s, space);
		buf_add_char(&s->out, ')');
		return (struct shape){ 1, false };
	}
	if (iscntrl((unsigned char)c) && c != '\n' && c != '\t')
		s->problem = "has a control character, which dwatch never prints; remove it, or "
			     "match its escape, as in '\\\\r'";
	copy(s, 1);
	if (c != '(')
		return (struct shape){ 1, strchr("0123456789-.^$", c) };
	if (++s->depth > MAX_DEPTH)
		s->problem = "has parentheses over 100 deep; simplify it";

	struct shape inner = alternatives(s);

	s->depth--;
	copy(s, *s->at == ')');
	return (struct shape){ inner.size + 1, inner.fits_digits };
}

/* repeated: atom ('*' | '+' | '?' | '{' least? (',' most?)? '}')... */
static struct shape repeated(struct scanner *s)
{
	struct shape shape = atom(s);

	while (*s->at && strchr("*+?{", *s->at) && shape.size <= MAX_SIZE) {
		uint64_t least = *s->at == '+', most = 0;
		bool is_open = *s->at != '?';
		char *end = (char *)s->at + 1;

		if (*s->at == '{') {
			least = strtoull(end, &end, 10);
			is_open = *end == ',' && !isdigit((unsigned char)end[1]);
			most = *end == ',' ? strtoull(end + 1, &end, 10) : least;
			end += *end == '}';
		}
		copy(s, (size_t)(end - s->at));

		uint64_t copies = MIN(MAX(least, most), MAX_SIZE) + is_open;

		shape.size = shape.size * MAX(copies, 1) + 1;
		shape.fits_digits |= !least;
	}
	return shape;
}

/* alternatives: repeated... ('|' repeated...)... */
static struct shape alternatives(struct scanner *s)
{
	struct shape all = { 0 };
	bool branch_fits = true;

	while (*s->at && !(*s->at == ')' && s->depth) && !s->problem) {
		if (*s->at == '|') {
			copy(s, 1);
			all.size++;
			all.fits_digits |= branch_fits;
			branch_fits = true;
		} else {
			struct shape part = repeated(s);

			all.size += part.size;
			branch_fits &= part.fits_digits;
		}
		if (all.size > MAX_SIZE && !s->problem)
			s->problem = "is over 10,000 characters long once its repeats are written "
				     "out; shorten it, or use * or +";
	}
	all.fits_digits |= branch_fits;
	return all;
}

/* The timer runs only while patterns are in use, and counts the ticks within one call. */
static struct {
	timer_t timer;
	bool is_made;
	const struct matcher *volatile running;
	volatile sig_atomic_t is_armed, ticks, most_ticks;
	void (*save)(void *context);
	void *context;
} watchdog;

static void set_timer(long ns)
{
	watchdog.is_armed = ns > 0;
	timer_settime(watchdog.timer, 0, &(struct itimerspec){ .it_value.tv_nsec = ns }, NULL);
}

static _Noreturn void overrun(int status)
{
	const char *parts[] = { "dwatch: ", watchdog.running->name,
				" takes too long; simplify it, above all its repeats\n" };

	if (watchdog.save)
		watchdog.save(watchdog.context);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
			break;
	_exit(status);
}

static void on_tick(int signal)
{
	watchdog.is_armed = false;
	if (!watchdog.running)
		return;
	if (++watchdog.ticks >= watchdog.most_ticks)
		overrun(1);
	set_timer(TICK_NS);
}

static void enter(const struct matcher *m, int most_ticks)
{
	watchdog.ticks = 0;
	watchdog.most_ticks = most_ticks;
	watchdog.running = m;
	if (!watchdog.is_armed)
		set_timer(TICK_NS);
}

/* The timer is stopped afterwards, as a pending signal would make the BPF verifier give up. */
static int compile(struct matcher *m)
{
	enter(m, COMPILE_TICKS);

	int error = regcomp(&m->regex, m->source, FLAGS);

	watchdog.running = NULL;
	set_timer(0);
	return error;
}

static bool start_watchdog(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGVTALRM };

	if (watchdog.is_made)
		return true;
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = on_tick, .sa_flags = SA_RESTART },
		  NULL);
	watchdog.is_made = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &watchdog.timer) == 0;
	return watchdog.is_made;
}

int matcher_compile(struct matcher *m, const char *option, const char *pattern, struct diag *d)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	struct scanner s = { .at = pattern };
	struct shape shape = alternatives(&s);
	char why[128];
	int error;

	buf_printf(&name, "%s '%.*s%s'", option, NAMED_BYTES, pattern,
		   strlen(pattern) > NAMED_BYTES ? "..." : "");
	*m = (struct matcher){ .source = buf_text(&s.out),
			       .name = xstrdup(buf_text(&name)),
			       .can_be_a_number = shape.fits_digits };
	if (s.problem) {
		diag_set(d, false, "%s %s", m->name, s.problem);
	} else if (!start_watchdog()) {
		diag_set(d, false, "cannot make a timer for %s; raise 'ulimit -i'", m->name);
	} else if ((error = compile(m))) {
		regerror(error, &m->regex, why, sizeof(why));
		diag_set(d, false,
			 "%s is not a regular expression: %s; put a backslash before a character "
			 "that is meant as itself",
			 m->name, why);
	} else {
		return 0;
	}
	free(m->source);
	free(m->name);
	return -1;
}

void matcher_free(struct matcher *m)
{
	regfree(&m->regex);
	free(m->source);
	free(m->name);
}

/* The C library keeps every state of the automaton that a search has met, and some patterns have
 * billions. Making them takes time, so they are dropped whenever a tick falls into a search. */
bool matcher_find(const struct matcher *m, const char *text, regmatch_t *found, int flags)
{
	enter(m, SEARCH_TICKS);

	bool is_found = regexec(&m->regex, text, 1, found, REG_STARTEND | flags) == 0;

	watchdog.running = NULL;
	if (watchdog.ticks) {
		struct matcher *same = (struct matcher *)m;
		regex_t used = same->regex;

		if (compile(same) == 0)
			regfree(&used);
		else
			same->regex = used;
	}
	return is_found;
}

void matcher_on_overrun(void (*save)(void *context), void *context)
{
	watchdog.save = save;
	watchdog.context = context;
}

void matcher_leave_if_stuck(void)
{
	if (watchdog.running && watchdog.ticks > 1)
		overrun(0);
}
