/*
 * span_set.h
 *	  A set of instants, kept as spans.
 */
#ifndef RESCHED_SPAN_SET_H
#define RESCHED_SPAN_SET_H

#include "algo/value/allocator.h"
#include "algo/value/span.h"

typedef struct SpanSet
{
	Span *items; /* ascending, with gaps between them */
	int count;
	int allocated;
} SpanSet;

extern void span_set_add(const Allocator *alloc, SpanSet *spans, Span span);
extern bool span_set_contains(const SpanSet *spans, Span span);

/* The parts of the span that are in the set, or else that are not. */
extern SpanSet span_set_clip(const Allocator *alloc, const SpanSet *spans, Span span, bool inside);

#endif
