/* Chains of waits, as text and as JSON. */
#include "report/page.h"

#include "analyze/wait/words.h"
#include "fact/frames.h"
#include "output/json.h"
#include "report/incidents.h"
#include "rules/phrase.h"

#define INDENT "   "
#define WIDEST_NAME 32
#define LEAST_PERCENT 3	  /* of a chain that is shown without -v */
#define ENOUGH_PERCENT 95 /* after which no more are */

static const struct chains *chains_of(const struct page *p)
{
	return &p->reporter->waits.chains;
}

static void add_safely(struct buf *out, struct buf *text)
{
	buf_add_escaped(out, buf_text(text), text->length);
	text->length = 0;
}

static size_t name_width(const struct wait_path *path)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	size_t width = 0;

	for (size_t i = 0; i < path->count; i++, name.length = 0) {
		add_link_name(&name, &path->links[i]);
		if (i + name.length <= WIDEST_NAME)
			width = MAX(width, i + name.length);
	}
	return width;
}

/* The words of a link, and for the last one what other facts say of it. */
static void add_words(struct buf *out, const struct chain *c, const struct link *l)
{
	struct named_frame chief;

	add_link_words(out, l);
	if (l == &c->path.links[c->path.count - 1] && *c->note &&
	    !(starts_with(c->note, "in ") &&
	      (l->doing != DOING_RUNNING || frames_chief(l->frames, &chief))))
		buf_printf(out, ", %s", c->note);
}

void add_chain_lines(struct buf *out, const struct chain *c)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	const struct wait_path *path = &c->path;
	size_t width = name_width(path);

	for (size_t i = 0; i < path->count; i++) {
		const struct link *l = &path->links[i];

		buf_fill(&text, ' ', i);
		add_link_name(&text, l);
		buf_fill(&text, ' ', 2 + width - MIN(width, text.length));
		add_words(&text, c, l);
		if (i)
			buf_printf(&text, " [%s]", known_by_names[l->known_by]);
		buf_add_text(out, INDENT);
		add_safely(out, &text);
		buf_add_char(out, '\n');
	}
	for (const struct link *l = c->stuck; l < c->stuck + c->stuck_count; l++) {
		buf_fill(&text, ' ', path->count - 1);
		add_link_name(&text, l);
		buf_add_text(&text, "  meanwhile ");
		add_link_words(&text, l);
		buf_printf(&text, " [%s]", known_by_names[KNOWN_BY_INFERENCE]);
		buf_add_text(out, INDENT);
		add_safely(out, &text);
		buf_add_char(out, '\n');
	}
	if (!path->trail || (c->is_idle && path->count == 1))
		return;
	buf_fill(&text, ' ', strlen(INDENT) + path->count);
	add_trail_words(&text, path);
	add_safely(out, &text);
	buf_add_char(out, '\n');
}

static int percent(int64_t part, int64_t whole)
{
	return whole > 0 ? (int)(100.0 * (double)part / (double)whole + 0.5) : 0;
}

static void add_split(struct buf *out, const struct chains *all)
{
	CLEANUP(buf_free) struct buf name = { 0 };
	int unknown = percent(all->total - all->running - all->runnable - all->asleep, all->total);

	buf_printf(&name, "%s[%d]", all->victim.execname, all->victim.pid);
	add_safely(out, &name);
	if (all->scope == SCOPE_VICTIMS && all->processes > 1)
		buf_printf(out, " and %zu more", all->processes - 1);
	buf_add_text(out, all->scope == SCOPE_COMMAND ? " took " : ", over ");
	add_time(out, all->total);
	buf_printf(out, ": %d%% running, %d%% waiting for a CPU, %d%% asleep",
		   percent(all->running, all->total), percent(all->runnable, all->total),
		   percent(all->asleep, all->total));
	if (unknown > 0)
		buf_printf(out, ", %d%% not seen", unknown);
	buf_add_char(out, '\n');
}

static bool passes(struct page *p, const struct chain *c)
{
	CLEANUP(buf_free) struct buf lines = { 0 };

	add_chain_lines(&lines, c);
	return filters_pass_row(p->reporter->filters, buf_text(&lines));
}

static void add_chain(struct page *p, struct buf *out, const struct chain *c, size_t rank)
{
	bool colour = p->reporter->style.colour;

	buf_printf(out, "\n%s%zu. %d%%%s, ", colour ? "\033[1m" : "", rank,
		   percent(c->ns, chains_of(p)->total),
		   chains_of(p)->scope == SCOPE_DEMANDS ? " of the watch" : "");
	add_time(out, c->ns);
	if (c->is_idle)
		buf_add_text(out, ", idle");
	if (c->variants)
		buf_printf(out, ", with %zu more of the same programs", c->variants);
	buf_printf(out, "%s\n", colour ? "\033[22m" : "");
	add_chain_lines(out, c);
}

static size_t count_lines(struct buf *text)
{
	size_t lines = 0;

	for (const char *at = buf_text(text); (at = strchr(at, '\n')); at++)
		lines++;
	return lines;
}

struct coverage page_chain_coverage(struct page *p)
{
	vec_each(kind, &p->reporter->report->kinds)
		if (p->reporter->report->has_chains && streq((*kind)->name, holdup_kind.input))
			return kind_coverage(p, *kind);
	return (struct coverage){ 0 };
}

/* Short waits are sampled on a grid, which only a watch for chains has. */
struct coverage page_short_wait_coverage(struct page *p)
{
	vec_each(kind, &p->reporter->report->kinds) {
		if (!p->reporter->report->has_chains || !streq((*kind)->name, "wait_grid"))
			continue;

		struct coverage c = kind_coverage(p, *kind);

		if (c.obstacle && !c.is_partial &&
		    strcmp(c.obstacle, page_chain_coverage(p).obstacle ?: "") != 0)
			return (struct coverage){
				"only long waits for something owed were recorded"
			};
	}
	return (struct coverage){ 0 };
}

static void add_nothing(const struct chains *all, struct buf *out)
{
	if (all->scope == SCOPE_DEMANDS)
		buf_add_text(out,
			     "No thread was seen to wait for a reply, a lock or room to "
			     "write.\nName a victim with --run, -p or -k to see all its time.\n");
	else if (all->victim.pid)
		buf_add_text(out, "It ended too soon for its time to be sampled.\n");
	else
		buf_add_text(out, "No process that matches the filters was seen.\n");
}

void page_add_chains(struct page *p, struct buf *out, size_t room)
{
	CLEANUP(buf_free) struct buf body = { 0 };
	const struct chains *all = chains_of(p);
	struct coverage coverage = page_chain_coverage(p);
	bool is_verbose = p->reporter->style.is_verbose, is_cut = false;
	int64_t shown = 0, left = 0;
	size_t rank = 0;

	if (!p->reporter->report->has_chains)
		return;
	if (all->all.count && all->scope != SCOPE_DEMANDS)
		add_split(&body, all);
	else if (all->all.count)
		buf_add_text(&body, "The longest waits for a reply, a lock or room to write:\n");
	else if (!coverage.obstacle || coverage.is_partial)
		add_nothing(all, &body);
	vec_each(c, &all->all) {
		size_t before = body.length;

		if (!passes(p, *c))
			continue;
		add_chain(p, &body, *c, ++rank);
		is_cut |= rank > 1 && !is_verbose &&
			  (count_lines(&body) + 2 > room ||
			   (all->scope != SCOPE_DEMANDS && !all->all.at[0]->is_idle &&
			    (percent((*c)->ns, all->total) < LEAST_PERCENT ||
			     percent(shown, all->total) >= ENOUGH_PERCENT)));
		if (is_cut)
			body.length = before;
		*(is_cut ? &left : &shown) += (*c)->ns;
	}
	if (percent(left, all->total))
		buf_printf(&body, "\n... and %d%% in shorter chains, which -v and --json list\n",
			   percent(left, all->total));
	if (coverage.obstacle)
		buf_printf(&body, "\nNot %schecked: waits (%s)\n",
			   coverage.is_partial ? "fully " : "", coverage.obstacle);
	if (page_short_wait_coverage(p).obstacle)
		buf_printf(&body, "%sNot checked: short waits (%s)\n",
			   coverage.obstacle ? "" : "\n", page_short_wait_coverage(p).obstacle);
	buf_printf(out, "\n%s", buf_text(&body));
}

static void add_json_frames(struct buf *out, const char *frames)
{
	CLEANUP(buf_free) struct buf text = { 0 };
	struct named_frame frame;

	json_key(out, "frames");
	buf_add_char(out, '[');
	while (frames_next(&frames, &frame)) {
		text.length = 0;
		frame_add_text(&text, &frame);
		json_item(out);
		buf_add_json(out, buf_text(&text), text.length);
	}
	buf_add_char(out, ']');
}

static void add_json_link(struct buf *out, const struct chain *c, const struct link *l)
{
	CLEANUP(buf_free) struct buf words = { 0 };

	add_words(&words, c, l);
	json_item(out);
	buf_add_char(out, '{');
	json_text(out, "execname", l->who.execname);
	json_number(out, "pid", l->who.pid);
	json_number(out, "tid", l->who.tid);
	json_text(out, "thread", l->who.thread);
	json_text(out, "state", doings[l->doing].state);
	json_text(out, "reason", doings[l->doing].name);
	json_text(out, "call", *l->call ? l->call : NULL);
	json_text(out, "object", *l->object ? l->object : NULL);
	json_number(out, "count", l->count);
	json_text(out, "known_by", known_by_names[l->known_by]);
	json_text(out, "text", buf_text(&words));
	add_json_frames(out, l->frames);
	buf_add_char(out, '}');
}

static void add_json_links(struct buf *out, const char *key, const struct chain *c,
			   const struct link *links, size_t count)
{
	json_key(out, key);
	buf_add_char(out, '[');
	for (size_t i = 0; i < count; i++)
		add_json_link(out, c, &links[i]);
	buf_add_char(out, ']');
}

void add_json_chain(struct buf *out, const char *key, const struct chain *c)
{
	add_json_links(out, key, c, c ? c->path.links : NULL, c ? c->path.count : 0);
}

void page_add_json_chains(struct page *p, struct buf *out)
{
	const struct chains *all = chains_of(p);
	int64_t rank = 0;

	vec_each(c, &all->all) {
		if (!passes(p, *c))
			continue;
		json_begin(out, "chain", p->wall_ns);
		json_text(out, "profile", p->reporter->report->profile);
		json_number(out, "rank", ++rank);
		json_number(out, "ns", (*c)->ns);
		json_key(out, "share");
		buf_printf(out, "%.4f", (double)(*c)->ns / (double)MAX(all->total, 1));
		json_number(out, "total_ns", all->total);
		json_text(out, "end", (*c)->is_idle ? "idle" : trail_names[(*c)->path.trail]);
		add_json_chain(out, "links", *c);
		add_json_links(out, "stuck", *c, (*c)->stuck, (*c)->stuck_count);
		json_end(out);
	}
}

const struct chain *page_finding_chain(struct page *p, const struct finding *f)
{
	const struct rule *rule = f->cause.rule;

	if (f->incident)
		return f->incident->chain;
	if (!rule->chain)
		return NULL;
	return waits_chain_of(&p->reporter->waits, &p->arena,
			      group_value(&f->cause, rule->chain, NULL).number);
}
