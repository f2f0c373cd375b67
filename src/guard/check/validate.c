/*
 * validate.c
 *	  Checking rows that no trigger has checked.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "lib/stringinfo.h"
#include "utils/lsyscache.h"

#include "guard/change/agreement.h"
#include "guard/change/wording.h"
#include "guard/change/xact_state.h"
#include "guard/check/check.h"
#include "guard/tally/consult.h"
#include "tables/builtin/acl.h"
#include "tables/constraint/user_rules.h"
#include "tables/read/violations.h"

#define MAX_VIOLATIONS_NAMED 5

typedef struct Report
{
	StringInfoData detail;
	int64 found;
	int64 past;
	int named;
} Report;

static bool
involves_new_rows(const Timeline *timeline, const Excess *excess)
{
	for (const Entry *entry = timeline->entries; entry < timeline->entries + timeline->entry_count; entry++)
		if (entry->row_state == ROW_OWN_INSERT && span_overlaps(entry->span, excess->span) &&
			(entry->role != ROLE_LOAD || entry_amount(timeline, entry, excess->dimension, 0) > 0))
			return true;
	return false;
}

static bool
fits_but_for_failures(const Timeline *timeline, const Excess *excess)
{
	Timeline whole = *timeline;

	whole.failures = NULL;
	return excess->used <= headroom_during(&whole, excess->span, ASSUME_SETTLED).extremes[excess->dimension].capacity;
}

/* A device can fail whatever is booked on it. */
static bool
is_on_failed_device(const Timeline *timeline, const Excess *excess)
{
	const Failures *failures = timeline->failures;

	for (int i = 0; failures != NULL && i < failures->pin_count; i++)
		if (excess->dimension == failures->pins[i].dimension ||
			(excess->dimension == failures->pins[i].total && fits_but_for_failures(timeline, excess)))
			return true;
	return false;
}

static void
name_violation(const KeyTimeline *kt, const Excess *excess, Report *report)
{
	const Rule *rule = kt->rule;
	const Dimensions *dimensions = kt->timeline.dimensions;

	report->named++;
	if (rule->kind != RULE_TABLE)
		appendStringInfo(&report->detail, "\"%s\": ", key_to_cstring(rule_key(rule), kt->key));
	appendStringInfoString(&report->detail, word_place(rule, kt->key, excess->span));
	if (excess->dimension == DIMENSION_OCCUPANCY)
		appendStringInfoString(&report->detail, "an exclusive booking overlaps another.\n");
	else
		appendStringInfo(&report->detail,
						 "%s has %s, with %s booked.\n",
						 word_dimension(rule, dimensions, excess->dimension),
						 word_amount(dimensions, excess->dimension, excess->capacity),
						 word_amount(dimensions, excess->dimension, excess->used));
}

static void
report_violation(const KeyTimeline *kt, const Excess *excess, void *state)
{
	const ReadView *view = kt->view;
	Report *report = state;

	if ((view->new_tables != NIL && !involves_new_rows(&kt->timeline, excess)) ||
		is_on_failed_device(&kt->timeline, excess))
		return;
	if (excess->span.end <= rule_present(kt->rule, view->clock))
	{
		report->past++;
		return;
	}
	report->found++;
	if (report->named < MAX_VIOLATIONS_NAMED && may_list_key(kt->rule, view, kt->key))
		name_violation(kt, excess, report);
}

List *
rule_lock_tables(const Rule *rule)
{
	const TableDesc *descs[] = {rule->loads, rule->bounds};
	List *closed = NIL;

	for (size_t i = 0; i < lengthof(descs); i++)
		foreach_oid (base, descs[i] == NULL ? NIL : descs[i]->base_tables)
			foreach_oid (table, find_all_inheritors(base, AccessShareLock, NULL))
				if (table_locks_keep(table))
					closed = lappend_oid(closed, table);
	return closed;
}

/* One whose cursor has failed has no lock on the table, unless a check has kept it. */
static void
wait_for_writers(Oid table)
{
	for (Xid xid = table_writer(table); xid != NO_XID; xid = table_writer(table))
		wait_for_xid(xid);
}

void
validate_rule(const Rule *rule, List *new_tables, const char *hint)
{
	ReadView view;
	const char *table = get_rel_name(rule->loads->relid);
	Report report = {0};

	checks_lock_out(rule);
	rule = rule_current(rule);
	note_altered_table(rule->loads->relid);
	tallies_void(rule);

	/* The rows of a partition that was rewritten after our snapshot would be invisible to it. */
	foreach_oid (closed, rule_lock_tables(rule))
		wait_for_writers(closed);
	view = view_begin_committed();
	require_agreement(rule->loads, NULL, &view);
	require_agreement(rule->bounds, NULL, &view);
	view.strict = true;
	view.pins = PINS_ALL;
	view.new_tables = new_tables;
	initStringInfo(&report.detail);
	visit_violations(rule, &view, SPAN_ALWAYS, report_violation, &report);
	view_end(&view);
	if (report.found > 0)
		ereport(ERROR,
				errcode(ERRCODE_EXCLUSION_VIOLATION),
				errmsg("rows of table \"%s\" already exceed constraint \"%s\"", table, rule->name),
				errdetail("%sViolations in all: " INT64_FORMAT ".", report.detail.data, report.found),
				errhint("%s", hint),
				errtableconstraint(table_open(rule->loads->relid, NoLock), rule->name));
	if (report.past > 0)
		ereport(NOTICE,
				errmsg("rows of table \"%s\" exceeded constraint \"%s\" in the past", table, rule->name),
				errdetail("Violations that are over: " INT64_FORMAT ".  They block nothing.", report.past),
				rule->kind == RULE_TABLE ? errhint("resched.violations() lists them, given the window '(,)'.") : 0);
}
