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

#include "access/xact.h"
#include "utils/memutils.h"

#include "guard/change/change.h"
#include "util/pg_allocator.h"

/* Costs are counted in rows read.  Starting a look costs about this many. */
#define LOOK_OVERHEAD 32
#define CREDIT_PER_COST 2
#define REACH_FACTOR 4

/* These two bound the memory that a command of any size takes. */
#define WIDE_ENOUGH_ROWS 16384
#define MAX_BATCH_KEYS 100000

/* What is known of one key. */
typedef struct BatchKey
{
	SpanSet clear;
	PinScope pins; /* that were judged in the clear spans */
	int64 reach;   /* of the next wide look, to either side */
	int64 narrow_cost;
	int64 wide_cost;
	int64 credit;
} BatchKey;

/* A look for a lowering voids no tally, so others may get in beside the loads that it saw.  It cannot clear those. */
typedef struct BatchRule
{
	const Rule *rule;
	const TableDesc *desc;
	KeyMap *by_key;
} BatchRule;

static CommandId batch_command = InvalidCommandId;
static MemoryContext batch_context;
static List *batch_rules;
static int key_count;

static void
batch_forget(void)
{
	if (batch_rules != NIL)
		MemoryContextReset(batch_context);
	batch_command = InvalidCommandId;
	batch_rules = NIL;
	key_count = 0;
}

static void
at_transaction_event(XactEvent event, void *argument)
{
	batch_forget();
	derivation_forget_batches();
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction, SubTransactionId parent, void *argument)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		at_transaction_event(XACT_EVENT_ABORT, NULL);
}

void
batch_watch(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}

static KeyMap *
keys_of(const Rule *rule, const TableDesc *desc)
{
	BatchRule *keys;

	foreach_ptr (BatchRule, known, batch_rules)
		if (known->rule == rule && known->desc == desc)
			return known->by_key;
	keys = palloc(sizeof(BatchRule));
	*keys = (BatchRule){rule, desc, key_map_create(rule_key(rule), 8)};
	batch_rules = lappend(batch_rules, keys);
	return keys->by_key;
}

static BatchKey *
batch_key(const KeyCheck *check)
{
	MemoryContext caller = MemoryContextSwitchTo(batch_context);
	KeyMap *keys = keys_of(check->rule, check->desc);
	BatchKey *known = key_map_find(keys, check->key);

	if (known == NULL)
	{
		known = palloc0(sizeof(BatchKey));
		key_map_put(keys, key_copy(rule_key(check->rule), check->key), known);
		key_count++;
	}
	MemoryContextSwitchTo(caller);
	return known;
}

/* Returns the cost. */
static int64
look_for_room(const KeyCheck *check, Span span, PinScope pins, SpanSet *clear)
{
	ReadView view = view_begin_in_flight();
	KeyTimeline *kt = key_check_read(check, &view, pins, span);

	*clear =
		kt->blocking_xid == NO_XID && kt->hangs_on == NO_XID ? judge_clear_spans(&kt->timeline, span) : (SpanSet){0};
	view_end(&view);
	return kt->timeline.entry_count + LOOK_OVERHEAD;
}

static int64
times_reach_factor(int64 length)
{
	return Min(length, PG_INT64_MAX / REACH_FACTOR) * REACH_FACTOR;
}

static void
look_widely(const KeyCheck *check, BatchKey *known)
{
	Span hull = check->growth.hull;
	Span span;
	SpanSet clear;
	MemoryContext caller;

	if (known->reach == 0)
		known->reach = span_is_bounded(hull) ? times_reach_factor(hull.end / 2 - hull.start / 2 + 1) : USECS_PER_DAY;
	span = (Span){instant_shift(hull.start, -known->reach), instant_shift(hull.end, known->reach)};
	known->wide_cost = look_for_room(check, span, known->pins, &clear);
	known->credit -= known->wide_cost;
	if (known->wide_cost < Max(WIDE_ENOUGH_ROWS, known->narrow_cost * REACH_FACTOR))
		known->reach = times_reach_factor(known->reach);

	caller = MemoryContextSwitchTo(batch_context);
	for (int i = 0; i < clear.count; i++)
		span_set_add(&pg_allocator, &known->clear, clear.items[i]);
	MemoryContextSwitchTo(caller);
}

static bool
clears_check(const KeyCheck *check)
{
	BatchKey *known = batch_key(check);
	SpanSet clear;

	if (check->pins > known->pins)
	{
		known->pins = check->pins;
		known->clear.count = 0;
	}
	known->credit += known->narrow_cost * CREDIT_PER_COST;
	if (span_set_contains(&known->clear, check->growth.hull))
		return true;
	if (known->credit > known->wide_cost)
	{
		look_widely(check, known);
		return span_set_contains(&known->clear, check->growth.hull);
	}
	known->narrow_cost = look_for_room(check, check->growth.hull, check->pins, &clear);
	return span_set_contains(&clear, check->growth.hull);
}

bool
batch_clears(const Change *change)
{
	/* A command's first row may well be its only one. */
	if (change->command != batch_command || key_count >= MAX_BATCH_KEYS)
	{
		batch_forget();
		batch_command = change->command;
		return false;
	}
	if (batch_context == NULL)
		batch_context = AllocSetContextCreate(TopMemoryContext, "resched batch", ALLOCSET_DEFAULT_SIZES);
	foreach_ptr (const KeyCheck, check, change->checks)
		if (check->find_keys != NULL || !clears_check(check))
			return false;
	return true;
}
