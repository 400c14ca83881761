#include "provider/dns/summary.h"

#include "track/socket/words.h"

#include <netinet/in.h>

#define MOST_NAMES 6 /* that a note lists */

static const char *keep(struct arena *a, struct buf *text)
{
	const char *kept = arena_printf(a, "%s", buf_text(text));

	buf_free(text);
	return kept;
}

static const char *server_of(struct arena *a, const struct query *q)
{
	return endpoint_words(a, q->flow.remote, q->flow.version, q->flow.rport);
}

static const char *result_of(struct arena *a, const struct query *q)
{
	struct buf text = { 0 };

	if (!q->is_answered)
		return q->error ? "unreachable" : q->ended ? "no answer" : "no answer yet";
	if (q->is_truncated)
		return "truncated";
	if (q->code == DNS_NOERROR && !q->answers)
		return "NODATA";
	dns_add_code(&text, q->code);
	return keep(a, &text);
}

/* A failure of a server says more than a name that does not exist in one domain. */
static int weight(const struct query *q)
{
	if (query_has_succeeded(q))
		return 6;
	if (!query_is_decided(q))
		return q->is_truncated ? 3 : q->is_answered ? 5 : 4;
	return !q->is_answered || q->is_truncated ? 0
	       : q->code == DNS_NOERROR		  ? 2
						  : q->code == DNS_NXDOMAIN;
}

static uint64_t end_of(const struct query *q)
{
	return q->ended ?: query_is_decided(q) ? q->resent : MAX(q->open, q->resent);
}

static const char *types_of(struct arena *a, const struct lookup *l)
{
	struct buf text = { 0 };

	vec_each(q, &l->queries)
		if ((*q)->type != l->queries.at[0]->type)
			return "A+AAAA";
	dns_add_type(&text, l->queries.at[0]->type);
	return keep(a, &text);
}

static void start_note(struct buf *note)
{
	buf_add_text(note, note->length ? "; " : "");
}

static void note_walk(struct buf *note, const struct lookup *l)
{
	CLEANUP(buf_free) struct buf names = { 0 };
	unsigned count = 0;

	vec_each(q, &l->queries) {
		bool is_new = true;

		for (struct query **old = l->queries.at; old < q; old++)
			is_new &= !streq((*old)->name, (*q)->name);
		if (is_new && count++ < MOST_NAMES)
			buf_printf(&names, "%s%s", names.length ? ", " : "", (*q)->name);
	}
	if (count > 1)
		buf_printf(note, "tried %u names: %s%s", count, buf_text(&names),
			   count > MOST_NAMES ? ", ..." : "");
}

static void note_fate(struct buf *note, const struct query *q, struct inquiry *inquiry,
		      struct arena *a)
{
	if (drop_is(inquiry, &q->drop, "NO_SOCKET") && !q->is_answer_dropped)
		buf_add_text(note, ": nothing listens there");
	else if (q->drop.time && !drop_is(inquiry, &q->drop, "NO_SOCKET"))
		buf_printf(note, ": the %s is %s %s", q->is_answer_dropped ? "answer" : "query",
			   q->drop.reason == DROP_HELD_FOR_NEIGHBOUR ? "held" : "dropped",
			   inquiry_explain_drop(inquiry, a, &q->drop, q->flow.netns).text);
	else if (q->error)
		buf_printf(note, ": %s", strerror(q->error));
}

static bool is_same_server(const struct query *a, const struct query *b)
{
	return addresses_agree(a->flow.remote, b->flow.remote);
}

/* Once for each server that has left queries unanswered. */
static void note_silence(struct buf *note, const struct lookup *l, const struct query *first,
			 struct inquiry *inquiry, struct arena *a)
{
	const struct query *telling = first;
	unsigned ignored = 0, all = 0;
	bool is_one_type = true;

	vec_each(each, &l->queries) {
		const struct query *q = *each;

		if (!is_same_server(q, first))
			continue;
		all += q->sends;
		if (q->sends == q->is_answered)
			continue;
		if (!ignored && q != first)
			return;
		ignored += q->sends - q->is_answered;
		is_one_type &= q->type == first->type;
		telling = q->drop.time || (q->error && !telling->drop.time) ? q : telling;
	}
	start_note(note);
	buf_printf(note, "%s left %u of %u ", server_of(a, first), ignored, all);
	buf_add_text(note, all == 1 ? "query unanswered" : "queries unanswered");
	if (is_one_type && ignored < all) {
		buf_add_text(note, ", for ");
		dns_add_type(note, first->type);
	}
	note_fate(note, telling, inquiry, a);
}

static void note_upstream(struct buf *note, const struct upstream *u, struct inquiry *inquiry,
			  struct arena *a)
{
	const struct query *q = &u->query;

	start_note(note);
	buf_printf(note, "%s asked %s", process_words(a, &u->stub), server_of(a, q));
	if (q->is_answered) {
		buf_printf(note, ", which took %s", time_words(a, q->ended - q->sent));
	} else {
		buf_add_text(note, ", which did not answer");
		note_fate(note, q, inquiry, a);
	}
}

/* A server that is merely outrun by another has cost nothing. */
static uint64_t cost_of(const struct query *q)
{
	uint64_t end = end_of(q);

	vec_each(next, &q->lookup->queries)
		if (!q->is_answered && !is_same_server(*next, q) && (*next)->type == q->type &&
		    (*next)->sent > q->sent)
			return MIN((*next)->sent, q->ended ?: UINT64_MAX) - q->sent;
	return end - q->sent;
}

struct lookup_summary summarise(const struct lookup *l, struct inquiry *inquiry, struct arena *a)
{
	const struct query *first = l->queries.at[0], *slowest = first;
	const struct upstream *u = &l->upstream;
	struct lookup_summary s = { first, l->name, types_of(a, l) };
	struct buf note = { 0 };

	note_walk(&note, l);
	vec_each(each, &l->queries) {
		const struct query *q = *each;

		s.queries += q->sends;
		s.ended = MAX(s.ended, end_of(q));
		s.decisive = weight(q) >= weight(s.decisive) ? q : s.decisive;
		slowest = cost_of(q) > cost_of(slowest) ? q : slowest;
		if (q->sends > q->is_answered)
			note_silence(&note, l, q, inquiry, a);
	}
	if (s.decisive->flow.protocol == IPPROTO_TCP) {
		start_note(&note);
		buf_add_text(&note, "over TCP");
	}
	if (u->stub.image.tgid)
		note_upstream(&note, u, inquiry, a);
	if (l->client_who.image.tgid) {
		start_note(&note);
		buf_printf(&note, "for %s", process_words(a, &l->client_who));
	}
	s.note = keep(a, &note);
	s.ns = s.ended - first->sent;
	s.server = server_of(a, s.decisive);
	s.result = result_of(a, s.decisive);
	if (u->stub.image.tgid &&
	    (!u->query.is_answered || u->query.ended - u->query.sent > cost_of(slowest) / 2))
		slowest = &u->query;
	s.slowest = server_of(a, slowest);

	/* Most names have no AAAA record. */
	bool is_harmless = (streq(s.result, "NODATA") && streq(s.type, "AAAA")) ||
			   (!s.decisive->ended && s.ns < NS_PER_SEC);

	s.flags = (query_has_succeeded(s.decisive) || is_harmless ? 0 : DNS_HAS_FAILED) |
		  (type_is_address(first->type) ? DNS_IS_ADDRESS : 0) |
		  (l->client_who.image.tgid || !l->wants_recursion ? DNS_IS_HOP : 0) |
		  (slowest->sends > slowest->is_answered ? DNS_WAS_IGNORED : 0);
	return s;
}
