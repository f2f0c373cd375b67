/*
 * fuzz.h
 *	  What the libFuzzer targets share.
 */
#ifndef RESCHED_TEST_FUZZ_H
#define RESCHED_TEST_FUZZ_H

#include <stdio.h>
#include <stdlib.h>

#include "check.h"

#define REQUIRE(condition) \
	do \
	{ \
		if (!(condition)) \
		{ \
			fprintf(stderr, "%s:%d: %s does not hold\n", __FILE__, __LINE__, #condition); \
			abort(); \
		} \
	} while (0)

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A copy that lasts until test_allocator_reset. */
static inline char *
terminated(const uint8_t *data, size_t size)
{
	char *text = allocate_zeroed(&test_allocator, size + 1, 1);

	return size == 0 ? text : memcpy(text, data, size);
}

#endif
