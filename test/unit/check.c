/*
 * check.c
 *	  The harness of the CPU's unit tests.
 */
#include "check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* A property that fails usually fails thousands of times. */
#define MAX_REPORTS_PER_TEST 10

#define INT128_TEXT_SIZE 41

static int tests_run;
static int tests_failed;
static long checks_made;
static long checks_failed;

static uint64_t random_state;

static void **blocks;
static size_t block_count;
static size_t block_room;

void
check_run(void (*test)(void), const char *name)
{
	bool passed;

	checks_made = checks_failed = 0;
	random_seed(0);
	test();
	passed = checks_made > 0 && checks_failed == 0;
	if (checks_made == 0)
		fprintf(stderr, "# %s checks nothing\n", name);
	tests_failed += !passed;
	printf("%s %d - %s\n", passed ? "ok" : "not ok", ++tests_run, name);
	fflush(stdout);
	checks_failed = 0;
}

int
check_done(void)
{
	printf("1..%d\n", tests_run);
	return tests_run > 0 && tests_failed == 0 && checks_failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

bool
check_that(bool holds, const char *file, int line, const char *format, ...)
{
	va_list arguments;

	checks_made++;
	if (holds || ++checks_failed > MAX_REPORTS_PER_TEST)
		return holds;
	fprintf(stderr, "# %s:%d: failed: ", file, line);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	return false;
}

static const char *
int128_text(__int128 value, char buffer[INT128_TEXT_SIZE])
{
	char *text = buffer + INT128_TEXT_SIZE;
	bool negative = value < 0;

	*--text = '\0';
	do
	{
		*--text = (char) ('0' + abs((int) (value % 10)));
		value /= 10;
	} while (value != 0);
	if (negative)
		*--text = '-';
	return text;
}

bool
check_int(__int128 actual, __int128 expected, const char *file, int line, const char *what)
{
	char left[INT128_TEXT_SIZE];
	char right[INT128_TEXT_SIZE];

	if (actual == expected)
		return check_that(true, file, line, "%s", what);
	return check_that(
		false, file, line, "%s is %s, not %s", what, int128_text(actual, left), int128_text(expected, right));
}

bool
check_str(const char *actual, const char *expected, const char *file, int line, const char *what)
{
	bool same = actual && expected ? strcmp(actual, expected) == 0 : actual == expected;

	return check_that(
		same, file, line, "%s is \"%s\", not \"%s\"", what, actual ? actual : "(null)", expected ? expected : "(null)");
}

static void *
must_realloc(void *block, size_t size)
{
	block = realloc(block, size > 0 ? size : 1);
	if (block == NULL)
		abort();
	return block;
}

/* The blocks are listed apart, since a header in front of each would hide underruns from ASan. */
static void *
resize(void *block, size_t size)
{
	size_t i = block_count;

	if (block == NULL)
	{
		if (block_count == block_room)
		{
			block_room = block_room * 2 + 64;
			blocks = must_realloc(blocks, block_room * sizeof(void *));
		}
		return blocks[block_count++] = must_realloc(NULL, size);
	}
	while (i-- > 0)
	{
		if (blocks[i] == block)
			return blocks[i] = must_realloc(block, size);
	}
	fputs("# resized a block that test_env did not give out\n", stderr);
	abort();
}

static void
never_cancel(void)
{
}

const Allocator test_allocator = {.resize = resize, .check_cancel = never_cancel};

__attribute__((destructor)) void
test_allocator_reset(void)
{
	while (block_count > 0)
		free(blocks[--block_count]);
	free(blocks);
	blocks = NULL;
	block_room = 0;
}

void
random_seed(uint64_t seed)
{
	const char *chosen = getenv("SEED");

	random_state = seed + (chosen ? strtoull(chosen, NULL, 10) << 32 : 0);
}

/* The SplitMix64 generator of Steele, Lea and Flood. */
uint64_t
random_next(void)
{
	uint64_t bits = random_state += 0x9E3779B97F4A7C15;

	bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
	bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
	return bits ^ (bits >> 31);
}

int64_t
random_below(int64_t limit)
{
	return (int64_t) (random_next() % (uint64_t) limit);
}

int64_t
random_between(int64_t least, int64_t most)
{
	return least + random_below(most - least + 1);
}
