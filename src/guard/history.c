/*
 * history.c
 *	  Keeping an excess in the past from blocking a change that only carries it along.
 *
 * A limit may be lowered below what past rows used.  Those rows are written
 * again when their key is renamed, when they move to another partition, and
 * when a running booking is split, and each of them then looks like new load.
 * So before a row is refused, we ask what its whole command did to the past.
 *
 * Nothing here bears on the present or the future, where the guard knows no
 * renames: a row that changes its key is checked like a new one.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "guard/history.h"
#include "ledger/renames.h"

/* What one command added under a key, and what it removed under that key or an earlier name of it. */
typedef struct CommandEffect
{
	Account *account;
	bool removed_any;

	/* The last other key that was met, and whether it was renamed to ours. */
	const Datum *other_key;
	bool is_earlier_name;
} CommandEffect;

static void
note_version(const Source *source, const Version *version, void *state)
{
	CommandEffect *effect = state;

	effect->removed_any |= version->standing == STANDING_REMOVED;
	source->post(source, version, effect->account);
}

static void
note_version_of_earlier_name(const Source *source, const Version *version, void *state)
{
	CommandEffect *effect = state;
	const Rule *rule = effect->account->rule;

	if (version->standing != STANDING_REMOVED || key_equal(rule_key(rule), version->values, effect->account->key))
		return;
	if (effect->other_key == NULL || !key_equal(rule_key(rule), version->values, effect->other_key))
	{
		effect->other_key = key_copy(rule_key(rule), version->values);
		effect->is_earlier_name = key_was_renamed(rule, effect->other_key, effect->account->key);
	}
	if (effect->is_earlier_name)
		note_version(source, version, state);
}

/* A row that moves to another partition fires as an insert, so its old version may be under any key. */
static void
read_earlier_names(const Change *change, const Source *source, Span past, CommandEffect *effect)
{
	Selection selection = {.span = past};
	Version old;

	if (!source->is_partitioned)
	{
		if (!change_version(change, source, STANDING_REMOVED, &old))
			return;
		selection.key = old.values;
		selection.key_count = source->key.count;
	}
	scan_source(source, &selection, effect->account->reading, note_version_of_earlier_name, effect);
}

static bool
carries_past_along(const Change *change, const Subject *subject, Span past)
{
	const Source *source = subject->source;
	Reading reading = reading_of_own_changes(change->command);
	CommandEffect effect = {0};
	Version new;

	if (!change_version(change, source, STANDING_ADDED, &new))
		return false;
	reading.pins = subject->pins;
	effect.account = account_create(subject->rule, &reading, subject->versions.dimensions, new.values);
	scan_source(source,
				&(Selection){.key = new.values, .key_count = source->key.count, .span = past},
				&reading,
				note_version,
				&effect);
	read_earlier_names(change, source, past, &effect);

	/* A limit that replaces another is a lowering at worst. */
	return effect.removed_any && !timeline_gains_load(&effect.account->timeline, past);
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
		subject->from = present;
		subject->growth = growth_within(subject->versions.env, &subject->growth, (Span){present, INSTANT_MAX});
		if (subject->growth.count == 0)
			change->subjects = foreach_delete_current(change->subjects, cell);
	}
	return excused;
}
