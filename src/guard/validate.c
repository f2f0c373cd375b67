/*
 * validate.c
 *	  Checking the rows that a table had before its constraint.
 */
#include "postgres.h"

#include "access/table.h"
#include "lib/stringinfo.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "guard/validate.h"
#include "guard/wording.h"
#include "ledger/rights.h"
#include "ledger/violations.h"

#define MAX_VIOLATIONS_NAMED 5

typedef struct Report
{
	StringInfoData detail;
	int64 found;
	int named;
} Report;

static void
report_violation(const Account *account, const Excess *excess, void *state)
{
	const Rule *rule = account->rule;
	const Dimensions *dimensions = account->timeline.dimensions;
	Report *report = state;

	report->found++;
	if (report->named == MAX_VIOLATIONS_NAMED || !may_list_key(rule, account->reading, account->key))
		return;
	report->named++;
	appendStringInfo(&report->detail,
					 "%s%s has %s, with %s booked.\n",
					 word_place(rule, account->key, excess->span),
					 word_dimension(rule, dimensions, excess->dimension),
					 word_amount(dimensions, excess->dimension, excess->capacity),
					 word_amount(dimensions, excess->dimension, excess->used));
}

void
validate_rule(const Rule *rule)
{
	Reading reading = reading_begin_in_flight();
	Report report = {0};

	reading.strict = true;
	initStringInfo(&report.detail);
	visit_violations(rule, &reading, SPAN_ALWAYS, report_violation, &report);
	reading_end(&reading);
	if (report.found > 0)
		ereport(ERROR,
				errcode(ERRCODE_EXCLUSION_VIOLATION),
				errmsg("rows of table \"%s\" already exceed constraint \"%s\"",
					   get_rel_name(rule->loads->relid),
					   rule->name),
				errdetail("%sViolations in all: " INT64_FORMAT ".", report.detail.data, report.found),
				errhint("Mend the rows, or pass validate => false and list them with resched.violations()."),
				errtableconstraint(table_open(rule->loads->relid, NoLock), rule->name));
}
