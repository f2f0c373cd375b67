/*
 * history.c
 *	  Keeping an excess in the past from blocking a change that only carries it along.
 *
 * A limit may be lowered below what past rows used.  Those rows are written
 * again when their key is renamed, when they move to another partition, and
 * when a running booking is split, and each of them then looks like new load.
 * So before a row is refused, we ask what its whole command did to the past.
 *
 * Nothing here excuses the present or the future, where the guard knows no
 * renames: a row that changes its key is checked like a new one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "guard/change/history.h"
#include "tables/read/renames.h"

/* The rows that one command wrote under a key, over the past of one of them. */
typedef struct Written
{
	const Subject *subject;
	const Datum *key;
	Span past;
	Reading reading;
	List *other_keys; /* under which it removed rows */
} Written;

static Selection
selection_of(const Written *written, const Datum *key)
{
	return (Selection){
		.key = key, .key_count = key == NULL ? 0 : written->subject->source->key.count, .span = written->past};
}

static void
post_any(const Source *source, const Version *version, void *account)
{
	source->post(source, version, account);
}

static void
post_removed(const Source *source, const Version *version, void *account)
{
	if (version->standing == STANDING_REMOVED)
		source->post(source, version, account);
}

static void
post_removed_committed(const Source *source, const Version *version, void *account)
{
	if (!TransactionIdIsCurrentTransactionId(version->xmin))
		post_removed(source, version, account);
}

static int
count_entries(const Timeline *timeline, Standing standing)
{
	int count = 0;

	for (int i = 0; i < timeline->entry_count; i++)
		count += timeline->entries[i].standing == standing;
	return count;
}

/*
 * What the command added under the key, and removed under it and under
 * "other_key", which may be NULL.  A row of this transaction's may have left a
 * key before its own check, which follows it only through a parent's rename.
 */
static const Timeline *
read_effect(const Written *written, const Datum *other_key)
{
	const Subject *subject = written->subject;
	Account *account = account_create(subject->rule, &written->reading, subject->versions.dimensions, written->key);
	Selection own = selection_of(written, written->key);
	Selection other = selection_of(written, other_key);

	scan_source(subject->source, &own, &written->reading, post_any, account);
	if (other_key != NULL)
		scan_source(subject->source,
					&other,
					&written->reading,
					subject->rule->parent != NULL ? post_removed : post_removed_committed,
					account);
	return &account->timeline;
}

/* A limit that replaces another adds no load, and is a lowering at worst. */
static bool
only_replaces(const Written *written, const Datum *other_key)
{
	const Timeline *effect = read_effect(written, other_key);

	return count_entries(effect, STANDING_REMOVED) > 0 && !timeline_gains_load(effect, written->past);
}

static void
note_other_key(const Source *source, const Version *version, void *state)
{
	Written *written = state;

	if (version->standing == STANDING_REMOVED && !key_equal(&source->key, version->values, written->key) &&
		(written->other_keys == NIL || !key_equal(&source->key, version->values, llast(written->other_keys))))
		written->other_keys = lappend(written->other_keys, key_copy(&source->key, version->values));
}

/* A row that moves to another partition fires as an insert, so its old version may be under any key. */
static void
find_other_keys(const Change *change, Written *written)
{
	const Source *source = written->subject->source;
	Selection all_keys = selection_of(written, NULL);
	Version old;

	if (change_version(change, source, STANDING_REMOVED, &old))
		note_other_key(source, &old, written);
	else if (source->is_partitioned)
		scan_source(source, &all_keys, &written->reading, note_other_key, written);
}

/* With a constant limit there is no parent row to rename.  Moving rows to a key that had none comes to the same. */
static bool
is_fresh_key_of_constant_limit(const Written *written)
{
	const Rule *rule = written->subject->rule;
	Reading reading;
	const Account *now;

	if (rule->bounds != NULL)
		return false;
	reading = reading_begin_in_flight();
	now = account_read(rule, &reading, written->subject->versions.dimensions, written->key, written->past);
	reading_end(&reading);

	/* The limit is an entry too. */
	return now->timeline.entry_count - count_entries(&now->timeline, STANDING_REMOVED) - 1 ==
		   count_entries(read_effect(written, NULL), STANDING_ADDED);
}

static bool
carries_past_along(const Change *change, const Subject *subject, Span past)
{
	Version new;
	Written written = {subject, new.values, past, reading_of_own_changes(change->command), NIL};
	bool is_fresh;
	ListCell *cell;

	written.reading.pins = subject->pins;
	if (!change_version(change, subject->source, STANDING_ADDED, &new))
		return false;
	if (only_replaces(&written, NULL))
		return true;
	find_other_keys(change, &written);
	is_fresh = written.other_keys != NIL && is_fresh_key_of_constant_limit(&written);
	foreach (cell, written.other_keys)
		if ((is_fresh || key_was_renamed(subject->rule, lfirst(cell), written.key)) &&
			only_replaces(&written, lfirst(cell)))
			return true;
	return false;
}

/* Past hours count against a budget that is still open, and so take room from all that is to come under it. */
void
history_set_aside(Subject *subject, Instant present)
{
	Span future = {present, INSTANT_MAX};

	subject->from = present;
	subject->growth = subject->rule->kind == RULE_QUOTA
						  ? growth_everywhere(subject->versions.env, future)
						  : growth_within(subject->versions.env, &subject->growth, future);
}

bool
history_excuse(Change *change)
{
	bool excused = false;
	ListCell *cell;

	foreach (cell, change->subjects)
	{
		Subject *subject = lfirst(cell);
		Instant present = rule_present(subject->rule, GetCurrentTimestamp());
		Span past = span_intersect(subject->growth.hull, (Span){INSTANT_MIN, present});

		if (span_is_empty(past) || !carries_past_along(change, subject, past))
			continue;
		excused = true;
		history_set_aside(subject, present);
		if (subject->growth.count == 0)
			change->subjects = foreach_delete_current(change->subjects, cell);
	}
	return excused;
}
