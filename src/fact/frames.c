#include "fact/frames.h"

#include "fact/runtime_frames.h"

#include <fnmatch.h>

/* How well a frame says what the program is doing. */
enum rank {
	RANK_NONE,
	RANK_RUNTIME_UNNAMED,
	RANK_C_LIBRARY,
	RANK_RUNTIME,
	RANK_UNNAMED,
	RANK_NATIVE,
	RANK_SCRIPT_RUNTIME,
	RANK_SCRIPT_PACKAGE,
	RANK_SCRIPT,
};

static void add_field(struct buf *frames, const char *text, char end)
{
	for (size_t length; text[length = strcspn(text, "\t\n")]; text += length + 1) {
		buf_add(frames, text, length);
		buf_add_char(frames, ' ');
	}
	buf_add_text(frames, text);
	buf_add_char(frames, end);
}

void frames_add(struct buf *frames, const char *function, const char *place, const char *module)
{
	add_field(frames, function, '\t');
	add_field(frames, place, '\t');
	add_field(frames, module, '\n');
}

void frames_add_note(struct buf *frames, const char *note)
{
	add_field(frames, note, '\n');
}

/* Returns the character that ends the field, and moves past it. */
static char read_field(const char **at, char *out, size_t room)
{
	size_t length = strcspn(*at, "\t\n"), kept = MIN(length, room - 1);
	char end = (*at)[length];

	memcpy(out, *at, kept);
	out[kept] = '\0';
	*at += length + (end != '\0');
	return end;
}

/* A note comes back as a function without a module. A line that was cut short is left out. */
static bool next_line(const char **frames, struct named_frame *out)
{
	char end = read_field(frames, out->function, sizeof(out->function));

	out->place[0] = out->module[0] = '\0';
	if (end == '\t')
		end = read_field(frames, out->place, sizeof(out->place));
	while (end == '\t')
		end = read_field(frames, out->module, sizeof(out->module));
	return end == '\n';
}

bool frames_next(const char **frames, struct named_frame *out)
{
	while (next_line(frames, out))
		if (*out->module)
			return true;
	return false;
}

void frame_add_text(struct buf *out, const struct named_frame *f)
{
	const char *slash = strrchr(f->place, '/');

	buf_add_text(out, f->function);
	if (*f->place)
		buf_printf(out, " (%s)", slash ? slash + 1 : f->place);
}

bool frame_has_name(const struct named_frame *f)
{
	return !starts_with(f->function, "0x") && !strstr(f->function, "+0x");
}

static enum rank rank_of(const struct named_frame *f)
{
	bool is_runtime = runtime_frame_is_plumbing(f);

	if (streq(f->module, MODULE_PYTHON) && strstr(f->place, "-packages/"))
		return RANK_SCRIPT_PACKAGE;
	if (streq(f->module, MODULE_PYTHON))
		return is_runtime ? RANK_SCRIPT_RUNTIME : RANK_SCRIPT;
	if (!frame_has_name(f))
		return is_runtime ? RANK_RUNTIME_UNNAMED : RANK_UNNAMED;
	if (starts_with(f->module, "libc.so") || starts_with(f->module, "ld-"))
		return RANK_C_LIBRARY;
	return is_runtime ? RANK_RUNTIME : RANK_NATIVE;
}

/* Returns its rank, and leaves `*frames` at its caller. */
static enum rank find_chief(const char **frames, struct named_frame *out)
{
	enum rank best = RANK_NONE;
	struct named_frame f;

	for (const char *at = *frames; best != RANK_SCRIPT && frames_next(&at, &f);) {
		enum rank rank = rank_of(&f);

		if (rank <= best)
			continue;
		best = rank;
		*out = f;
		*frames = at;
	}
	return best;
}

bool frames_chief(const char *frames, struct named_frame *out)
{
	return find_chief(&frames, out) != RANK_NONE;
}

/* An interpreter's native frames are at work for the innermost function of the script. */
bool frames_run_own_code(const char *frames)
{
	struct named_frame f;

	for (bool is_first = true; frames_next(&frames, &f); is_first = false) {
		enum rank rank = rank_of(&f);

		if (streq(f.module, MODULE_PYTHON))
			return rank == RANK_SCRIPT;
		if (is_first && rank == RANK_C_LIBRARY)
			return false;
		if (is_first &&
		    (rank == RANK_NATIVE || rank == RANK_UNNAMED || streq(f.module, MODULE_JIT)))
			return true;
	}
	return false;
}

void frames_add_path(struct buf *out, const char *frames, size_t depth)
{
	struct named_frame f, last;
	enum rank rank = find_chief(&frames, &last);

	if (rank == RANK_NONE || !depth)
		return;
	frame_add_text(out, &last);
	while (depth > 1 && frames_next(&frames, &f)) {
		if (rank_of(&f) != rank || streq(f.function, last.function))
			continue;
		buf_printf(out, " < %s", f.function);
		last = f;
		depth--;
	}
}

/* The outermost of the runtime's frames knows best: a queue's get() also waits on a lock, and a
 * collector's thread on its queue. The search stops at the program's own code, as the frames that
 * called it say nothing of what the thread does now. */
const char *frames_role(const char *frames)
{
	const char *role = "";
	struct named_frame f;

	while (next_line(&frames, &f)) {
		if (!*f.module && streq(f.function, NOTE_AWAITS_GIL))
			return "gil";
		if (!*f.module && streq(f.function, NOTE_COLLECTS))
			return "collector";

		const char *own = *f.module ? runtime_frame_role(&f) : "";

		if (own ? streq(own, "calls") : frame_has_name(&f))
			break;
		if (own && *own && !streq(role, "gil"))
			role = streq(own, "none") ? "" : own;
	}
	return role;
}

bool frames_have(const char *frames, const char *pattern)
{
	struct named_frame f;

	while (next_line(&frames, &f))
		if (!fnmatch(pattern, f.function, 0) ||
		    (*f.module && !fnmatch(pattern, f.module, 0)))
			return true;
	return false;
}

void frames_add_advice(struct buf *out, const char *frames)
{
	struct named_frame f;

	while (next_line(&frames, &f) && !*f.module) {
		if (streq(f.function, NOTE_HOLDS_GIL) || streq(f.function, NOTE_AWAITS_GIL) ||
		    streq(f.function, NOTE_COLLECTS) || streq(f.function, FRAMES_CUT))
			continue;
		buf_add_text(out, f.function);
		return;
	}
}
