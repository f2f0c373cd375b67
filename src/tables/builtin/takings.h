/*
 * takings.h
 *	  What a booking takes from others, which is what its owner is charged.
 *
 * It is what the booking's instance would show as used if the booking were
 * alone on it, so quotas and usage() cannot disagree with the reports.
 */
#ifndef RESCHED_TAKINGS_H
#define RESCHED_TAKINGS_H

#include "tables/builtin/instance_rule.h"

/* The state of its instance in which a booking is measured. */
typedef enum Vantage
{
	VANTAGE_NOW,	   /* with this transaction's changes, and no others in flight */
	VANTAGE_BEFORE,	   /* without those: a booking that is removed pays for no more than it took */
	VANTAGE_IN_FLIGHT, /* with all: a booking in flight may come with changes to its instance */
	VANTAGE_COUNT
} Vantage;

/* A booking, written or not, as far as it bears on that. */
typedef struct Holder
{
	Datum instance;
	Span span;
	Resources demand;
	Resources pins;
	bool exclusive;
	Vantage vantage;
} Holder;

/* Keeps what it reads of each instance, in the memory context where it was made. */
typedef struct Meter Meter;

/*
 * Instances are read under the snapshot of the view that finds the bookings, or a rename could come between the
 * two.  If there is no such view, or it has no snapshot, they are read under a fresh one.
 */
extern Meter *meter_create(const Rule *rule, const ReadView *of_bookings);

/* Has it measured a booking that may take more or less as time passes? */
extern bool meter_depends_on_clock(const Meter *meter);

/* Can it take more than its demand? */
extern bool takes_beyond_demand(const Holder *holder);

/* Is another transaction changing its instance, as seen from its vantage? */
extern bool takings_are_unsettled(Meter *meter, const Holder *holder);

/* The booking's demand, with the gpu and gpu_mem that it takes on its GPUs. */
extern Resources takings_on_gpus(Meter *meter, const Holder *holder);

/* The gpu and gpu_mem that it takes on GPUs of these models, which must not change while the meter lasts. */
extern Resources takings_of_models(Meter *meter, const Holder *holder, const Models *models);

/* Visits what an exclusive booking takes beyond that, in each stretch of its instance's capacity. */
typedef void (*TakingsVisitor)(Span span, Resources more, void *state);

extern void takings_by_exclusion(Meter *meter, const Holder *holder, Resources on_gpus, TakingsVisitor visit,
								 void *state);

#endif
