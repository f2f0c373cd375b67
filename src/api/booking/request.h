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

typedef enum OrderOption
{
	ORDER_DURING,
	ORDER_DEMAND,
	ORDER_DEMANDS,
	ORDER_INSTANCE,
	ORDER_CLUSTER,
	ORDER_LABELS,
	ORDER_MODELS,
	ORDER_REPLICAS,
	ORDER_DURATION,
	ORDER_EXCLUSIVE,
	ORDER_CARDS,
	ORDER_PIN_CPUS,
	ORDER_POLICY,
	ORDER_OWNER,
	ORDER_HOLD,
	ORDER_REQUEST_KEY,
	ORDER_META,
	ORDER_COLUMNS,
	ORDER_STRATEGY,
	ORDER_CLUSTER_STRATEGY,
	ORDER_GPU_STRATEGY,
	ORDER_RULE,
	ORDER_TIME_ZONE,
	ORDER_SKIP_CLASHES,
	ORDER_OPTION_COUNT
} OrderOption;

typedef struct Order
{
	FunctionCallInfo options; /* by OrderOption; null where the function has none such */
	Span given;				  /* the window as it was passed */
	Span span;
	Job job;
	FleetFilter filter;
	Datum owner;
} Order;

static inline NullableDatum
order_option(const Order *order, OrderOption option)
{
	return order->options->args[option];
}

/* Refuses whatever is wrong with the arguments themselves. */
extern Order order_from_call(FunctionCallInfo fcinfo);

/* The arguments as jsonb, the same however they were spelt and whatever the time zone; see
 * tables/builtin/stored_request.h. */
extern Datum order_request(const Order *order);

#endif
