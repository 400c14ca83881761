/* A 32-bit program. It needs no C library, so no 32-bit one has to be installed. */
enum {
	EXIT = 1,
	OPEN = 5,
	UMASK = 60,
	SOCKETCALL = 102,
	STAT64 = 195,
#ifdef __arm__
	SOCKET = 281,
	CONNECT = 283,
	SEND = 289,
	SENDTO = 290,
	SENDMSG = 296
#else
	SOCKET = 1,
	CONNECT = 3,
	SEND = 9,
	SENDTO = 11,
	SENDMSG = 16
#endif
};

_Noreturn void start(void);

#ifdef __arm__
static long socket_call(long number, const long args[static 6])
{
	register long r0 __asm__("r0") = args[0], r1 __asm__("r1") = args[1];
	register long r2 __asm__("r2") = args[2], r3 __asm__("r3") = args[3];
	register long r4 __asm__("r4") = args[4], r5 __asm__("r5") = args[5];
	register long r7 __asm__("r7") = number;

	__asm__ volatile("svc 0"
			 : "+r"(r0)
			 : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r7)
			 : "memory");
	return r0;
}

/* Arm makes the calls on sockets like any other. */
static long call(long number, long a, long b)
{
	return socket_call(number, (long[6]){ a, b });
}
#else
static long call(long number, long a, long b)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b) : "memory");
	return number;
}

static long socket_call(long number, const long args[static 6])
{
	return call(SOCKETCALL, number, (long)args);
}
#endif

/* The socket is not connected, so nothing leaves. send(2) must not be given sendto's peer. */
static void send_in_vain(long fd)
{
	static const char peer[16] = { 2, 0, 0, 9, 127, 0, 0, 1 };
	long to[] = { fd, (long)peer, 13, 0, (long)peer, sizeof(peer) };
	long parts[] = { (long)peer, 5, (long)peer, 7 };
	long header[] = { (long)peer, sizeof(peer), (long)parts, 2, 0, 0, 0 };

	socket_call(SEND, to);
	socket_call(SENDTO, to);
	socket_call(SENDMSG, (long[6]){ fd, (long)header });
}

_Noreturn void start(void)
{
	static const char address[] = "\1\0/no/socket32";
	static long unix_stream[6] = { 1, 1, 0 }, to[6];

	/* It cannot reach its arguments, so this umask tells it to crash. */
	if (call(UMASK, 0, 0) == 0707)
		*(volatile int *)0xf0000010 = 0;
	call(OPEN, (long)"/no/open32", 0);
	call(STAT64, (long)"/no/stat32", 0);
	to[0] = socket_call(SOCKET, unix_stream);
	to[1] = (long)address;
	to[2] = sizeof(address);
	socket_call(CONNECT, to);
	send_in_vain(to[0]);
	for (;;)
		call(EXIT, 0, 0);
}
