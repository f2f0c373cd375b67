/*
 * fit.h
 *	  Whether, and on which devices, a booking would fit an instance.
 *
 * The questions, book() and the choice of GPUs in a plain INSERT all ask
 * here, so that they cannot disagree.
 */
#ifndef RESCHED_FIT_H
#define RESCHED_FIT_H

#include "algo/fleet/demand.h"
#include "placement/align.h"
#include "tables/builtin/booking_row.h"
#include "tables/builtin/takings.h"

/* A booking that is not yet written, apart from where and when. */
typedef struct BookingSpec
{
	Resources demand;
	bool whole; /* the demand is to be whatever the instance has */
	bool exclusive;
	Models models;
	int gpus; /* how many to spread over, or 0 */
	bool pin_cpus;
	const char *policy;

	/* Otherwise any GPUs that fit will do, as in a plain INSERT. */
	bool obeys_gpu_strategy;
	const char *gpu_strategy;
	Affinity affinity;

	Resources keep; /* the pins of a running booking, which may gain or lose devices but not change them */
	Datum owner;	/* whose quotas count, or 0 */
	bool preemptible;
	Instant held_until; /* or 0 */
} BookingSpec;

/* Packing is a hard problem, so all the searches of one request share so many steps. */
#define MAX_SEARCH_STEPS 100000

typedef struct Effort
{
	int steps_left;
	bool gave_up; /* has some search ended without an answer? */
} Effort;

struct Assignment;

typedef struct FitCheck
{
	const Builtin *builtin;
	ReadView *view;
	Dimensions *dimensions;
	BookingSpec spec;
	Demand demand;
	Effort *effort;

	/* Set by fit_cap().  The second gives the models of a quota that the place would exceed, or NULL. */
	struct QuotaRoom *quotas;
	const Models *(*exceeds)(const struct FitCheck *fit, Datum instance, const struct Assignment *assignment);
} FitCheck;

/* What one booking would get on one instance. */
typedef struct Assignment
{
	Resources demand;
	Resources pins;
	Headroom room;
	const GpuPick *picks;
	int pick_count;
	DeviceRank rank;
	const struct Candidate *candidate; /* the instance, once it has been chosen among others */
} Assignment;

/* Sets which pins the view takes in. */
extern FitCheck fit_begin(ReadView *view, const BookingSpec *spec);

/* Reads what a fit check needs of one instance. */
extern KeyTimeline *fit_read(const FitCheck *fit, Datum instance, Span span);

/* Would the instance take it?  Quotas play no part here. */
extern bool fit_place(const FitCheck *fit, KeyTimeline *kt, Span span, Assumption assume, Assignment *assignment);

/* As fit_place(), in a headroom from which other assignments may have been taken. */
extern bool fit_place_in(const FitCheck *fit, KeyTimeline *kt, Span span, const Headroom *room, Assignment *assignment);

extern DeviceRank worst_rank(const Assignment *assigned, int count);

/* Takes an assignment out of a headroom. */
extern void fit_take(const FitCheck *fit, const Assignment *assignment, Headroom *room);

/* No more copies than this fit in the headroom at once, and it is at most "most". */
extern int fit_bound(const FitCheck *fit, KeyTimeline *kt, const Headroom *room, int most);

/* An exclusive booking that names models needs such a GPU, even if it asks for none. */
extern bool lacks_model(bool exclusive, const Models *models, const KeyTimeline *kt);

/* All that the instance has throughout the span, counting only healthy GPUs. */
extern Resources whole_demand(const KeyTimeline *kt, Span span, Assumption assume);

/* Does the demand need GPUs of this instance?  Refuses one that cannot be spread over GPUs. */
extern bool needs_gpus(const Demand *demand, const KeyTimeline *kt);

/* Refuses a request that cannot be spread over GPUs. */
extern void report_gpu_status(const Demand *demand);

#endif
