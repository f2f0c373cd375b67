/*
 * spec_args.h
 *	  The arguments that describe a booking, for the functions that ask about one.
 */
#ifndef RESCHED_API_COMMON_SPEC_ARGS_H
#define RESCHED_API_COMMON_SPEC_ARGS_H

#include "api/common/args.h"
#include "placement/fit.h"
#include "tables/builtin/fleet.h"

/* The instance in the first argument, which the caller must be able to see. */
extern Datum instance_argument(FunctionCallInfo fcinfo, const ReadView *view);

/* The same for a function that writes, to which what its own statement has added exists too. */
extern Datum instance_to_write_argument(FunctionCallInfo fcinfo);

/* 0 for NULL.  Refuses a caller who may not learn about the owner's quotas. */
extern Datum owner_argument(FunctionCallInfo fcinfo, int position, const ReadView *view);

#endif
