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

#include "guard/change/change.h"
#include "guard/change/xact_state.h"
#include "tables/builtin/gauges.h"

/* The rows that one command wrote under a key, over the past of one of them. */
typedef struct Written
{
	const KeyCheck *check;
	const RowVersion *new;
	const Datum *key;
	Span past;
	ReadView view;
	List *other_keys;	/* under which it removed rows */
	bool is_taken_over; /* by another key's rows, so that what was removed under this one pays for none of them */
} Written;

static Selection
selection_of(const Written *written, const Datum *key)
{
	return (Selection){
		.key = key, .key_count = key == NULL ? 0 : written->check->desc->key.count, .span = written->past};
}

typedef struct Effect
{
	const Written *written;
	KeyTimeline *kt;
} Effect;

static void
add_written(const TableDesc *desc, const RowVersion *version, void *effect)
{
	if (version->row_state == ROW_OWN_INSERT)
		desc->add_row(desc, version, ((Effect *) effect)->kt);
}

/* The effect is read in demands, which do not show all that a quota counts. */
static void
add_removed(const TableDesc *desc, const RowVersion *version, void *state)
{
	Effect *effect = state;

	if (version->row_state == ROW_OWN_DELETE &&
		(effect->kt->rule->kind != RULE_QUOTA || booking_is_charged_alike(desc, effect->written->new, version)))
		desc->add_row(desc, version, effect->kt);
}

static void
add_any_row(const TableDesc *desc, const RowVersion *version, void *effect)
{
	add_written(desc, version, effect);
	add_removed(desc, version, effect);
}

static void
add_removed_committed(const TableDesc *desc, const RowVersion *version, void *effect)
{
	if (!TransactionIdIsCurrentTransactionId(version->xmin))
		add_removed(desc, version, effect);
}

static int
count_entries(const Timeline *timeline, RowState row_state)
{
	int count = 0;

	for (int i = 0; i < timeline->entry_count; i++)
		count += timeline->entries[i].row_state == row_state;
	return count;
}

/*
 * What the command added under the key, and removed under it and under
 * "other_key", which may be NULL.  A row of this transaction's may have left a
 * key before its own check, which follows it only through a parent's rename.
 * What was added under the key's later names counts too, since the same
 * removals pay for that.
 */
static const Timeline *
read_effect(const Written *written, const Datum *other_key)
{
	const KeyCheck *check = written->check;
	KeyTimeline *kt = key_timeline_create(check->rule, &written->view, check->versions.dimensions, written->key);
	Effect effect = {.written = written, .kt = kt};
	List *later_names = check->desc == check->rule->loads ? key_later_names(check->rule, written->key) : NIL;
	Selection own = selection_of(written, written->key);
	Selection other = selection_of(written, other_key);

	scan_table(check->desc, &own, &written->view, written->is_taken_over ? add_written : add_any_row, &effect);
	foreach_ptr (const Datum, name, later_names)
	{
		Selection later = selection_of(written, name);

		scan_table(check->desc, &later, &written->view, add_written, &effect);
	}
	if (other_key != NULL)
		scan_table(check->desc,
				   &other,
				   &written->view,
				   check->rule->parent != NULL ? add_removed : add_removed_committed,
				   &effect);
	return &kt->timeline;
}

/* Did the command remove rows here, and add no load to the past?  A replaced limit adds none. */
static bool
only_replaces(const Written *written, const Datum *other_key)
{
	const Timeline *effect = read_effect(written, other_key);

	return count_entries(effect, ROW_OWN_DELETE) > 0 && !timeline_gains_load(effect, written->past);
}

static void
note_other_key(const TableDesc *desc, const RowVersion *version, void *state)
{
	Written *written = state;

	if (version->row_state == ROW_OWN_DELETE && !key_equal(&desc->key, version->values, written->key) &&
		(written->other_keys == NIL || !key_equal(&desc->key, version->values, llast(written->other_keys))))
		written->other_keys = lappend(written->other_keys, key_copy(&desc->key, version->values));
}

/* A row that moves to another partition fires as an insert, so its old version may be under any key. */
static void
find_other_keys(const Change *change, Written *written)
{
	const TableDesc *desc = written->check->desc;
	Selection all_keys = selection_of(written, NULL);
	RowVersion old;

	if (change_version(change, desc, ROW_OWN_DELETE, &old))
		note_other_key(desc, &old, written);
	else if (desc->is_partitioned)
		scan_table(desc, &all_keys, &written->view, note_other_key, written);
}

static void
add_unless_written(const TableDesc *desc, const RowVersion *version, void *state)
{
	Effect *effect = state;
	bool is_written = version->row_state == ROW_OWN_INSERT && version->command == effect->written->view.command;

	if (version->toasted_in_flight)
		effect->kt->blocking_xid = version->xid;
	else if (!is_written && version->row_state != ROW_OWN_DELETE)
		desc->add_row(desc, version, effect->kt);
}

/* With a constant limit there is no parent row to rename.  Moving rows to a key that had none comes to the same. */
static bool
is_fresh_key_of_constant_limit(const Written *written)
{
	const KeyCheck *check = written->check;
	Selection selection = selection_of(written, written->key);
	ReadView view;
	Effect others;

	if (check->rule->bounds != NULL)
		return false;
	view = view_begin_in_flight();
	others = (Effect){written, key_timeline_create(check->rule, &view, check->versions.dimensions, written->key)};
	scan_table(check->desc, &selection, &view, add_unless_written, &others);
	view_end(&view);
	return others.kt->timeline.entry_count == 0 && others.kt->blocking_xid == NO_XID;
}

/*
 * A quota's charge depends on both names, so a rename excuses only the very update that it caused.  The old version
 * must be committed, since the check of one of ours may have come after the rename, and have measured nothing.
 */
static bool
booking_follows_rename(const Change *change, const KeyCheck *check, const RowVersion *new)
{
	RowVersion old;

	if (!change_version(change, check->desc, ROW_OWN_DELETE, &old) || !change->replaces_committed)
		return false;
	if (versions_differ_only_in(check->desc, new, &old, BOOKING_KEY))
		return key_was_renamed(check->rule, old.values, new->values);
	return versions_differ_only_in(check->desc, new, &old, BOOKING_INSTANCE) && !old.nulls[BOOKING_INSTANCE] &&
		   !new->nulls[BOOKING_INSTANCE] &&
		   key_was_renamed_by(
			   check->rule->instances, &old.values[BOOKING_INSTANCE], &new->values[BOOKING_INSTANCE], change->command);
}

static bool
carries_past_along(const Change *change, const KeyCheck *check, Span past)
{
	RowVersion new;
	Written written = {check, &new, new.values, past, view_of_own_changes(change->command), NIL, false};

	written.view.pins = check->pins;

	/* A command that ran inside this one may have been accepted for the room that this one had freed. */
	if (is_overtaken(check->rule, change->command) || !change_version(change, check->desc, ROW_OWN_INSERT, &new))
		return false;
	if (only_replaces(&written, NULL))
		return true;
	if (check->rule->kind == RULE_QUOTA)
		return booking_follows_rename(change, check, &new);
	find_other_keys(change, &written);
	written.is_taken_over = written.other_keys != NIL && is_fresh_key_of_constant_limit(&written);
	foreach_ptr (const Datum, other_key, written.other_keys)
		if ((written.is_taken_over || key_was_renamed(check->rule, other_key, written.key)) &&
			only_replaces(&written, other_key))
			return true;
	return false;
}

/* Past hours count against a budget that is still open, and so take room from all that is to come under it. */
void
history_set_aside(KeyCheck *check, Instant present)
{
	Span future = {present, INSTANT_MAX};

	check->from = present;
	check->growth = check->rule->kind == RULE_QUOTA ? growth_everywhere(check->versions.alloc, future)
													: growth_within(check->versions.alloc, &check->growth, future);
}

bool
history_excuse(Change *change)
{
	bool excused = false;
	ListCell *cell;

	foreach (cell, change->checks)
	{
		KeyCheck *check = lfirst(cell);
		Instant present = rule_present(check->rule, GetCurrentTimestamp());
		Span past = span_intersect(check->growth.hull, (Span){INSTANT_MIN, present});

		/* A change of quotas or owners is judged from now on as it is. */
		if (span_is_empty(past) || (check->rule->kind == RULE_QUOTA && check->desc != check->rule->loads) ||
			!carries_past_along(change, check, past))
			continue;
		excused = true;
		lfirst(cell) = check = memcpy(palloc(sizeof(KeyCheck)), check, sizeof(KeyCheck));
		history_set_aside(check, present);
		if (check->growth.count == 0)
			change->checks = foreach_delete_current(change->checks, cell);
	}
	return excused;
}
