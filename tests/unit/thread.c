/* Look-ups leave the thread that asks free to drain the rings. */
#include "unit/unit.h"

#include "system/subprocess.h"
#include "system/thread.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define ROUNDS 3

static atomic_int *rounds; /* shared with child processes */

static void count_round(void *asker)
{
	*rounds += gettid() == *(int *)asker;
}

/* It can end only if the thread that has asked runs its task meanwhile. */
static void await_rounds(void *tid)
{
	for (uint64_t end = now_ns() + 10 * NS_PER_SEC; *rounds < ROUNDS && now_ns() < end;)
		sched_yield();
	*(int *)tid = *rounds < ROUNDS ? 0 : gettid();
}

TEST(the_asking_thread_works_on_during_each_kind_of_look_up)
{
	int asker = gettid(), workers[3] = { 0 };

	rounds = mmap(NULL, sizeof(*rounds), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	thread_while_waiting(count_round, &asker);
	thread_run(await_rounds, &workers[0]);
	*rounds = 0;
	thread_run_timed(await_rounds, &workers[1], sizeof(int), 20000);
	*rounds = 0;
	subprocess_run(await_rounds, &workers[2], sizeof(int));
	thread_while_waiting(NULL, NULL);
	munmap(rounds, sizeof(*rounds));
	each_row(worker, workers)
		assert_true(*worker && *worker != asker);
}

static void await_end_of_pipe(void *fd)
{
	*(int *)fd = (int)read(*(int *)fd, &(char){ 0 }, 1);
}

TEST(a_look_up_that_blocks_is_abandoned_and_changes_nothing)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);

	int data = ends[0];

	assert_false(thread_run_timed(await_end_of_pipe, &data, sizeof(data), 10));
	close(ends[1]);
	assert_int_equal(data, ends[0]);
}
