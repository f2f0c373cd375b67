/*
 * check.h
 *	  The harness of the CPU's unit tests.  A test program prints TAP:
 *
 *		int
 *		main(void)
 *		{
 *			RUN(sums_are_exact);
 *			return check_done();
 *		}
 *
 * A failed check is reported and the test goes on.  Each check yields whether
 * it held, so that a loop can stop at its first failure.
 */
#ifndef RESCHED_TEST_CHECK_H
#define RESCHED_TEST_CHECK_H

#include <stdbool.h>
#include <stdint.h>

#include "algo/value/allocator.h"

#define CHECK(condition) check_that((condition), __FILE__, __LINE__, "%s", #condition)
#define CHECK_MSG(condition, ...) check_that((condition), __FILE__, __LINE__, __VA_ARGS__)
#define CHECK_INT(actual, expected) check_int((actual), (expected), __FILE__, __LINE__, #actual)
#define CHECK_STR(actual, expected) check_str((actual), (expected), __FILE__, __LINE__, #actual)

/* Runs a void function as one test, with the random generator freshly seeded.  A test that checks nothing fails. */
#define RUN(test) check_run(test, #test)

/* Ends the TAP output and gives main's result. */
extern int check_done(void);

/* Memory from malloc, so that ASan sees overruns.  It is all freed at exit, or sooner by test_allocator_reset. */
extern const Allocator test_allocator;
extern void test_allocator_reset(void);

/* The same numbers on every platform.  The environment variable SEED chooses another sequence. */
extern void random_seed(uint64_t seed);
extern uint64_t random_next(void);
extern int64_t random_below(int64_t limit);
extern int64_t random_between(int64_t least, int64_t most);

extern void check_run(void (*test)(void), const char *name);
extern bool check_that(bool holds, const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 4, 5)));
extern bool check_int(__int128 actual, __int128 expected, const char *file, int line, const char *what);
extern bool check_str(const char *actual, const char *expected, const char *file, int line, const char *what);

#endif
