/*
 * pack.h
 *	  Fitting several bookings on one instance, if there is any way.
 */
#ifndef RESCHED_PACK_H
#define RESCHED_PACK_H

#include "placement/fit.h"

/* Bookings for one window, which differ only in their demands. */
typedef struct Parts
{
	const FitCheck **items;
	int count;
} Parts;

/* Gives an assignment for each, in their order.  The headroom stays as it is. */
extern bool pack(Parts parts, KeyTimeline *kt, Span span, const Headroom *room, Assignment *assigned);

/* Charges a search's steps.  False if there are too few left. */
extern bool effort_spend(Effort *effort, int steps);

/* kinds.c */

extern uint64 gpu_kind(const FitCheck *fit, CpuPolicy policy, const Gpu *gpu, const Headroom *room);
extern uint64 cpu_kind(CpuPolicy policy, const CpuDevice *cpu, const Headroom *room);
extern uint64 instance_kind(const FitCheck *fit, const KeyTimeline *kt, const Headroom *room);

static inline bool
parts_are_equal(const FitCheck *one, const FitCheck *other)
{
	return one == other || resources_equal(one->spec.demand, other->spec.demand);
}

/* Their positions, largest first and with equal ones together. */
extern int *demands_by_size(const Resources *demands, int count);
extern int *parts_by_size(Parts parts);

/* copies.c */

/* How many copies fit in the headroom at once, up to "most". */
extern int count_copies(const FitCheck *fit, KeyTimeline *kt, Span span, const Headroom *room, int most);

/* The same without a search, so that it may be too few. */
extern int estimate_copies(const FitCheck *fit, KeyTimeline *kt, Span span, const Headroom *room, int most);

/* As pack(), for no more copies than count_copies() gives. */
extern bool pack_copies(const FitCheck *fit, int count, KeyTimeline *kt, Span span, const Headroom *room,
						Assignment *assigned);

#endif
