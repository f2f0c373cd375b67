/*
 * stored_request.h
 *	  The options of book() and its kin, and the form in which a booking keeps them.
 */
#ifndef RESCHED_STORED_REQUEST_H
#define RESCHED_STORED_REQUEST_H

#include "fmgr.h"

#include "algo/gpu/gpu.h"

/* How an option is written into bookings.request.  One that is null, false or empty is left out. */
typedef enum OptionKind
{
	OPTION_TEXT,
	OPTION_TEXTS,
	OPTION_NAMES, /* even if empty */
	OPTION_DATES,
	OPTION_FLAG,
	OPTION_INTEGER,
	OPTION_INTERVAL,
	OPTION_JSONB,
	OPTION_DEMAND,
	OPTION_DEMANDS,
	OPTION_COLUMN /* not at all, since it has a column of its own */
} OptionKind;

/*
 * To add an option, add a row here and a parameter of that name to the SQL functions that take it.  It is then a member
 * of BookOptions, is stored with the booking, and is compared when a request key is retried.
 */
#define BOOK_OPTIONS(OPTION) \
	OPTION(demand, OPTION_DEMAND) \
	OPTION(demands, OPTION_DEMANDS) \
	OPTION(instance, OPTION_TEXT) \
	OPTION(cluster, OPTION_TEXT) \
	OPTION(labels, OPTION_JSONB) \
	OPTION(models, OPTION_TEXTS) \
	OPTION(replicas, OPTION_INTEGER) \
	OPTION(duration, OPTION_INTERVAL) \
	OPTION(exclusive, OPTION_FLAG) \
	OPTION(cards, OPTION_INTEGER) \
	OPTION(pin_cpus, OPTION_FLAG) \
	OPTION(policy, OPTION_TEXT) \
	OPTION(owner, OPTION_COLUMN) \
	OPTION(hold, OPTION_INTERVAL) \
	OPTION(request_key, OPTION_COLUMN) \
	OPTION(meta, OPTION_JSONB) \
	OPTION(columns, OPTION_JSONB) \
	OPTION(strategy, OPTION_TEXT) \
	OPTION(cluster_strategy, OPTION_TEXT) \
	OPTION(gpu_strategy, OPTION_TEXT) \
	OPTION(same, OPTION_NAMES) \
	OPTION(apart, OPTION_FLAG) \
	OPTION(flexible, OPTION_FLAG) \
	OPTION(preemptible, OPTION_FLAG) \
	OPTION(rule, OPTION_TEXT) \
	OPTION(time_zone, OPTION_TEXT) \
	OPTION(skip_clashes, OPTION_FLAG) \
	OPTION(skip_dates, OPTION_DATES)

#define OPTION_MEMBER(name, kind) NullableDatum name;

/* Null where the function that was called has no such parameter. */
typedef struct BookOptions
{
	BOOK_OPTIONS(OPTION_MEMBER)
} BookOptions;

/* Finds the options by the names of the function's parameters. */
extern BookOptions book_options_of(FunctionCallInfo fcinfo);

/* The keys that record the settings in force rather than an argument.  A retry may differ in them. */
#define REQUEST_GPU_BIND "gpu_bind"
#define REQUEST_AFFINITY_REQUIRED "gpu_affinity_required"

/* How the place of a group's member depends on those of the others. */
typedef struct Ties
{
	Datum same; /* text[], or 0 */
	bool apart;
	bool together; /* on one instance */
} Ties;

static inline bool
ties_bind(const Ties *ties)
{
	return ties->same != (Datum) 0 || ties->apart || ties->together;
}

/* What must hold wherever the booking goes later.  All zeros, with null labels, if book() did not make it. */
typedef struct StoredRequest
{
	NullableDatum labels;
	bool keeps_instance; /* it was named */
	bool keeps_cluster;
	bool keeps_model; /* it works in step with other members */
	Ties ties;
	int gpus;
	bool pin_cpus;
	const char *policy;
	const char *strategy;
	const char *gpu_strategy;
	Affinity affinity;
} StoredRequest;

/* The same jsonb however the options were spelt, and in any time zone.  "gpu_bind" is NULL unless it must be kept. */
extern Datum stored_request_write(const BookOptions *options, Span window, const char *gpu_bind,
								  bool affinity_required);

/* Anyone who may write the row can write the column, so a value of the wrong type counts as absent. */
extern StoredRequest stored_request_read(NullableDatum cell);

#endif
