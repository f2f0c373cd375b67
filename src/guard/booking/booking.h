/*
 * booking.h
 *	  What happens to a row of resched.bookings, apart from its check.
 */
#ifndef RESCHED_BOOKING_H
#define RESCHED_BOOKING_H

#include "algo/timeline/verdict.h"
#include "tables/builtin/booking_row.h"

/* assign_devices.c */

/*
 * Returns whether it changed the booking.  "old" is the version that is being
 * replaced, at "old_tid"; both are NULL for an insert.  Lack of room is left
 * for the guard to refuse.
 */
extern bool complete_booking(const Builtin *builtin, Booking *booking, const Booking *old,
							 const ItemPointerData *old_tid);

/* The same for one that is not being written, by what the view shows as settled.  Returns false if it is refused. */
extern bool complete_booking_unwritten(const Builtin *builtin, Booking *booking, const Booking *old,
									   const ReadView *view);

/*
 * Pins that an update leaves as they were are chosen anew on another instance.  Those of these bookings are not, until
 * this is called with NIL.  The list is of pointers to ids.
 */
extern void trust_planned_pins(const List *ids);

/* The only models that the chooser may give a booking, whatever its row allows. */
typedef struct PlannedModels
{
	int64 id;
	Models models;
} PlannedModels;

/* They hold until this is called with NIL. */
extern void keep_to_planned_models(const List *planned);

/* What the writer of a booking left to the chooser, which would give it something else in another window. */
typedef struct Completion
{
	bool chose_pins;
	bool chose_demand;
} Completion;

/* Returns false unless it is the booking that was completed last, since no other is remembered. */
extern bool recall_completion(int64 id, Completion *completion);

/* authorize.c */

/* The present: what has elapsed before it is history. */
extern Instant history_end(void);

/* Lets the next update of one booking change its history, for a caller who writes that history back. */
extern void history_waive(int64 id);
extern void history_restore(void);

/* Is this such a caller's row, to be stored as it is? */
extern bool history_is_written_back(Span span);

/* block.c */

/* For a completed booking; any but a block fits.  "old" is the version that it replaces, or NULL. */
extern bool block_fits(const Rule *rule, const Booking *booking, const Booking *old);
extern void require_block_to_fit(const Rule *rule, const Booking *booking, const Booking *old);

/* cascade.c */

/* The rows that had the name have followed the instance that the command renamed. */
extern void cascade_end(const Rule *rule, const Datum *old_name, CommandId command);

/* Does a booking that changes its instance's name stay on that instance? */
extern bool booking_follows_rename(const Rule *rule, const Datum *from, const Datum *to);

/* Refuses a name that one instance has taken before its bookings have followed another. */
extern void require_settled_name(const Rule *rule, const Datum *name);

/* pinning.c */

struct Change;

/* Whatever it passes over is still counted against the GPUs; see algo/gpu/unpinned.h. */
extern void pin_upcoming_bookings(Datum instance);

/* Is it one of those updates, and has no trigger changed anything else that "desc" reads? */
extern bool is_pinning_change(const struct Change *change, const TableDesc *desc);

/* rehearse.c */

typedef struct Rehearsal
{
	Booking booking;	/* as it would be written; the chooser completes it */
	const Booking *old; /* that it would replace, or NULL.  The view must leave it out. */
	bool counts_quotas;

	/* Would taking the old version out free room?  Not if it is this transaction's own, or is replaced already. */
	bool removes_old;
} Rehearsal;

/* Would it be accepted, were what is in flight not there? */
extern bool rehearse(Rehearsal *rehearsal, const ReadView *view);

#endif
