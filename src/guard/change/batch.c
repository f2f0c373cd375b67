/*
 * batch.c
 *	  Judging the many rows of one command in few sweeps.
 *
 * All of a command's rows are published before its first trigger fires.  So a
 * look on behalf of one row can take in more of its key's time, and the rows
 * that lie where it found room need no look of their own.
 *
 * We cannot know how many rows are to come, or where.  Wide looks are paid for
 * from a credit that each row earns, which keeps a few scattered rows from
 * costing more than a small multiple of their own looks.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "guard/change/batch.h"
#include "util/palloc_allocator.h"

/* Costs are counted in rows read.  Starting a look costs about this many. */
#define LOOK_OVERHEAD 32
#define CREDIT_PER_COST 2
#define REACH_FACTOR 4

/* These two bound the memory that a command of any size takes. */
#define WIDE_ENOUGH_ROWS 16384
#define MAX_TALLIES 100000

/* What is known of one key. */
typedef struct Tally
{
	Spans clear;
	PinScope pins; /* that were judged in the clear spans */
	int64 reach;   /* of the next wide look, to either side */
	int64 narrow_cost;
	int64 wide_cost;
	int64 credit;
} Tally;

typedef struct RuleTallies
{
	const Rule *rule;
	KeyMap *by_key;
} RuleTallies;

static CommandId batch_command = InvalidCommandId;
static MemoryContext batch_context;
static List *batch_rules;
static int tally_count;

void
batch_forget(void)
{
	if (batch_rules != NIL)
		MemoryContextReset(batch_context);
	batch_command = InvalidCommandId;
	batch_rules = NIL;
	tally_count = 0;
}

static KeyMap *
tallies_of(const Rule *rule)
{
	RuleTallies *tallies;
	ListCell *cell;

	foreach (cell, batch_rules)
		if (((RuleTallies *) lfirst(cell))->rule == rule)
			return ((RuleTallies *) lfirst(cell))->by_key;
	tallies = palloc(sizeof(RuleTallies));
	*tallies = (RuleTallies){rule, key_map_create(rule_key(rule), 8)};
	batch_rules = lappend(batch_rules, tallies);
	return tallies->by_key;
}

static Tally *
tally_of(const Subject *subject)
{
	MemoryContext caller = MemoryContextSwitchTo(batch_context);
	KeyMap *tallies = tallies_of(subject->rule);
	Tally *tally = key_map_find(tallies, subject->key);

	if (tally == NULL)
	{
		tally = palloc0(sizeof(Tally));
		key_map_put(tallies, key_copy(rule_key(subject->rule), subject->key), tally);
		tally_count++;
	}
	MemoryContextSwitchTo(caller);
	return tally;
}

/* Returns the cost. */
static int64
look_for_room(const Subject *subject, Span span, PinScope pins, Spans *clear)
{
	Reading reading = reading_begin_in_flight();
	Account *account = subject_read(subject, &reading, pins, span);

	*clear = account->opaque_writer == NO_WRITER ? judge_clear_spans(&account->timeline, span) : (Spans){0};
	reading_end(&reading);
	return account->timeline.entry_count + LOOK_OVERHEAD;
}

static int64
times_reach_factor(int64 length)
{
	return Min(length, PG_INT64_MAX / REACH_FACTOR) * REACH_FACTOR;
}

static void
look_widely(const Subject *subject, Tally *tally)
{
	Span hull = subject->growth.hull;
	Span span;
	Spans clear;
	MemoryContext caller;

	if (tally->reach == 0)
		tally->reach = span_is_bounded(hull) ? times_reach_factor(hull.end / 2 - hull.start / 2 + 1) : USECS_PER_DAY;
	span = (Span){instant_shift(hull.start, -tally->reach), instant_shift(hull.end, tally->reach)};
	tally->wide_cost = look_for_room(subject, span, tally->pins, &clear);
	tally->credit -= tally->wide_cost;
	if (tally->wide_cost < Max(WIDE_ENOUGH_ROWS, tally->narrow_cost * REACH_FACTOR))
		tally->reach = times_reach_factor(tally->reach);

	caller = MemoryContextSwitchTo(batch_context);
	for (int i = 0; i < clear.count; i++)
		spans_add(&server_env, &tally->clear, clear.items[i]);
	MemoryContextSwitchTo(caller);
}

static bool
clears_subject(const Subject *subject)
{
	Tally *tally = tally_of(subject);
	Spans clear;

	if (subject->pins > tally->pins)
	{
		tally->pins = subject->pins;
		tally->clear.count = 0;
	}
	tally->credit += tally->narrow_cost * CREDIT_PER_COST;
	if (spans_contain(&tally->clear, subject->growth.hull))
		return true;
	if (tally->credit > tally->wide_cost)
	{
		look_widely(subject, tally);
		return spans_contain(&tally->clear, subject->growth.hull);
	}
	tally->narrow_cost = look_for_room(subject, subject->growth.hull, subject->pins, &clear);
	return spans_contain(&clear, subject->growth.hull);
}

bool
batch_clears(const Change *change)
{
	ListCell *cell;

	/* A command's first row may well be its only one. */
	if (change->command != batch_command || tally_count >= MAX_TALLIES)
	{
		batch_forget();
		batch_command = change->command;
		return false;
	}
	if (batch_context == NULL)
		batch_context = AllocSetContextCreate(TopMemoryContext, "resched batch", ALLOCSET_DEFAULT_SIZES);
	foreach (cell, change->subjects)
		if (!clears_subject(lfirst(cell)))
			return false;
	return true;
}
