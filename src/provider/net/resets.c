/* A reset is told once: by the end that gets it, or else by the one that sent it. */
#include "provider/net/watch.h"

#include <errno.h>
#include <sys/wait.h>

static const struct {
	const char *cause, *text;
} endings[] = {
	[ENDING_CLOSED] = { "late-data", "had closed the connection before this data came" },
	[ENDING_ABORTED] = { "abort", "aborted the connection" },
	[ENDING_DESTROYED] = { "abort", "destroyed the socket from outside" },
	[ENDING_UNREAD] = { "unread-data", "closed the connection" },
	[ENDING_UNACCEPTED] = { "unaccepted", "closed its listener before it had accepted this" },
	[ENDING_LATE_DATA] = { "late-data", "had closed the connection before this data came" },
	[ENDING_TIMEOUT] = { "timeout", "gave the connection up after a timeout" },
	[ENDING_NO_MEMORY] = { "no-memory", "lost the connection for lack of TCP memory" },
	[ENDING_BAD_PACKET] = { "bad-packet", "got a packet that did not fit the connection" },
};

static void say_ending(struct net_watch *w, struct trouble *t, const struct ending *e)
{
	bool has_died = e->is_exiting && WIFSIGNALED(e->status);
	const char *signal = has_died ? sigabbrev_np(WTERMSIG(e->status)) : NULL;

	t->cause = has_died ? "died" : endings[e->kind].cause;
	t->flags |= NET_IS_LOCAL;
	trouble_say(t, "sent by %s, which ", process_words(&w->words, &e->owner));
	if (has_died && signal)
		trouble_say(t, "died of SIG%s", signal);
	else if (has_died)
		trouble_say(t, "died of signal %d", WTERMSIG(e->status));
	else if (e->is_exiting && e->kind != ENDING_ABORTED)
		trouble_say(t, "exited with status %d", WEXITSTATUS(e->status));
	else
		trouble_say(t, "%s", endings[e->kind].text);
	if (e->kind == ENDING_UNREAD)
		trouble_say(t, ", leaving %u %s unread", e->unread,
			    e->unread == 1 ? "byte" : "bytes");
	else if (e->is_exiting && e->kind == ENDING_UNACCEPTED)
		trouble_say(t, " before it had accepted this connection");
}

/* NAT may change one of the ports. */
static bool is_from_peer(const struct sighting *s)
{
	return s->ending.kind && s->ending.kind < ARRAY_SIZE(endings) &&
	       (s->ending.lport == s->flow.rport || s->ending.rport == s->flow.lport);
}

static void forget_sender(struct net_watch *w, const struct ending *e)
{
	struct sighting *all = (struct sighting *)w->resets.data;

	for (size_t i = w->resets.length / sizeof(*all); i-- > 0;) {
		if (all[i].kind == SEEN_RESET_SENT && all[i].ending.number == e->number) {
			all[i].kind = SEEN_RESET_RECEIVED;
			return;
		}
	}
}

void reset_take(struct net_watch *w, const struct sighting *s)
{
	struct trouble t;

	if (s->kind == SEEN_RESET_SENT) {
		buf_add(&w->resets, s, sizeof(*s));
		return;
	}
	trouble_begin(w, &t, NET_RESET, s);
	t.flags |= NET_HAS_FAILED | (s->tcp.awaits_reply ? NET_WAS_WAITING : 0);
	if (is_from_peer(s)) {
		forget_sender(w, &s->ending);
		t.peer = s->ending.owner;
		t.flags |= NET_PEER_CAUSES;
		say_ending(w, &t, &s->ending);
	} else if (drop_is(&w->inquiry, &s->drop, "NETFILTER_DROP")) {
		struct drop_words words =
			inquiry_explain_drop(&w->inquiry, &w->words, &s->drop, s->flow.netns);

		t.cause = words.cause;
		t.flags |= NET_IS_LOCAL;
		trouble_say(&t, "sent %s", words.text);
	} else if (s->error == EPIPE) {
		t.cause = "late-data";
		trouble_say(&t, "sent by the peer, which %s", endings[ENDING_CLOSED].text);
	} else if (drop_is(&w->inquiry, &s->drop, "NO_SOCKET")) {
		t.cause = "no-connection";
		trouble_say(&t, "sent by the kernel%s, which has no such connection",
			    netns_words(&w->words, s->drop.flow.netns, s->flow.netns));
	} else {
		trouble_say(&t, "sent by the peer or by something on the way, for a reason that is "
				"unknown here");
	}
	trouble_tell(w, &t, s);
}

void resets_tell(struct net_watch *w, uint64_t before)
{
	size_t done = 0;

	each_sighting(s, &w->resets)
	{
		struct trouble t;

		if (s->header.time >= before)
			break;
		done += sizeof(*s);
		if (s->kind != SEEN_RESET_SENT || !s->ending.kind) {
			flood_follow(w, NULL, s);
			continue;
		}
		trouble_begin(w, &t, NET_RESET, s);
		t.error = 0;
		t.flags |= NET_ACTOR_CAUSES;
		say_ending(w, &t, &s->ending);
		trouble_tell(w, &t, s);
	}
	if (done)
		memmove(w->resets.data, w->resets.data + done, w->resets.length - done);
	w->resets.length -= done;
}
