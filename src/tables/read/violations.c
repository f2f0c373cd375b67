/*
 * violations.c
 *	  Where a rule is broken, over all its keys.
 *
 * A large table is read several times, for a part of the keys each time, so
 * that its rows need not all be in memory at once.
 */
#include "postgres.h"

#include "access/table.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"

#include "tables/read/violations.h"

#define BYTES_PER_PASS ((int64) 256 * 1024 * 1024)

static uint32
count_passes(const TableDesc *desc)
{
	int64 bytes = 0;

	foreach_ptr (const Leaf, leaf, desc->leaves)
	{
		Relation table = try_table_open(leaf->relid, AccessShareLock);

		if (table == NULL)
			continue;
		bytes += (int64) RelationGetNumberOfBlocks(table) * BLCKSZ;
		table_close(table, AccessShareLock);
	}
	return 1 + bytes / BYTES_PER_PASS;
}

static void
visit_timelines(List *timelines, Span span, ViolationVisitor visit, void *state)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched key", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	foreach_ptr (const KeyTimeline, kt, timelines)
	{
		Excesses excesses = excesses_present(&kt->timeline, span);

		excesses_add_budgets(&excesses, &kt->timeline, span.start == INSTANT_MIN ? kt->view->clock : span.start);
		for (int i = 0; i < excesses.count; i++)
			visit(kt, &excesses.items[i], state);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}

static void
visit_listed_keys(const Rule *rule, ReadView view, Span span, ViolationVisitor visit, void *state)
{
	List *keys = rule->routine.list_keys(rule, &view, span);
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	foreach_ptr (const Datum, key, keys)
	{
		visit_timelines(list_make1(key_timeline_read(rule, &view, NULL, key, span)), span, visit, state);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static void
visit_all_keys(const Rule *rule, const ReadView *view, Span span, ViolationVisitor visit, void *state)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	uint32 passes = count_passes(rule->loads);

	for (uint32 pass = 0; pass < passes; pass++)
	{
		KeyTimelines timelines = key_timelines_create(rule, view, NULL, 0);

		key_timelines_read_all(&timelines, span, pass, passes);
		visit_timelines(timelines.list, span, visit, state);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

void
visit_violations(const Rule *rule, const ReadView *view, Span span, ViolationVisitor visit, void *state)
{
	if (rule->routine.list_keys != NULL)
		visit_listed_keys(rule, *view, span, visit, state);
	else
		visit_all_keys(rule, view, span, visit, state);
}
