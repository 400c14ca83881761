/* frames HOW - misses a file from inside known functions.
 *
 * Unlike `work` this is built as distributions build: position-independent, linked to the C
 * library, and without frame pointers. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline, used))
#define AREAS 2000

static volatile int calls; /* counted after each call, so that none becomes a jump */

FRAME void inner(void)
{
	open("/no/such/frame", O_RDONLY);
	calls++;
}

FRAME void outer(void)
{
	inner();
	calls++;
}

FRAME void handler(int number)
{
	outer();
	_exit(0);
}

FRAME _Noreturn void give_up(void)
{
	abort();
}

FRAME void *in_thread(void *nothing)
{
	outer();
	return nothing;
}

FRAME void descend(int levels)
{
	if (levels)
		descend(levels - 1);
	else
		outer();
	calls++;
}

/* Neighbours differ, so the kernel cannot merge them, and its tree grows several levels. */
static void map_many(void)
{
	for (int i = 0; i < AREAS; i++)
		if (mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			 0) == MAP_FAILED)
			exit(1);
}

/* Maps each copy of this program in the place of the last, and passes the address of its outer().
 */
static void swap(const char *const *copies)
{
	extern char __executable_start[]; /* NOLINT: the linker's name */
	size_t offset = (size_t)((char *)outer - __executable_start);
	char *place = NULL;

	for (; *copies; copies++) {
		place = mmap(place, offset + 1, PROT_READ | PROT_EXEC,
			     MAP_PRIVATE | (place ? MAP_FIXED : 0), open(*copies, O_RDONLY), 0);
		if (place == MAP_FAILED)
			exit(1);
		calls += place[offset];
		syscall(SYS_getpriority, place + offset);
	}
}

FRAME void doze(void)
{
	pause();
	calls++;
}

FRAME void *dozer(void *nothing)
{
	doze();
	calls++;
	return nothing;
}

/* Needs no relocation, so a copy of it runs anywhere. It keeps a frame pointer. */
FRAME void relay(void (*next)(void))
{
	next();
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
}

/* Acts as a JIT does: it names one place twice in its perf map, and then writes more code. */
static void compile(void)
{
	const size_t size = 64;
	char path[64], *code = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE | PROT_EXEC,
				    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, "w");

	if (code == MAP_FAILED || !map)
		exit(1);
	memcpy(code, (void *)relay, size);
	memcpy(code + size, (void *)relay, size);
	__builtin___clear_cache(code, code + 2 * size);
	fprintf(map, "%p %zx JS:~replaced /a.js:1:1\n", code, size);
	fprintf(map, "%p %zx JS:*first /a.js:7:3\n", code, size);
	fflush(map);
	for (char *at = code;; usleep(50000)) {
		((void (*)(void (*)(void)))at)(outer);
		if (at == code && access("more", F_OK) == 0) {
			fprintf(map, "%p %zx int a.Second.run(long)\n", at += size, size);
			fflush(map);
		}
	}
}

int main(int argc, char **argv)
{
	const char *how = argv[argc - 1];
	pthread_t thread;

	if (!strcmp(how, "abort")) {
		signal(SIGABRT, handler);
		give_up();
	} else if (!strcmp(how, "thread")) {
		map_many();
		pthread_create(&thread, NULL, in_thread, NULL);
		pthread_join(thread, NULL);
	} else if (!strcmp(how, "doze")) {
		pthread_create(&thread, NULL, dozer, NULL);
		puts("ready");
		fflush(stdout);
		pthread_join(thread, NULL);
	} else if (!strcmp(how, "compile")) {
		compile();
	} else if (!strcmp(how, "deep")) {
		descend(200);
	} else if (!strcmp(how, "address")) {
		syscall(SYS_getpriority, (char *)outer + 2);
	} else if (!strcmp(how, "swap")) {
		swap((const char *[]){ "one", "two", "one", NULL });
		map_many();
		swap((const char *[]){ "one", "one", "two", "one", "two", NULL });
	} else {
		do
			outer();
		while (!strcmp(how, "thrice") && calls < 6);
	}
	if (!strcmp(how, "stay")) {
		puts("ready");
		fflush(stdout);
		for (;;) {
			usleep(100000);
			outer();
		}
	}
	return 0;
}
