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

static bool
passes_rule(const Rehearsal *rehearsal, const Rule *rule, const Booking *elapsed, Reading *reading)
{
	Version versions[MAX_VERSIONS] = {booking_version(rule, &rehearsal->booking, STANDING_ADDED)};
	int count = 1;
	const Version *old = NULL;
	const Subject *subject;
	Account *account;

	if (rehearsal->old != NULL)
	{
		versions[1] = booking_version(rule, rehearsal->old, STANDING_REMOVED);
		old = has_same_key(rule, &versions[0], &versions[1]) ? &versions[1] : NULL;
	}
	subject = subject_of_load(rule, &versions[0], old);
	if (subject->growth.count == 0)
		return true;
	count += old != NULL && rehearsal->removes_old;
	if (old != NULL && elapsed != NULL)
		versions[count++] = booking_version(rule, elapsed, STANDING_ADDED);

	reading->pins = subject->pins;
	account = account_create(rule, reading, subject->versions.dimensions, subject->key);
	account->unwritten = versions;
	account->unwritten_count = count;
	account_read_devices(account);
	account_read_span(account, subject->growth.hull);
	return subject_judge(subject, account).verdict != VERDICT_FULL;
}

bool
rehearse(Rehearsal *rehearsal, Reading *reading)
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
