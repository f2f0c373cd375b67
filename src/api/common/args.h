/*
 * args.h
 *	  Reading the arguments of SQL functions.
 *
 * Functions with optional arguments are not strict, so that a NULL where a
 * value is needed gets an error rather than a silent NULL.
 */
#ifndef RESCHED_API_COMMON_ARGS_H
#define RESCHED_API_COMMON_ARGS_H

#include "fmgr.h"

#include "tables/read/visibility.h"

/* Refuses NULL, calling the argument by the given name. */
extern Datum required_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* Unless it holds, refuses the arguments as an invalid parameter value. */
extern void require_valid(bool holds, const char *message, const char *hint);

/* NULL if the argument is. */
extern char *optional_text_argument(FunctionCallInfo fcinfo, int position);

static inline NullableDatum
optional_argument(FunctionCallInfo fcinfo, int position)
{
	return fcinfo->args[position];
}

/* NULL is false. */
extern bool flag_argument(FunctionCallInfo fcinfo, int position);

/* A tstzrange that is neither null nor empty. */
extern Span window_argument(FunctionCallInfo fcinfo, int position);

/* The same, except that NULL is from now on. */
extern Span future_argument(FunctionCallInfo fcinfo, int position, Instant now);

/* The same, except that an unbounded start is now too.  The result may be empty. */
extern Span within_argument(FunctionCallInfo fcinfo, int position, Instant now);

extern Duration duration_argument(FunctionCallInfo fcinfo, int position);

/* Refuses NULL, and bytes without a unit. */
extern Resources demand_argument(FunctionCallInfo fcinfo, int position);

/* At least 1, or 0 for NULL. */
extern int count_argument(FunctionCallInfo fcinfo, int position, const char *name);

/* Has the view leave out the bookings whose ids are in the array, if there is one. */
extern void ignore_argument(FunctionCallInfo fcinfo, int position, ReadView *view);

#endif
