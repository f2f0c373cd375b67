/*
 * span_set.h
 *	  A set of instants, kept as spans.
 */
#ifndef RESCHED_ALGO_VALUE_SPAN_SET_H
#define RESCHED_ALGO_VALUE_SPAN_SET_H

#include "algo/value/allocator.h"
#include "algo/value/span.h"

typedef struct Spans
{
	Span *items; /* ascending, with gaps between them */
	int count;
	int room;
} Spans;

extern void spans_add(const Env *env, Spans *spans, Span span);
extern bool spans_contain(const Spans *spans, Span span);

#endif
