/*
 * violations.h
 *	  Where a rule is broken, over all its keys.
 */
#ifndef RESCHED_VIOLATIONS_H
#define RESCHED_VIOLATIONS_H

#include "algo/timeline/excess.h"
#include "tables/read/key_timeline.h"

/* What it is given, and what it allocates, last only for the call. */
typedef void (*ViolationVisitor)(const KeyTimeline *kt, const Excess *excess, void *state);

extern void visit_violations(const Rule *rule, const ReadView *view, Span span, ViolationVisitor visit, void *state);

#endif
