/*
 * assign_instance.c
 *	  Whether a booking may be on the instance that it is written for.
 */
#include "postgres.h"

#include "guard/booking/assign_state.h"
#include "tables/builtin/fleet.h"
#include "tables/builtin/keepers.h"

bool
booking_grows(const Booking *booking, const Booking *old, Instant now)
{
	return !booking->has_demand ||
		   (booking->expiry > now &&
			(old->expiry <= now || !span_contains(old->span, booking->span) ||
			 !resources_within(booking->demand, old->demand) || booking->exclusive > old->exclusive));
}

static bool
loses_labels(Choice *choice, const Booking *old)
{
	const Datum *instance = &choice->booking->instance;

	if (choice->request.labels.isnull || key_equal(rule_key(choice->rule), instance, &old->instance) ||
		choice->booking->follows_rename || instance_has_labels(*instance, choice->request.labels.value))
		return false;
	choice->objection = (Objection){"The instance lacks a label that it was booked with.",
									"Choose another instance, or take \"labels\" out of its \"request\"."};
	return true;
}

/* Maintenance goes anywhere, and a booking that is there already may shrink or end. */
static bool
is_kept_from_owner(Choice *choice, const Booking *old, Instant now, const ReadView *view)
{
	const Booking *booking = choice->booking;
	const KeyShape *shape = rule_key(choice->rule);
	bool stays = old != NULL && (key_equal(shape, &booking->instance, &old->instance) || booking->follows_rename);

	if (booking->owner == (Datum) 0 || booking->state == STATE_BLOCKED || booking->expiry <= now)
		return false;
	if (stays && old->owner != (Datum) 0 && old->state != STATE_BLOCKED &&
		key_equal(shape, &booking->owner, &old->owner) && !booking_grows(booking, old, now))
		return false;
	if (view == NULL ? owner_may_take(booking->owner, booking->instance, !stays || booking->replaces_own)
					 : owner_may_have(view, booking->owner, booking->instance))
		return false;
	choice->objection =
		(Objection){psprintf("It is kept for other owners than \"%s\".", TextDatumGetCString(booking->owner)),
					"Choose another instance, or call resched.book() to have one chosen."};
	return true;
}

/* The labels are read once the name is locked. */
bool
instance_suits(Choice *choice, const Booking *old, Instant now, const ReadView *view)
{
	return !is_kept_from_owner(choice, old, now, view) && !loses_labels(choice, old);
}
