/*
 * change.c
 *	  The change of one row, as the rules that it falls under see it.
 *
 * A change needs checking only where it makes a key tighter.  That is found by
 * putting the row's two versions on a timeline of their own.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "guard/change.h"
#include "guard/transaction.h"
#include "ledger/env.h"

/* HeapTupleHeaderGetCmin would not take a row from COPY FREEZE for ours. */
static CommandId
inserting_command(HeapTupleHeader header)
{
	return (header->t_infomask & HEAP_COMBOCID) ? HeapTupleHeaderGetCmin(header)
												: HeapTupleHeaderGetRawCommandId(header);
}

Change
change_begin(const TriggerData *trigger)
{
	Change change = {.table = trigger->tg_relation};

	if (!TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		change.old_row = trigger->tg_trigslot;
	if (TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
		change.command = HeapTupleHeaderGetCmax(trigger->tg_trigtuple->t_data);
	else
	{
		bool inserted = TRIGGER_FIRED_BY_INSERT(trigger->tg_event);

		change.new_row = inserted ? trigger->tg_trigslot : trigger->tg_newslot;
		change.command = inserting_command((inserted ? trigger->tg_trigtuple : trigger->tg_newtuple)->t_data);
	}
	change.marks = (Marks){.relid = RelationGetRelid(change.table),
						   .command = change.command,
						   .added = change.new_row == NULL ? NULL : &change.new_row->tts_tid,
						   .replaced = change.old_row == NULL ? NULL : &change.old_row->tts_tid};
	return change;
}

bool
change_version(const Change *change, const Source *source, Standing standing, Version *version)
{
	TupleTableSlot *row = standing == STANDING_ADDED ? change->new_row : change->old_row;

	*version = (Version){.standing = standing};
	return row != NULL && version_of_row(source, RelationGetRelid(change->table), row, version);
}

static void
add_gate(Change *change, const Rule *rule, const Version *version)
{
	change->gates = env_reserve(&server_env, change->gates, change->gate_count, &change->gate_room, sizeof(Gate));
	change->gates[change->gate_count++] = gate_for(rule->loads, version->values);
}

static PinScope
pins_that_grow(const Subject *subject)
{
	const Dimensions *dimensions = subject->versions.dimensions;
	PinScope scope = PINS_NONE;

	for (int i = 0; i < subject->growth.count; i++)
	{
		int dimension = subject->growth.parts[i].dimension;

		if (dimension != EVERY_DIMENSION && dimension_class(dimensions, dimension) == CLASS_PIN)
			scope = Max(scope, dimension_name(dimensions, dimension)[0] == 'g' ? PINS_OF_CARDS : PINS_ALL);
	}
	return scope;
}

/* Where there is no time zone, the earliest that it is anywhere. */
static Instant
present(Instant clock, TimeType type)
{
	Instant earliest = clock - 12 * USECS_PER_HOUR;

	return type == TIME_TIMESTAMPTZ ? clock : type == TIME_TIMESTAMP ? earliest : earliest - earliest % USECS_PER_DAY;
}

/* The versions are on one key; "other" may be NULL. */
static Subject *
make_subject(const Rule *rule, const Source *source, const Version *version, const Version *other)
{
	Reading reading = {.clock = GetCurrentTimestamp(), .pins = PINS_ALL, .strict = version->standing == STANDING_ADDED};
	Account *account = account_create(rule, &reading, dimensions_create(&server_env), version->values);
	Subject *subject = palloc(sizeof(Subject));

	source->post(source, version, account);
	reading.strict = false;
	if (other != NULL)
		source->post(source, other, account);

	/* History does not stand in the way of a lowering. */
	*subject = (Subject){.rule = rule,
						 .source = source,
						 .versions = account->timeline,
						 .from = source == rule->loads ? INSTANT_MIN : present(reading.clock, rule_time_type(rule))};
	subject->growth = growth_of(&subject->versions, subject->from);
	subject->pins = pins_that_grow(subject);
	subject->key = key_copy(rule_key(rule), version->values);
	return subject;
}

static void
add_subject(Change *change, Subject *subject)
{
	List *later_keys;
	ListCell *cell;

	if (subject->growth.count == 0)
		return;
	if (is_forced(subject->rule, subject->key, change->command))
	{
		change->forced = true;
		return;
	}
	change->subjects = lappend(change->subjects, subject);

	/* A deferred check may find its rows under another name. */
	later_keys = rename_follow(subject->rule, subject->key, change->command);
	foreach (cell, later_keys)
	{
		Subject *twin = palloc(sizeof(Subject));

		*twin = *subject;
		twin->key = lfirst(cell);
		change->subjects = lappend(change->subjects, twin);
	}
}

void
change_add_rule(Change *change, const Rule *rule, const Source *source)
{
	Version old;
	Version new;
	bool has_old = change_version(change, source, STANDING_REMOVED, &old);
	bool has_new = change_version(change, source, STANDING_ADDED, &new);
	bool same_key = has_old && has_new &&
					(key_equal(rule_key(rule), old.values, new.values) ||
					 rename_cascaded(rule, old.values, new.values, change->command));

	if (has_old)
		add_gate(change, rule, &old);
	if (has_new)
		add_gate(change, rule, &new);

	if (same_key)
		add_subject(change, make_subject(rule, source, &new, &old));
	else if (source->supplies ? has_old : has_new)
		add_subject(change, make_subject(rule, source, source->supplies ? &old : &new, NULL));
}

void
change_widen(Change *change)
{
	ListCell *cell;

	foreach (cell, change->subjects)
	{
		Subject *subject = lfirst(cell);
		Version old;

		if (subject->source->supplies && change_version(change, subject->source, STANDING_REMOVED, &old))
			subject->growth =
				growth_everywhere(&server_env, span_intersect(old.span, (Span){subject->from, INSTANT_MAX}));
	}
}

const Entry *
subject_new_entry(const Subject *subject)
{
	Assert(subject->versions.entries[0].standing == STANDING_ADDED);
	return &subject->versions.entries[0];
}

Account *
subject_read(const Subject *subject, Reading *reading, PinScope pins, Span span)
{
	reading->pins = pins;
	reading->forgets_removed = rename_vacated(subject->rule, subject->key);
	return account_read(subject->rule, reading, subject->versions.dimensions, subject->key, span);
}
