/*
 * choice.h
 *	  The state of choosing one booking's devices, shared by choose.c and choose_cores.c.
 */
#ifndef RESCHED_GUARD_CHOICE_H
#define RESCHED_GUARD_CHOICE_H

#include "core/repin.h"
#include "ledger/account.h"
#include "ledger/booking.h"

typedef struct Choice
{
	const Rule *rule;
	Booking *booking;
	const Booking *old; /* NULL unless the pins are inherited from it */
	const ItemPointerData *old_tid;
	bool stays; /* on the same instance */
	bool begun; /* there, so that it must keep its devices */
	Resources card_pins;
	Resources core_pins;

	Reading reading;
	Account *account;
	Ask ask;
} Choice;

static inline bool
same_amount(const Choice *choice, const char *dimension)
{
	return resources_amount(choice->booking->demand, dimension) == resources_amount(choice->old->demand, dimension);
}

static inline bool
pins_fit(const Choice *choice, Resources pins, const Room *room)
{
	return pins_shortfall(pins, choice->account->timeline.dimensions, room) == NO_DIMENSION;
}

static inline bool
inherits_cores(const Choice *choice)
{
	return choice->old != NULL && choice->core_pins.size > 0;
}

/* Cores are chosen only for a booking that had some.  If it returns false, the pins are those that come nearest. */
extern bool choose_cores_again(const Choice *choice, const Room *room, Resources cards, Resources *pins);

#endif
