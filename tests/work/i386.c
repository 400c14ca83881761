/* A 32-bit program. It needs no C library, so no 32-bit one has to be installed. */
enum {
	EXIT = 1,
	OPEN = 5,
	SOCKETCALL = 102,
	STAT64 = 195,
	SOCKET = 1,
	CONNECT = 3
};

_Noreturn void start(void);

static long call(long number, long a, long b)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b) : "memory");
	return number;
}

_Noreturn void start(void)
{
	static const char address[] = "\1\0/no/socket32";
	static long unix_stream[] = { 1, 1, 0 }, to[3];

	call(OPEN, (long)"/no/open32", 0);
	call(STAT64, (long)"/no/stat32", 0);
	to[0] = call(SOCKETCALL, SOCKET, (long)unix_stream);
	to[1] = (long)address;
	to[2] = sizeof(address);
	call(SOCKETCALL, CONNECT, (long)to);
	for (;;)
		call(EXIT, 0, 0);
}
