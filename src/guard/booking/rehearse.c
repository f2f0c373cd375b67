/*
 * rehearse.c
 *	  What the chooser and the guard would make of a booking, without writing it.
 */
#include "postgres.h"

#include "guard/booking/booking.h"
#include "guard/change/baseline.h"
#include "guard/change/change.h"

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
has_same_key(const Rule *rule, const RowVersion *one, const RowVersion *other)
{
	return key_equal(rule_key(rule), one->values, other->values);
}

/* The loads that an edit adds and removes under one key. */
typedef struct Edit
{
	RowVersion versions[MAX_VERSIONS];
	int count;
} Edit;

static bool
would_fit(const Edit *edit, const KeyCheck *check, ReadView view, bool is_strict)
{
	KeyTimeline *kt;

	view.pins = check->pins;
	kt = key_timeline_create(check->rule, &view, check->versions.dimensions, check->key);
	kt->unwritten = edit->versions;
	kt->unwritten_count = edit->count;
	key_timeline_read_timeless(kt);
	key_timeline_read_span(kt, check->growth.hull);
	kt->timeline.lacks_baseline = is_strict;
	return key_check_judge(check, kt).verdict != VERDICT_FULL;
}

/* The guard allows an excess that this transaction has not made worse, which a snapshot alone cannot show. */
static bool
would_pass(const Edit *edit, const KeyCheck *check, ReadView view)
{
	if (check->growth.count == 0)
		return true;
	if (!view.in_flight)
	{
		if (would_fit(edit, check, view, true))
			return true;
		view.in_flight = view.as_committed = true;
	}
	return would_fit(edit, check, view, lacks_baseline(check->rule));
}

/* The elapsed part is a row of its own, and the edit's last version. */
static bool
would_pass_elapsed(const Edit *edit, const Rule *rule, const ReadView *view)
{
	const RowVersion *elapsed = &edit->versions[edit->count - 1];
	KeyCheck *check = key_check_of_load(rule, elapsed, NULL);

	if (would_pass(edit, check, *view))
		return true;
	history_set_aside(check, elapsed->span.end);
	return would_pass(edit, check, *view);
}

static bool
passes_rule(const Rehearsal *rehearsal, const Rule *rule, const Booking *elapsed, const ReadView *view)
{
	Edit edit = {.versions = {booking_version(rule, &rehearsal->booking, ROW_OWN_INSERT)}, .count = 1};
	const RowVersion *old = NULL;
	const KeyCheck *check;

	if (rehearsal->old != NULL)
	{
		edit.versions[1] = booking_version(rule, rehearsal->old, ROW_OWN_DELETE);
		old = has_same_key(rule, &edit.versions[0], &edit.versions[1]) ? &edit.versions[1] : NULL;
	}
	check = key_check_of_load(rule, &edit.versions[0], old);
	edit.count += old != NULL && rehearsal->removes_old;
	if (old == NULL || elapsed == NULL)
		return would_pass(&edit, check, *view);
	edit.versions[edit.count++] = booking_version(rule, elapsed, ROW_OWN_INSERT);
	return would_pass(&edit, check, *view) && would_pass_elapsed(&edit, rule, view);
}

bool
rehearse(Rehearsal *rehearsal, const ReadView *view)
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
	return complete_booking_unwritten(builtin, &rehearsal->booking, rehearsal->old, view) &&
		   block_fits(&builtin->instances, &rehearsal->booking, rehearsal->old) &&
		   passes_rule(rehearsal, &builtin->instances, splits ? &elapsed : NULL, view) &&
		   (!rehearsal->counts_quotas || passes_rule(rehearsal, &builtin->quotas, splits ? &elapsed : NULL, view));
}
