/* message.bpf.h - the size and the peer of sendto, sendmsg, recvfrom and recvmsg, and the text of a
 * write.
 *
 * All are read from the caller's memory. For a call that receives, they are valid only after it has
 * succeeded. */
#pragma once

#include "hook/call.bpf.h"
#include "hook/netlink.bpf.h"
#include "provider/syscall/syscall.h"

#define MAX_IOVECS 1024
#define TEXT_BYTES 2048
#define TEXT_IOVECS 32
#define SOCKADDR_IN_SIZE 16
#define SOCKADDR_IN6_SIZE 24 /* without its scope */

/* The members of struct msghdr, each in a word of the caller's size. */
enum {
	MSG_NAME,
	MSG_NAMELEN,
	MSG_IOV,
	MSG_IOVLEN
};

/* The start of struct sockaddr_in or sockaddr_in6. */
struct peer {
	__u16 family;
	__be16 port;
	__u32 four, six[4];
};

DW_INLINE bool call_is(struct dw_fire *fire, enum call_decoder decoder)
{
	return dw_call_decoder(call_payload(fire)->call) == decoder;
}

DW_INLINE bool has_msghdr(struct dw_fire *fire)
{
	return call_is(fire, DECODE_SENDMSG) || call_is(fire, DECODE_RECVMSG);
}

/* Word `index` of an array in the caller's memory, or -1. */
DW_ROUTINE long message_word(__u64 array, __u64 index, __u64 call)
{
	__u64 value = 0, size = call & DW_CALL_COMPAT ? 4 : 8;

	return bpf_probe_read_user(&value, size, (void *)(array + index * size)) ? -1 : (long)value;
}

struct iovec_sum {
	__u64 array, call;
	long total;
};

DW_CALLBACK long iovec_step(__u32 i, struct iovec_sum *s)
{
	long length = message_word(s->array, 2 * i + 1, s->call);

	s->total = (s->total + length) | length >> 63;
	return length < 0;
}

/* What was asked for at an entry, and what was moved at a return; -1 if that is not known. */
DW_ROUTINE long message_bytes(struct dw_fire *fire)
{
	if (!fire)
		return -1;

	__u64 call = call_payload(fire)->call;

	if (!has_msghdr(fire) && !call_is(fire, DECODE_SENDTO) && !call_is(fire, DECODE_RECVFROM))
		return -1;
	if (call & DW_CALL_RETURNED)
		return call_payload(fire)->result;
	if (!has_msghdr(fire))
		return dw_call_arg(fire, 2);

	__u64 header = dw_call_arg(fire, 1), count = message_word(header, MSG_IOVLEN, call);
	/* dw_read64(0) is a zero that the verifier does not know. It would track a constant through
	 * every step of the loop. */
	struct iovec_sum s = { message_word(header, MSG_IOV, call), call, dw_read64(0) };

	if (count > MAX_IOVECS)
		return -1;
	bpf_loop(count, iovec_step, &s, 0);
	return s.total;
}

/* Leaves the family 0 if the call names no peer. */
DW_ROUTINE long message_peer(struct dw_fire *fire, struct peer *p)
{
	if (!fire || !p)
		return 0;

	__u64 call = call_payload(fire)->call, name = dw_call_arg(fire, 4);
	bool has_received = call & DW_CALL_RETURNED && call_payload(fire)->result >= 0;
	__u32 length = 0;

	if (call_is(fire, DECODE_SENDTO)) {
		length = dw_call_arg(fire, 5);
	} else if (call_is(fire, DECODE_RECVFROM) && has_received) {
		bpf_probe_read_user(&length, sizeof(length), (void *)dw_call_arg(fire, 5));
	} else if (call_is(fire, DECODE_SENDMSG) ||
		   (call_is(fire, DECODE_RECVMSG) && has_received)) {
		name = message_word(dw_call_arg(fire, 1), MSG_NAME, call);
		length = message_word(dw_call_arg(fire, 1), MSG_NAMELEN, call);
	}
	if (length >= sizeof(p->family))
		bpf_probe_read_user(p, dw_at_most(length, sizeof(*p)), (void *)name);
	if ((p->family == DW_AF_INET && length < SOCKADDR_IN_SIZE) ||
	    (p->family == DW_AF_INET6 && length < SOCKADDR_IN6_SIZE))
		p->family = 0;
	return 0;
}

DW_ROUTINE long message_family(struct dw_fire *fire)
{
	struct peer p = {};

	message_peer(fire, &p);
	return p.family;
}

DW_ROUTINE long message_port(struct dw_fire *fire)
{
	struct peer p = {};

	message_peer(fire, &p);
	return p.family == DW_AF_INET || p.family == DW_AF_INET6 ? bpf_ntohs(p.port) : 0;
}

DW_ROUTINE long message_address(struct dw_fire *fire, struct dw_str *out)
{
	struct peer p = {};

	message_peer(fire, &p);
	return dw_inet_ntop(out, p.family == DW_AF_INET ? dw_address(&p.four) : dw_address(p.six),
			    p.family);
}

/* At the return of a send to netlink, the errno in the kernel's reply; else 0. */
DW_ROUTINE long message_error(struct dw_fire *fire)
{
	if (!fire || !dw_call_in(call_payload(fire)->call, CALL_SENDS))
		return 0;
	return fire->error ? 0 : netlink_error(dw_call_arg(fire, 0));
}

struct text_source {
	struct dw_str *out; /* work[0] is its length so far, and work[1] what that may come to */
	__u64 array, call;
};

DW_CALLBACK long text_step(__u32 i, struct text_source *s)
{
	struct dw_str *out = s->out;
	__u64 from = message_word(s->array, 2 * i, s->call), room = out->work[1] - out->work[0];
	__u64 size = message_word(s->array, 2 * i + 1, s->call);

	size = dw_at_most(size < room ? size : room, TEXT_BYTES);
	if (bpf_probe_read_user(out->b + dw_at_most(out->work[0], TEXT_BYTES), size, (void *)from))
		return 1;
	out->work[0] += size;
	return size == room;
}

/* At the return of a call that writes, the first bytes of what it wrote; else "". */
DW_ROUTINE long message_text(struct dw_fire *fire, struct dw_str *out, __u64 most)
{
	if (!fire || !out)
		return -1;

	long written = call_payload(fire)->result;
	struct text_source s = { out, dw_call_arg(fire, 1), call_payload(fire)->call };

	out->work[0] = 0;
	out->work[1] = written < 0 ? 0 : (__u64)written < most ? written : most;
	if (call_is(fire, DECODE_WRITE))
		return dw_copyinstr(out, s.array, (long)out->work[1]) < 0 ? dw_add(out, 0, "") : 0;
	if (call_is(fire, DECODE_WRITEV))
		bpf_loop(TEXT_IOVECS, text_step, &s, 0);
	out->b[dw_at_most(out->work[0], TEXT_BYTES)] = '\0';
	return 0;
}

#define MESSAGE_ROUTINES                                                                           \
	DW_KEEP(message_address)                                                                   \
	DW_KEEP(message_bytes)                                                                     \
	DW_KEEP(message_error)                                                                     \
	DW_KEEP(message_family)                                                                    \
	DW_KEEP(message_port)                                                                      \
	DW_KEEP(message_text)
