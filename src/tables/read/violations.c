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

		excesses_add_budgets(&excesses, &kt->timeline, kt->view->clock);
		for (int i = 0; i < excesses.count; i++)
			visit(kt, &excesses.items[i], state);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
}

void
visit_violations(const Rule *rule, const ReadView *view, Span span, ViolationVisitor visit, void *state)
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
