/*
 * gist_rescan.c
 *	  Keeping a repeated GiST scan from killing the entries of live rows.
 */
#include "postgres.h"

#include "access/gist_private.h"
#include "access/gistscan.h"
#include "access/relscan.h"
#include "catalog/pg_am.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "tables/read/gist_rescan.h"
#include "util/catalog.h"

static ExecutorStart_hook_type other_hook;

static void
rescan_afresh(IndexScanDesc scan, ScanKey keys, int key_count, ScanKey order, int order_count)
{
	GISTScanOpaque state = scan->opaque;

	state->numKilled = 0;
	state->curBlkno = InvalidBlockNumber;
	gistrescan(scan, keys, key_count, order, order_count);
}

/* Each index has its own copy of the methods, which lasts at least as long as it is open. */
static bool
mend_scans(PlanState *plan, void *unused)
{
	Relation index = IsA(plan, IndexScanState)		 ? ((IndexScanState *) plan)->iss_RelationDesc
					 : IsA(plan, IndexOnlyScanState) ? ((IndexOnlyScanState *) plan)->ioss_RelationDesc
													 : NULL;

	if (index != NULL && index->rd_indam->amrescan == gistrescan)
		index->rd_indam->amrescan = rescan_afresh;
	return planstate_tree_walker(plan, mend_scans, unused);
}

/* A subplan in an UPDATE's new values joins the tree only once a row needs it. */
void
gist_rescans_mend(QueryDesc *query)
{
	ListCell *cell;

	(void) mend_scans(query->planstate, NULL);
	foreach (cell, query->estate->es_subplanstates)
		if (lfirst(cell) != NULL)
			(void) mend_scans(lfirst(cell), NULL);
}

static void
start_executor(QueryDesc *query, int flags)
{
	(other_hook != NULL ? other_hook : standard_ExecutorStart)(query, flags);
	gist_rescans_mend(query);
}

void
gist_rescans_watch(void)
{
	other_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
}

/* 14.23, 16.14, 17.10 and 18.6 have the fault.  The server may be newer than the headers that we were built with. */
static bool
server_is_known_sound(void)
{
	return PG_MAJORVERSION_NUM == 15 && pg_strtoint32(GetConfigOption("server_version_num", false, false)) >= 150020;
}

bool
rescan_can_lose_rows(Oid method, const Oid *families, int count)
{
	if (method != GIST_AM_OID || server_is_known_sound())
		return false;
	for (int i = 0; i < count; i++)
		if (families[i] == gist_family("window_ops"))
			return false;
	return true;
}
