/*
 * quotas.h
 *	  Whether an owner's quotas would allow bookings that are not yet written.
 */
#ifndef RESCHED_QUOTAS_H
#define RESCHED_QUOTAS_H

#include "algo/timeline/verdict.h"
#include "placement/fit.h"
#include "tables/builtin/gauges.h"

/* What bookings with one window take. */
typedef struct Takings
{
	Resources unplaced; /* the demand of those that have no place yet, which is the least that they take */
	List *holders;
} Takings;

extern void fit_add_takings(const FitCheck *fit, Datum instance, Resources demand, Resources pins, Takings *takings);

/* These hold, or are NULL, if no owner's quotas count. */
extern bool fit_within_quotas(const FitCheck *fit, const Takings *takings, Span span, Assumption assume);
extern char *quota_in_the_way(const FitCheck *fit, const Takings *takings, Span span);

/* Would the first raise no gauge above what the second does? */
extern bool takings_are_within(const FitCheck *fit, const Takings *one, const Takings *other, Span span);

/* The most that they add at once to each gauge of a timeline that has been read for the span. */
extern Demand takings_on_gauges(const FitCheck *fit, const KeyTimeline *kt, const Takings *takings, Span span);

/* For asking about many places: how much more each gauge takes throughout a span. */
typedef struct QuotaRoom
{
	KeyTimeline *kt;
	Span span;
	Amount *left; /* by dimension */
	int count;
} QuotaRoom;

/* NULL if nothing caps what the owner takes then. */
extern QuotaRoom *quota_room_read(const FitCheck *fit, Span span, Assumption assume);
extern QuotaRoom *quota_room_copy(const QuotaRoom *room);

/* Has the fit check take only places that are within the room, unless that is NULL. */
extern void fit_cap(FitCheck *fit, QuotaRoom *room);

/* Out of the room that the fit check has. */
extern void quota_room_take(const FitCheck *fit, Datum instance, const Assignment *assignment);

#endif
