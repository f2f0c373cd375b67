/*
 * args.h
 *	  Reading the arguments of SQL functions.
 *
 * Functions with optional arguments are not strict, so that a NULL where a
 * value is needed gets an error rather than a silent NULL.
 */
#ifndef RESCHED_ARGS_H
#define RESCHED_ARGS_H

#include "fmgr.h"

#include "placement/fit.h"
#include "tables/builtin/fleet.h"

/* An argument of the function that is running, with its nullness. */
#define ARG(position) (fcinfo->args[position])

/* Refuses NULL, calling the argument by the given name. */
extern Datum required_argument(NullableDatum arg, const char *name);

/* Unless it holds, refuses the arguments as an invalid parameter value. */
extern void require_valid(bool holds, const char *message, const char *hint);

/* NULL if the argument is. */
extern char *optional_text_argument(NullableDatum arg);

/* NULL is false. */
extern bool flag_argument(NullableDatum arg);

/* A tstzrange that is neither null nor empty. */
extern Span window_argument(NullableDatum arg);

/* The same, except that NULL is from now on. */
extern Span future_argument(NullableDatum arg, Instant now);

/* The same, except that an unbounded start is now too.  The result may be empty. */
extern Span within_argument(NullableDatum arg, Instant now);

extern Duration duration_argument(NullableDatum arg);

/* Refuses NULL, and bytes without a unit. */
extern Resources demand_argument(NullableDatum arg);

/* At least 1, or 0 for NULL. */
extern int count_argument(NullableDatum arg, const char *name);

/* Has the view leave out the bookings whose ids are in the array, if there is one. */
extern void ignore_argument(NullableDatum arg, ReadView *view);

/* The instance in the first argument, which the caller must be able to see. */
extern Datum instance_argument(FunctionCallInfo fcinfo, const ReadView *view);

/* The same for a function that writes, to which what its own statement has added exists too. */
extern Datum instance_to_write_argument(FunctionCallInfo fcinfo);

/* 0 for NULL.  Refuses a caller who may not learn about the owner's quotas. */
extern Datum owner_argument(NullableDatum arg, const ReadView *view);

#endif
