/*
 * change.c
 *	  The change of one row, as the rules that it falls under see it.
 *
 * A change needs checking only where it makes a key tighter.  That is found by
 * putting the row's two versions on a timeline of their own.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "algo/gpu/memory.h"
#include "algo/gpu/unpinned.h"
#include "algo/timeline/failures.h"
#include "guard/change/change.h"
#include "guard/change/xact_state.h"
#include "tables/builtin/builtin_rules.h"
#include "tables/constraint/user_rules.h"
#include "tables/read/renames.h"
#include "util/palloc_allocator.h"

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
		HeapTupleHeader header = (inserted ? trigger->tg_trigtuple : trigger->tg_newtuple)->t_data;

		change.new_row = inserted ? trigger->tg_trigslot : trigger->tg_newslot;
		change.command = inserting_command(header);
		change.is_superseded = is_deleted_by_this_transaction(header);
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
			scope = Max(scope, dimension_is_of_card(dimensions, dimension) ? PINS_OF_CARDS : PINS_ALL);
	}
	return scope;
}

/*
 * History does not stand in the way of a lowering.  But under a deferred
 * foreign key, rows can come before their limit, which then judges them all.
 */
static Instant
first_instant_judged(const Change *change, const Rule *rule, const Source *source, Instant clock)
{
	bool is_first_limit = rule->kind == RULE_TABLE && change->old_row == NULL;

	return source == rule->loads || is_first_limit ? INSTANT_MIN : rule_present(rule, clock);
}

/* A limit from before the constraint, such as -1, is not refused until it is changed. */
static bool
keeps_limit(const Change *change, const Rule *rule, const Source *source, const Version *new)
{
	int column = source->amount;
	Version old;
	int16 length;
	bool by_value;

	if (source == rule->loads || column == NO_COLUMN || !change_version(change, source, STANDING_REMOVED, &old) ||
		old.nulls[column] || new->nulls[column])
		return false;
	get_typlenbyval(source->types[column], &length, &by_value);
	return datum_image_eq(old.values[column], new->values[column], by_value, length);
}

/* On an instance, a booking's growth bears on cards that its pins do not name, and a card's loss on unpinned bookings.
 */
static void
find_growth(Subject *subject)
{
	bool is_booking = subject->rule->devices != NULL && subject->source == subject->rule->loads;

	if (is_booking)
		unpinned_note(&subject->versions);
	subject->growth = growth_of(&subject->versions, subject->from);
	if (is_booking && subject->versions.entry_count == 2)
	{
		growth_add_card_needs(&subject->versions, &subject->growth);
		growth_add_repinning(&subject->versions, &subject->growth);
	}
	subject->pins = pins_that_grow(subject);
	if (subject->source == subject->rule->devices && subject->pins == PINS_OF_CARDS)
		growth_add_unpinned(subject->versions.dimensions, &subject->growth, subject->growth.hull);
}

/* What a booking took from its owner depends on an instance that may have changed since.  Only a look can tell. */
static bool
can_compare(const Change *change, const Rule *rule, const Source *source, const Version *new, const Version *old)
{
	return rule->kind != RULE_QUOTA || source != rule->loads || booking_holds_no_more(new, old) ||
		   is_pinning_command(change->command);
}

/* The versions are on one key; "other" may be NULL. */
static Subject *
make_subject(const Change *change, const Rule *rule, const Source *source, const Version *version, const Version *other)
{
	Reading reading = {.clock = GetCurrentTimestamp(), .pins = PINS_ALL};
	Account *account = account_create(rule, &reading, dimensions_create(&server_env), version->values);
	Subject *subject = palloc(sizeof(Subject));

	reading.strict = version->standing == STANDING_ADDED && !keeps_limit(change, rule, source, version);
	source->post(source, version, account);
	reading.strict = false;
	if (other != NULL && can_compare(change, rule, source, version, other))
		source->post(source, other, account);

	*subject = (Subject){.rule = rule,
						 .source = source,
						 .versions = account->timeline,
						 .from = first_instant_judged(change, rule, source, reading.clock)};
	find_growth(subject);
	subject->key = key_copy(rule_key(rule), version->values);
	return subject;
}

Subject *
subject_of_load(const Rule *rule, const Version *new, const Version *old)
{
	return make_subject(&(Change){.command = InvalidCommandId}, rule, rule->loads, new, old);
}

/* A deferred check may find that its row has followed a rename, whose own check lets the past be. */
static void
add_later_names(Change *change, const Subject *subject)
{
	List *names = key_later_names(subject->rule, subject->key);
	ListCell *cell;

	foreach (cell, names)
	{
		Subject *renamed = palloc(sizeof(Subject));

		*renamed = *subject;
		renamed->key = lfirst(cell);
		change->subjects = lappend(change->subjects, renamed);
	}
}

static void
add_subject(Change *change, Subject *subject)
{
	if (subject->growth.count == 0)
		return;
	if (is_forced(subject->rule, subject->key, change->command))
	{
		change->forced = true;
		return;
	}
	change->subjects = lappend(change->subjects, subject);
	if (subject->source->may_tighten && subject->pins == PINS_OF_CARDS)
		change->marks.key_hashes =
			list_append_unique_int(change->marks.key_hashes, (int) key_hash(rule_key(subject->rule), subject->key));
	if (change->is_superseded && subject->from == INSTANT_MIN)
		add_later_names(change, subject);
}

void
change_add_rule(Change *change, const Rule *rule, const Source *source)
{
	Version old;
	Version new;
	bool has_old = change_version(change, source, STANDING_REMOVED, &old);
	bool has_new = change_version(change, source, STANDING_ADDED, &new);

	if (has_old)
		add_gate(change, rule, &old);
	if (has_new)
		add_gate(change, rule, &new);

	if (has_old && has_new && key_equal(rule_key(rule), old.values, new.values))
		add_subject(change, make_subject(change, rule, source, &new, &old));
	else if (source->supplies ? has_old : has_new)
		add_subject(change, make_subject(change, rule, source, source->supplies ? &old : &new, NULL));
}

void
change_add_unpinned(Change *change, const Rule *rule, const Version *card)
{
	Subject *subject = make_subject(change, rule, rule->devices, card, NULL);

	subject->pins = PINS_OF_CARDS;
	growth_add_unpinned(subject->versions.dimensions, &subject->growth, (Span){subject->from, INSTANT_MAX});
	add_subject(change, subject);
}

void
change_add_recovery(Change *change, const Rule *rule, const Version *failed, Recovery recovery)
{
	Subject *subject = make_subject(change, rule, rule->devices, failed, NULL);

	subject->pins = PINS_ALL;
	subject->recovery = recovery;
	subject->growth = growth_everywhere(&server_env, (Span){subject->from, INSTANT_MAX});
	if (subject->versions.entry_count > 0)
		add_subject(change, subject);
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
	Account *account;

	reading->pins = pins;
	account = account_read(rule_current(subject->rule), reading, subject->versions.dimensions, subject->key, span);
	account->timeline.lacks_baseline = is_altered(subject->rule);
	return account;
}

Finding
subject_judge(const Subject *subject, const Account *account)
{
	Growth growth = subject->growth;

	if (account->opaque_writer != NO_WRITER)
		return (Finding){.verdict = VERDICT_UNDECIDED, .writer = account->opaque_writer};

	if (subject->recovery != RECOVERY_NONE)
		growth = growth_of_recovery(
			&account->timeline, &subject->versions, growth.hull, subject->recovery == RECOVERY_MENDED);

	/* The row may have been written before its cards' memory was known. */
	if (account->raised_memory)
		growth = growth_with_memory(&subject->versions, &growth, &account->devices.cards);
	if (account->timeline.failures != NULL && subject->source == subject->rule->devices)
		growth = growth_with_totals(account->timeline.dimensions, &growth);
	return judge(&account->timeline, &growth);
}
