/*
 * spans.h
 *	  A set of instants, kept as spans.
 */
#ifndef RESCHED_CORE_SPANS_H
#define RESCHED_CORE_SPANS_H

#include "core/env.h"
#include "core/span.h"

typedef struct Spans
{
	Span *items; /* ascending, with gaps between them */
	int count;
	int room;
} Spans;

extern void spans_add(const Env *env, Spans *spans, Span span);
extern bool spans_contain(const Spans *spans, Span span);

#endif
