/*
 * assign_state.h
 *	  The state of choosing one booking's devices, shared by the files assign_*.c.
 */
#ifndef RESCHED_ASSIGN_STATE_H
#define RESCHED_ASSIGN_STATE_H

#include "algo/fleet/demand.h"
#include "algo/gpu/repin.h"
#include "tables/builtin/booking_row.h"
#include "tables/builtin/stored_request.h"

/* Why a booking that the guard might accept must be refused: it would no longer be what was asked for. */
typedef struct Objection
{
	const char *detail; /* NULL if there is none */
	const char *hint;
} Objection;

typedef struct Choice
{
	const Rule *rule;
	Booking *booking;
	const Booking *old; /* NULL unless the pins are inherited from it */
	const ItemPointerData *old_tid;
	bool stays; /* on the same instance */
	bool begun; /* there, so that it must keep its devices */
	Resources gpu_pins;
	Resources cpu_pins;
	StoredRequest request;
	Objection objection;

	ReadView view;
	KeyTimeline *kt;
	Demand demand;
} Choice;

static inline bool
same_amount(const Choice *choice, const char *dimension)
{
	return resources_amount(choice->booking->demand, dimension) == resources_amount(choice->old->demand, dimension);
}

static inline bool
same_models(const Choice *choice)
{
	const Models *a = &choice->booking->models;
	const Models *b = &choice->old->models;

	for (int i = 0; a->count == b->count && i < a->count; i++)
		if (strcmp(a->names[i], b->names[i]) != 0)
			return false;
	return a->count == b->count;
}

static inline bool
asks_for_gpus(const Booking *booking)
{
	return resources_amount(booking->demand, "gpu") > 0 || resources_amount(booking->demand, "gpu_mem") > 0;
}

static inline bool
brings_gpus(const Choice *choice)
{
	return choice->old == NULL && pins_gpu_count(choice->gpu_pins) > 0;
}

static inline bool
pins_fit(const Choice *choice, Resources pins, const Headroom *room)
{
	return pins_shortfall(pins, choice->kt->timeline.dimensions, room) == NO_DIMENSION;
}

/* CPUs are chosen for a booking that had some, or was booked with some and lost them while it held no cpu. */
static inline bool
inherits_cpus(const Choice *choice)
{
	return choice->old != NULL &&
		   (choice->cpu_pins.size > 0 ||
			(choice->request.pin_cpus && (!choice->begun || resources_amount(choice->old->demand, "cpu") == 0)));
}

/* Does it hold anything that its old version did not, were they on one instance? */
extern bool booking_grows(const Booking *booking, const Booking *old, Instant now);

/* If not, the choice has its objection.  "old" may be NULL, and so is the view for a booking that is being written. */
extern bool instance_suits(Choice *choice, const Booking *old, Instant now, const ReadView *view);

/* Returns the pins of GPUs that the writer gave, with the memory that goes with them. */
extern Resources accept_brought_gpus(Choice *choice);

/* If either returns false, the pins are those that come nearest. */
extern bool assign_gpus(Choice *choice, const Headroom *room, Resources *pins);
extern bool assign_cpus(Choice *choice, const Headroom *room, Resources gpus, Resources *pins);

#endif
