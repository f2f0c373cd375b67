/*
 * rehearse.c
 *	  What the chooser and the guard would make of a booking, without writing it.
 */
#include "postgres.h"

#include "guard/booking/assign_devices.h"
#include "guard/booking/authorize.h"
#include "guard/booking/block.h"
#include "guard/booking/rehearse.h"
#include "guard/change/change.h"
#include "guard/change/history.h"
#include "guard/change/xact_state.h"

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
} Edit;

static bool
would_fit(const Edit *edit, const Subject *subject, Reading reading, bool lacks_baseline)
{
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
would_pass(const Edit *edit, const Subject *subject, Reading reading)
{
	if (subject->growth.count == 0)
		return true;
	if (!reading.in_flight)
	{
		if (would_fit(edit, subject, reading, true))
			return true;
		reading.in_flight = reading.as_committed = true;
	}
	return would_fit(edit, subject, reading, is_altered(subject->rule));
}

/* The elapsed part is a row of its own, and the edit's last version. */
static bool
would_pass_elapsed(const Edit *edit, const Rule *rule, const Reading *reading)
{
	const Version *elapsed = &edit->versions[edit->count - 1];
	Subject *subject = subject_of_load(rule, elapsed, NULL);

	if (would_pass(edit, subject, *reading))
		return true;
	history_set_aside(subject, elapsed->span.end);
	return would_pass(edit, subject, *reading);
}

static bool
passes_rule(const Rehearsal *rehearsal, const Rule *rule, const Booking *elapsed, const Reading *reading)
{
	Edit edit = {.versions = {booking_version(rule, &rehearsal->booking, STANDING_ADDED)}, .count = 1};
	const Version *old = NULL;
	const Subject *subject;

	if (rehearsal->old != NULL)
	{
		edit.versions[1] = booking_version(rule, rehearsal->old, STANDING_REMOVED);
		old = has_same_key(rule, &edit.versions[0], &edit.versions[1]) ? &edit.versions[1] : NULL;
	}
	subject = subject_of_load(rule, &edit.versions[0], old);
	edit.count += old != NULL && rehearsal->removes_old;
	if (old == NULL || elapsed == NULL)
		return would_pass(&edit, subject, *reading);
	edit.versions[edit.count++] = booking_version(rule, elapsed, STANDING_ADDED);
	return would_pass(&edit, subject, *reading) && would_pass_elapsed(&edit, rule, reading);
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
