/*
 * rehearse.c
 *	  What the chooser and the guard would make of a booking, without writing it.
 */
#include "postgres.h"

#include "guard/authority.h"
#include "guard/block.h"
#include "guard/change.h"
#include "guard/choose.h"
#include "guard/rehearse.h"
#include "guard/transaction.h"

/* The new version, the old one, and the elapsed part of one that is split. */
#define MAX_VERSIONS 3

/* reschedule() leaves the elapsed part of a running booking as it was, and resizes the rest. */
static bool
would_split(const Booking *booking, const Booking *old, Instant present)
{
	return old != NULL && old->state == STATE_CONFIRMED && old->span.start < present && present < old->span.end &&
		   booking->span.start <= present && present < booking->span.end && booking->has_demand &&
		   !resources_equal(booking->demand, old->demand);
}

static bool
has_same_key(const Rule *rule, const Version *one, const Version *other)
{
	return key_equal(rule_key(rule), one->values, other->values);
}

/* The loads that an edit adds and removes under one key. */
typedef struct Edit
{
	Version versions[MAX_VERSIONS];
	int count;
	const Subject *subject;
} Edit;

static bool
would_fit(const Edit *edit, Reading reading, bool lacks_baseline)
{
	const Subject *subject = edit->subject;
	Account *account;

	reading.pins = subject->pins;
	account = account_create(subject->rule, &reading, subject->versions.dimensions, subject->key);
	account->unwritten = edit->versions;
	account->unwritten_count = edit->count;
	account_read_devices(account);
	account_read_span(account, subject->growth.hull);
	account->timeline.lacks_baseline = lacks_baseline;
	return subject_judge(subject, account).verdict != VERDICT_FULL;
}

/* Where capacity is exceeded, the guard asks what the whole transaction has done there, which no snapshot tells. */
static bool
would_pass(const Edit *edit, Reading reading)
{
	if (!reading.in_flight)
	{
		if (would_fit(edit, reading, true))
			return true;
		reading.in_flight = reading.as_committed = true;
	}
	return would_fit(edit, reading, is_altered(edit->subject->rule));
}

static bool
passes_rule(const Rehearsal *rehearsal, const Rule *rule, const Booking *elapsed, const Reading *reading)
{
	Edit edit = {.versions = {booking_version(rule, &rehearsal->booking, STANDING_ADDED)}, .count = 1};
	const Version *old = NULL;

	if (rehearsal->old != NULL)
	{
		edit.versions[1] = booking_version(rule, rehearsal->old, STANDING_REMOVED);
		old = has_same_key(rule, &edit.versions[0], &edit.versions[1]) ? &edit.versions[1] : NULL;
	}
	edit.subject = subject_of_load(rule, &edit.versions[0], old);
	edit.count += old != NULL && rehearsal->removes_old;
	if (old != NULL && elapsed != NULL)
		edit.versions[edit.count++] = booking_version(rule, elapsed, STANDING_ADDED);
	return edit.subject->growth.count == 0 || would_pass(&edit, *reading);
}

bool
rehearse(Rehearsal *rehearsal, const Reading *reading)
{
	const Builtin *builtin = builtin_rules();
	Instant present = history_end();
	bool splits = would_split(&rehearsal->booking, rehearsal->old, present);
	Booking elapsed;

	if (splits)
	{
		elapsed = *rehearsal->old;
		elapsed.span.end = rehearsal->booking.span.start = present;
	}
	return complete_booking_unwritten(builtin, &rehearsal->booking, rehearsal->old, reading) &&
		   block_fits(&builtin->instances, &rehearsal->booking, rehearsal->old) &&
		   passes_rule(rehearsal, &builtin->instances, splits ? &elapsed : NULL, reading) &&
		   (!rehearsal->counts_quotas || passes_rule(rehearsal, &builtin->quotas, splits ? &elapsed : NULL, reading));
}
