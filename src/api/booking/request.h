/*
 * request.h
 *	  The arguments of book() and its kin.
 *
 * They take different selections of one set of options, so the options are
 * found by their names in the function's declaration.
 */
#ifndef RESCHED_API_BOOKING_REQUEST_H
#define RESCHED_API_BOOKING_REQUEST_H

#include "placement/candidates.h"

typedef enum BookOption
{
	OPTION_DURING,
	OPTION_DEMAND,
	OPTION_DEMANDS,
	OPTION_INSTANCE,
	OPTION_CLUSTER,
	OPTION_LABELS,
	OPTION_MODELS,
	OPTION_REPLICAS,
	OPTION_DURATION,
	OPTION_EXCLUSIVE,
	OPTION_CARDS,
	OPTION_PIN_CPUS,
	OPTION_POLICY,
	OPTION_OWNER,
	OPTION_HOLD,
	OPTION_REQUEST_KEY,
	OPTION_META,
	OPTION_COLUMNS,
	OPTION_STRATEGY,
	OPTION_CLUSTER_STRATEGY,
	OPTION_GPU_STRATEGY,
	OPTION_RULE,
	OPTION_TIME_ZONE,
	OPTION_SKIP_CLASHES,
	OPTION_COUNT
} BookOption;

typedef struct BookCall
{
	FunctionCallInfo options; /* by BookOption; null where the function has none such */
	Span given;				  /* the window as it was passed */
	Span span;
	Request request;
	FleetFilter filter;
	Datum owner;
} BookCall;

static inline NullableDatum
book_option(const BookCall *call, BookOption option)
{
	return call->options->args[option];
}

/* Refuses whatever is wrong with the arguments themselves. */
extern BookCall book_call_read(FunctionCallInfo fcinfo);

/* The arguments as jsonb, the same however they were spelt and whatever the time zone; see
 * tables/builtin/stored_request.h. */
extern Datum stored_request_of(const BookCall *call);

#endif
