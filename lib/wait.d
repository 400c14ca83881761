/* wait_kind, at the wait probes. */
inline int WAIT_EVENTS = 1;
inline int WAIT_ACCEPT = 2;
inline int WAIT_EVENTFD = 3;
inline int WAIT_TERMINAL = 4;
inline int WAIT_PIPE_READ = 5;
inline int WAIT_SOCKET = 6;
inline int WAIT_CLIENT = 7;
inline int WAIT_REPLY = 8;
inline int WAIT_CONNECT = 9;
inline int WAIT_PIPE_WRITE = 10;
inline int WAIT_SEND = 11;
inline int WAIT_FUSE = 12;
inline int WAIT_DISK = 13;
inline int WAIT_CHILD = 14;
inline int WAIT_THREAD = 15;
inline int WAIT_TIMER = 16;

inline string wait_kind_name[int kind] = {
	WAIT_EVENTS: "events",
	WAIT_ACCEPT: "accept",
	WAIT_EVENTFD: "eventfd",
	WAIT_TERMINAL: "terminal",
	WAIT_PIPE_READ: "pipe-read",
	WAIT_SOCKET: "socket",
	WAIT_CLIENT: "client",
	WAIT_REPLY: "reply",
	WAIT_CONNECT: "connect",
	WAIT_PIPE_WRITE: "pipe-write",
	WAIT_SEND: "send",
	WAIT_FUSE: "fuse",
	WAIT_DISK: "disk",
	WAIT_CHILD: "child",
	WAIT_THREAD: "thread",
	WAIT_TIMER: "timer",
	default: "",
};

/* wait_end, which is 0 for a wait that goes on. */
inline int WAIT_WOKEN = 1;
inline int WAIT_INTERRUPT = 2;
inline int WAIT_TIMEOUT = 3;
inline int WAIT_SIGNAL = 4;

inline string wait_end_name[int end] = {
	WAIT_WOKEN: "woken",
	WAIT_INTERRUPT: "interrupt",
	WAIT_TIMEOUT: "timeout",
	WAIT_SIGNAL: "signal",
	default: "",
};
