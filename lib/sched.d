/* wake_cause, at sched:::wakeup. */
inline int WAKE_BY_TASK = 0;
inline int WAKE_BY_SOFTIRQ = 1;
inline int WAKE_BY_IRQ = 2;
inline int WAKE_BY_TIMER = 3;

/* sleep_hold, at scan:::asleep. */
inline int HOLD_NONE = 0;
inline int HOLD_FILE_LOCK = 1;
inline int HOLD_MUTEX = 2;
inline int HOLD_RWSEM = 3;
inline int HOLD_RWSEM_READERS = 4;
inline int HOLD_PI_LOCK = 5;
inline int HOLD_CHILD = 6;
inline int HOLD_USER_MUTEX = 7;

inline string hold_name[int hold] = {
	HOLD_FILE_LOCK: "file lock",
	HOLD_MUTEX: "kernel mutex",
	HOLD_RWSEM: "kernel rwsem",
	HOLD_RWSEM_READERS: "kernel rwsem",
	HOLD_PI_LOCK: "PI lock",
	HOLD_CHILD: "child",
	HOLD_USER_MUTEX: "pthread mutex",
	default: "",
};

/* sleep_file_type. */
inline int S_IFIFO = 0010000;
inline int S_IFCHR = 0020000;
inline int S_IFDIR = 0040000;
inline int S_IFBLK = 0060000;
inline int S_IFREG = 0100000;
inline int S_IFSOCK = 0140000;
