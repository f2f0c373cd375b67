/*
 * report.h
 *	  What the reports on instances have in common: a window, and a timeline for each.
 */
#ifndef RESCHED_REPORT_H
#define RESCHED_REPORT_H

#include "fmgr.h"

#include "tables/read/key_timeline.h"

/* Refuses a window without a start or an end. */
extern Span report_window(FunctionCallInfo fcinfo, int position);

typedef void (*ReportVisitor)(const KeyTimeline *kt, void *state);

/*
 * Visits, in order of name, the instances chosen by the argument "cluster" and
 * the instance that follows it.  What the visitor allocates is freed after it.
 */
extern void report_on_fleet(FunctionCallInfo fcinfo, int cluster, Span span, ReportVisitor visit, void *state);

#endif
